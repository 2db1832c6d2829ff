use actix_web::web::{Data, Path};
use terrace_model::id::{Id, VariableId, WorkspaceId};
use terrace_model::variable::Category;

use super::import::{self, Effect, File, Line};
use super::{Changes, Shelf, Shown, effective};
use crate::access::actions::{ListVariables, ReadVariableSet};
use crate::access::{Action, Actor, Bearer, Permit};
use crate::jsonapi::*;
use crate::{App, Error, Result};

pub fn routes(api: &mut Routes) {
    routes_at::<ListVariables>(api, "/workspaces/{id}/vars");
    routes_at::<ReadVariableSet>(api, "/varsets/{id}/relationships/vars");
    api.get("/workspaces/{id}/all-vars", winners, "Lists the variables that a run gets, those of sets included");
}

/// The action that leads to a shelf.
trait Reads: Action + Sized + 'static {
    fn shelf(permit: &Permit<Self>) -> Shelf;
}

impl Reads for ListVariables {
    fn shelf(permit: &Permit<Self>) -> Shelf {
        permit.into()
    }
}

impl Reads for ReadVariableSet {
    fn shelf(permit: &Permit<Self>) -> Shelf {
        permit.into()
    }
}

fn routes_at<A: Reads>(api: &mut Routes, path: &str) {
    api.get(path, list::<A>, "Lists variables");
    api.post(path, create::<A>, "Creates a variable");
    let summary = "Adds or updates the variables of a file. `format` is tfvars, json or env";
    api.post(&format!("{path}/actions/import"), import::<A>, summary).filtered(&["format", "preview", "sensitive"]);
    let one = format!("{path}/{{variable}}");
    api.get(&one, read::<A>, "Reads a variable");
    api.patch(&one, update::<A>, "Changes a variable");
    api.delete(&one, delete::<A>, "Deletes a variable");
}

shape! {
    pub Variable is "vars" from (variable: &Shown) {
        key: String = variable.key,
        /// Null if it is sensitive.
        value: Option<String> = variable.value,
        description: String = variable.description,
        category: Category = variable.category,
        hcl: bool = variable.hcl,
        sensitive: bool = variable.value.is_none(),
        apply_only: bool = variable.apply_only,
        /// It was imported without its value, and no run that would get it starts.
        value_missing: bool = variable.value_missing,
        version_id: String = variable.version.to_string(),
    }

    ImportedVariable is "imported-vars" from (line: &Line) {
        key: String = line.variable.key,
        value: Option<String> = (!line.variable.sensitive).then(|| line.variable.value.expose().to_owned()),
        category: Category = line.variable.category,
        hcl: bool = line.variable.hcl,
        sensitive: bool = line.variable.sensitive,
        effect: Effect = line.effect,
    }
}

pub fn present(variable: &Shown) -> Resource<Variable> {
    let resource = Resource::new(variable.id, Variable::of(variable));
    match variable.set {
        Some(set) => resource.with("varset", "varsets", set),
        None => resource.maybe_with("configurable", "workspaces", variable.workspace),
    }
}

type Holder<A> = Path<Id<<A as Action>::Target>>;
type Address<A> = Path<(Id<<A as Action>::Target>, VariableId)>;

async fn shelf<A: Reads>(app: &App, actor: &Actor, id: Id<A::Target>) -> Result<Shelf> {
    Ok(A::shelf(&actor.permit(app, id).await?))
}

async fn list<A: Reads>(app: Data<App>, Bearer(actor): Bearer, id: Holder<A>) -> Result<List<Variable>> {
    Ok(List::all(super::list(&app, &shelf::<A>(&app, &actor, *id).await?).await?.iter().map(present)))
}

async fn create<A: Reads>(
    app: Data<App>,
    Bearer(actor): Bearer,
    id: Holder<A>,
    body: Body<Changes>,
) -> Result<Created<Variable>> {
    let shelf = shelf::<A>(&app, &actor, *id).await?.writable()?;
    Ok(present(&super::create(&app, shelf, body.read(&app).await?.attributes).await?).created())
}

async fn read<A: Reads>(app: Data<App>, Bearer(actor): Bearer, at: Address<A>) -> Result<Document<Variable>> {
    Ok(present(&super::read(&app, &shelf::<A>(&app, &actor, at.0).await?, at.1).await?).document())
}

async fn update<A: Reads>(
    app: Data<App>,
    Bearer(actor): Bearer,
    at: Address<A>,
    body: Body<Changes>,
) -> Result<Document<Variable>> {
    let shelf = shelf::<A>(&app, &actor, at.0).await?.writable()?;
    Ok(present(&super::update(&app, shelf, at.1, body.read(&app).await?.attributes).await?).document())
}

async fn delete<A: Reads>(app: Data<App>, Bearer(actor): Bearer, at: Address<A>) -> Result<NoContent> {
    super::delete(&app, shelf::<A>(&app, &actor, at.0).await?.writable()?, at.1).await.map(|()| Empty)
}

async fn import<A: Reads>(
    app: Data<App>,
    Bearer(actor): Bearer,
    id: Holder<A>,
    query: Query,
    body: Body,
) -> Result<List<ImportedVariable>> {
    let shelf = shelf::<A>(&app, &actor, *id).await?.writable()?;
    let format =
        query.parsed("format")?.ok_or_else(|| Error::Malformed("`format` must be tfvars, json or env.".to_owned()))?;
    let (bytes, all_or_none) = (body.bytes(app.settings.limits.request()).await?, query.parsed("sensitive")?);
    let file = File { text: encoding_rs::UTF_8.decode(&bytes).0.as_ref().into(), format };
    let is_secret = |variable: &_| all_or_none.unwrap_or_else(|| import::looks_secret(variable));
    let lines = match query.parsed("preview")? {
        Some(true) => import::preview(&app, &shelf, &file, is_secret).await?,
        _ => import::apply(&app, shelf, &file, is_secret).await?,
    };
    Ok(List::all(lines.iter().map(|line| Resource::new(&line.variable.key, ImportedVariable::of(line)))))
}

async fn winners(app: Data<App>, Bearer(actor): Bearer, id: Path<WorkspaceId>) -> Result<List<Variable>> {
    let contests = effective::list(&app, &actor.permit(&app, *id).await?).await?;
    Ok(List::all(contests.iter().map(|contest| present(&contest.winner.variable))))
}
