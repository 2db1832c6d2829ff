//! Workspaces that are made by filling in a form. The module's files are the workspace's configuration, and the answers its variables.

pub(crate) mod api;
pub mod offers;
pub(crate) mod offers_api;

use std::collections::BTreeMap;

use sea_orm::{ConnectionTrait, EntityTrait};
use serde_json::json;
use terrace_model::registry::Installed;
use terrace_model::registry::contents::Input;
use terrace_model::variable::{Category, Variable};
use terrace_model::wire::RunOptions;

use crate::access::actions::{CreateWorkspace, ReadModule, ReadWorkspace, StartRun, UpgradeWorkspace, WriteVariables};
use crate::access::{InOrganization, Permit};
use crate::configurations::entity::{FromModule, Status};
use crate::configurations::{self, Configuration};
use crate::platform::Json;
use crate::platform::db::Require;
use crate::registry::versions::{self, Version};
use crate::registry::{self, Module};
use crate::runs::queue::Queue;
use crate::runs::{NewRun, Origin, Run};
use crate::variables::{self, effective};
use crate::workspaces::{self, Workspace};
use crate::{App, Error, Result, audit, organizations};

/// The version that is offered, and what it asks.
pub struct Form {
    pub module: Module,
    pub version: Version,
    pub inputs: Vec<Input>,
}

/// What is wrong with the answers, by input.
pub type Refusals = BTreeMap<String, String>;

pub struct Made {
    pub workspace: Workspace,
    pub run: Run,
}

/// Where a workspace came from.
pub struct Provenance {
    pub module: Module,
    pub version: String,
}

impl Provenance {
    pub fn upgrade(&self) -> Option<&String> {
        let rank = |number: &str| terrace_model::registry::version("version", number).ok();
        self.module.offered_version().filter(|offered| rank(offered) > rank(&self.version))
    }
}

/// A workspace that is `from` the offered version or a later one stays at its own.
pub async fn form(app: &App, permit: &Permit<ReadModule>, from: Option<&Provenance>) -> Result<Form> {
    let module = registry::read(app, permit).await?;
    let offer = module.open_offer().ok_or_else(|| Error::conflict("This module is not marked as ready to use."))?;
    let own = from.filter(|from| from.module.id == module.id && from.upgrade().is_none()).map(|from| &from.version);
    let (number, all) = (own.or(module.offered_version()), versions::list(app, permit).await?);
    let version = all.into_iter().find(|version| Some(&version.number) == number && version.is_usable());
    let version = version.ok_or_else(|| match own {
        Some(own) => Error::conflict(format!("Version {own} was deleted. Change the answers under Variables.")),
        None => Error::conflict("This module has no published version to use yet."),
    })?;
    let root = versions::contents(app, &version).await?.remove("").filter(|root| !root.is_empty);
    let root = root.ok_or_else(|| Error::conflict("This module has only submodules, so it cannot be a workspace."))?;
    Ok(Form { inputs: root.inputs.into_iter().map(|input| offer.narrow(input)).collect(), module, version })
}

/// `None` unless its latest configuration came from a module that is still there.
pub async fn provenance(app: &App, permit: &Permit<ReadWorkspace>) -> Result<Option<Provenance>> {
    let latest = configurations::by_ids(app, permit.workspace().configuration_id).await?.pop();
    let Some(Json(from)) = latest.and_then(|configuration| configuration.module) else { return Ok(None) };
    let module = registry::entity::Entity::find_by_id(from.id).one(app.db.reader()).await?;
    Ok(module.map(|module| Provenance { module, version: from.installed.version }))
}

/// The module that a configuration is a copy of, under the name that its organization has now.
pub(crate) async fn installed(db: &impl ConnectionTrait, configuration: &Configuration) -> Result<Option<Installed>> {
    let Some(Json(FromModule { id, installed })) = configuration.module.clone() else { return Ok(None) };
    let Some(module) = registry::entity::Entity::find_by_id(id).one(db).await? else { return Ok(Some(installed)) };
    let organization = organizations::entity::Entity::find_by_id(module.organization_id).require(db).await?;
    Ok(Some(Installed { source: module.source(&organization.name), ..installed }))
}

/// An answer's value is as it was typed in the form, unless it is HCL. An empty one leaves the input to its default.
pub async fn create(
    app: &App,
    permit: Permit<CreateWorkspace>,
    form: &Form,
    (origin, settings): (Origin, workspaces::Changes),
    answers: Vec<Variable>,
) -> Result<Result<Made, Refusals>> {
    refuse_if_foreign_or_powerless(&permit, form)?;
    let made_by = if origin == Origin::Browser { workspaces::Origin::Browser } else { workspaces::Origin::Api };
    let (tx, workspace) = workspaces::begin_creating(app, &permit, made_by, settings).await?;
    let (of, details) =
        (Some(workspace.organization_id), json!({"module": form.module.name, "to": form.version.number}));
    audit::record_event(&tx, permit.actor(), of, "workspace.set_up", workspace.id, details).await?;
    let new = NewRun { message: format!("Set up {} {}", form.module.name, form.version.number), ..origin.into() };
    configure(Queue::holding(app, tx, workspace), &permit, form, answers, new).await
}

/// Plans the offered version. The answers hold at once, and the version once its plan is confirmed.
pub async fn upgrade(
    app: &App,
    permit: Permit<UpgradeWorkspace>,
    form: &Form,
    origin: Origin,
    answers: Vec<Variable>,
) -> Result<Result<Made, Refusals>> {
    refuse_if_foreign_or_powerless(&permit, form)?;
    let from = provenance(app, &permit.also()?).await?.filter(|from| from.module.id == form.module.id);
    let from = from.filter(|_| permit.workspace().repository_id.is_none());
    let from = from.ok_or_else(|| Error::conflict("This workspace's configuration is not from this module."))?;
    let (queue, (name, to)) = (Queue::open(app, permit.target()).await?, (&form.module.name, &form.version.number));
    audit::record(&queue.tx, &permit, json!({"module": name, "from": from.version, "to": to})).await?;
    let message =
        if *to == from.version { format!("New answers for {name} {to}") } else { format!("Move {name} to {to}") };
    // A version that changes no resource must still be confirmed, or the workspace would never get to it.
    let options = RunOptions { allow_empty_apply: *to != from.version, ..RunOptions::default() };
    configure(queue, &permit, form, answers, NewRun { message, options, ..origin.into() }).await
}

fn refuse_if_foreign_or_powerless<A: InOrganization>(permit: &Permit<A>, form: &Form) -> Result<()> {
    if permit.organization().id != form.module.organization_id {
        return Err(Error::NotFound);
    } else if !permit.may::<StartRun>() || !permit.may::<WriteVariables>() {
        return Err(Error::Denied("This takes the rights to plan and to write variables.".to_owned()));
    }
    Ok(())
}

async fn configure<A: InOrganization>(
    mut queue: Queue<'_>,
    permit: &Permit<A>,
    form: &Form,
    answers: Vec<Variable>,
    new: NewRun,
) -> Result<Result<Made, Refusals>> {
    let refusals = take_answers(&queue, permit, form, answers).await?;
    if !refusals.is_empty() {
        return Ok(Err(refusals));
    }
    // With the module locked, its files cannot be deleted before they are shared.
    registry::lock(&queue.tx, form.module.id).await?;
    let files = versions::files(form.version.id).require(queue.tx.db()).await?;
    let installed =
        Installed { source: form.module.source(&permit.organization().name), version: form.version.number.clone() };
    let configuration = Configuration {
        module: Some(Json(FromModule { id: form.module.id, installed })),
        provisional: queue.workspace.configuration_id.is_some(),
        creator_id: permit.actor().user_id(),
        ..Configuration::new(queue.workspace.id, Status::Uploaded)
    };
    queue.tx.insert(&configuration).await?;
    queue.attach(&configuration, &files).await?;
    let run = queue.add(permit.actor(), &configuration, new).await?;
    Ok(Ok(Made { workspace: queue.commit().await?, run }))
}

async fn take_answers<A: InOrganization>(
    queue: &Queue<'_>,
    permit: &Permit<A>,
    form: &Form,
    answers: Vec<Variable>,
) -> Result<Refusals> {
    let (Queue { app, tx, workspace, .. }, mut refusals) = (queue, Refusals::new());
    let (mut given, mut blank) = (BTreeMap::new(), Vec::new());
    for answer in answers {
        let (key, text) = (answer.key.clone(), answer.value.expose());
        let read = match form.inputs.iter().find(|input| input.name == key) {
            _ if answer.category == Category::Env => Ok(answer),
            None => Err(format!("The module has no input {key:.128}.")),
            Some(_) if terrace_model::names::trim(text).is_empty() => {
                blank.push(key);
                continue;
            }
            Some(input) => input
                .read(text, answer.hcl)
                .map(|read| Variable { sensitive: read.sensitive || answer.sensitive, ..read }),
        };
        match read.and_then(|variable| variable.checked(&app.settings.limits).map_err(|invalid| invalid.message)) {
            Ok(variable) => _ = given.insert((variable.category, key), variable),
            Err(refusal) => _ = refusals.insert(key, refusal),
        }
    }
    variables::put_all(app, tx, permit.actor(), workspace, (given.into_values().collect(), &blank)).await?;
    let required = form.inputs.iter().filter(|input| input.default.is_none()).map(|input| &input.name);
    for name in effective::without_value(tx.db(), workspace, required).await? {
        let refusal = format!("{name} is required, and no variable set gives it.");
        refusals.entry(name).or_insert(refusal);
    }
    Ok(refusals)
}
