//! The form that makes a workspace from a module, and later moves it to a newer version.

use std::collections::BTreeMap;

use actix_web::web::{Path, ServiceConfig};
use actix_web::{get, post};
use askama::Template;
use serde::Deserialize;
use terrace_model::id::{ModuleId, ProjectId};
use terrace_model::registry::contents::Input;
use terrace_model::registry::form::Control;
use terrace_model::variable::{Category, Variable};
use terrace_server::access::actions::{ListVariables, UpgradeWorkspace, WriteVariables};
use terrace_server::projects::{self, Project};
use terrace_server::runs::Origin;
use terrace_server::self_service::{self, Made, Refusals};
use terrace_server::{Error, Result, variables, workspaces};

use crate::failure::{Problem, Reply, html, redirect};
use crate::frame::Frame;
use crate::request::{Form, Here, Item, Member, Pairs};

const PREFIX: &str = "input.";

pub fn routes(config: &mut ServiceConfig) {
    config.service((blank, create, current, upgrade));
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Place {
    name: String,
    project: Option<ProjectId>,
}

#[derive(Template)]
#[template(path = "registry/form.html")]
struct FormPage {
    frame: Frame,
    form: self_service::Form,
    /// The workspace's name and version, if it exists.
    existing: Option<(String, String)>,
    projects: Vec<Project>,
    place: Place,
    answers: BTreeMap<String, String>,
    /// The inputs whose values are secrets, and are there.
    secrets: Vec<String>,
    refusals: Refusals,
    problem: Problem,
}

impl FormPage {
    fn new(frame: Frame, form: self_service::Form) -> Self {
        let (existing, projects, place, answers, secrets, refusals, problem) = Default::default();
        Self { frame, form, existing, projects, place, answers, secrets, refusals, problem }
    }

    async fn for_new(member: &Member, id: ModuleId) -> Reply<Self> {
        let (app, permit) = (member.app(), member.child(id).await?);
        let projects = projects::open_to(app, &permit).await?;
        let form = self_service::form(app, &permit, None).await?;
        Ok(Self { projects, ..Self::new(member.frame("modules", &format!("Use {}", form.module.name)), form) })
    }

    async fn for_existing(here: &Here) -> Reply<Self> {
        let (app, permit) =
            (here.app(), here.permit.also::<UpgradeWorkspace>()?.also::<WriteVariables>()?.also::<ListVariables>()?);
        let from = self_service::provenance(app, &here.permit).await?;
        let from =
            from.ok_or_else(|| Error::Conflict("This workspace's configuration is not from a module.".to_owned()))?;
        let form = self_service::form(app, &permit.actor().permit(app, from.module.id).await?, Some(&from)).await?;
        let frame = Frame {
            tab: "workspaces",
            powers: permit.powers_everywhere(),
            ..here.frame("overview", "Answers").await?.0
        };
        let mut page =
            Self { existing: Some((permit.workspace().name.clone(), from.version)), ..Self::new(frame, form) };
        for stored in
            variables::list(app, &(&permit).into()).await?.into_iter().filter(|one| one.category == Category::Terraform)
        {
            match (stored.value, page.form.inputs.iter().find(|input| input.name == stored.key)) {
                (None, _) => page.secrets.push(stored.key),
                (Some(value), Some(input)) if stored.hcl => _ = page.answers.insert(stored.key, input.text_for(&value)),
                (Some(value), _) => _ = page.answers.insert(stored.key, value),
            }
        }
        Ok(page)
    }

    /// A secret is never sent back.
    fn answer(&self, input: &Input) -> &str {
        self.answers
            .get(&input.name)
            .filter(|_| !input.sensitive && !self.secrets.contains(&input.name))
            .map_or("", String::as_str)
    }

    fn hint(&self, input: &Input) -> String {
        let form = match input.control() {
            Control::Lines if !input.choices.is_empty() => {
                format!("One on each line, from: {}.", input.choices.join(", "))
            }
            Control::Lines => "One on each line.".to_owned(),
            Control::Pairs => "A key = value on each line.".to_owned(),
            Control::Json => format!("JSON for {}.", input.kind),
            Control::Text | Control::Number | Control::OneOf(_) => String::new(),
        };
        let absence = match &input.default {
            _ if self.secrets.contains(&input.name) => "Empty keeps the stored value.".to_owned(),
            Some(default) => format!("Default: {default}"),
            None => "Required, unless a variable set gives it.".to_owned(),
        };
        Vec::from_iter(
            [&input.description, &form, &absence].map(String::as_str).into_iter().filter(|words| !words.is_empty()),
        )
        .join(" ")
    }

    /// A field that was left as it was shown changes nothing, since text cannot say all that a variable can be.
    fn given(&self, pairs: &Pairs) -> Result<Vec<Variable>> {
        let number = &self.form.version.number;
        if pairs.all("version").any(|shown| shown != number) {
            return Err(Error::Conflict(format!("The version on offer is now {number}. Check the answers again.")));
        }
        let is_untouched = |name: &str, text: &str| {
            let is_plain = |input: &Input| text.is_empty() || input.control() == Control::Text;
            let own = self.form.inputs.iter().find(|input| input.name == name);
            own.is_some_and(|input| is_plain(input) && self.answer(input) == text.replace("\r\n", "\n"))
        };
        let changed = pairs.under(PREFIX).filter(|(name, text)| !is_untouched(name, text));
        Ok(changed
            .map(|(name, text)| Variable { key: name.to_owned(), value: text.into(), ..Variable::default() })
            .collect())
    }

    fn conclude(self, home: String, pairs: &Pairs, outcome: Result<Result<Made, Refusals>>) -> Reply {
        let (refusals, problem) = match outcome {
            Ok(Ok(Made { workspace, run })) => {
                return Ok(redirect(format!("{home}/workspaces/{}/runs/{}", workspace.name, run.id)));
            }
            Ok(Err(refusals)) => {
                let message =
                    format!("Nothing was changed. Check {}.", Vec::from_iter(refusals.keys().cloned()).join(", "));
                (refusals, Problem::of(terrace_model::Invalid::new("vars", message).into())?)
            }
            Err(error) => (Refusals::new(), Problem::of(error)?),
        };
        let answers = pairs.under(PREFIX).map(|(name, text)| (name.to_owned(), text.to_owned())).collect();
        Ok(html(problem.status(), &Self { place: pairs.fields()?, answers, refusals, problem, ..self }))
    }
}

#[get("/app/{organization}/modules/{id}/use")]
async fn blank(member: Member, item: Path<Item<ModuleId>>) -> Reply {
    crate::failure::page(&FormPage::for_new(&member, item.id).await?)
}

#[post("/app/{organization}/modules/{id}/use")]
async fn create(member: Member, item: Path<Item<ModuleId>>, Form(pairs): Form<Pairs>) -> Reply {
    let (app, Place { name, project }) = (member.app(), pairs.fields()?);
    let permit = workspaces::permit_creation(app, &member.permit.also()?, project).await?;
    let (page, settings) =
        (FormPage::for_new(&member, item.id).await?, workspaces::Changes { name: Some(name), ..Default::default() });
    let outcome =
        async { self_service::create(app, permit, &page.form, (Origin::Browser, settings), page.given(&pairs)?).await }
            .await;
    page.conclude(member.path(""), &pairs, outcome)
}

#[get("/app/{organization}/workspaces/{workspace}/upgrade")]
async fn current(here: Here) -> Reply {
    crate::failure::page(&FormPage::for_existing(&here).await?)
}

#[post("/app/{organization}/workspaces/{workspace}/upgrade")]
async fn upgrade(here: Here, Form(pairs): Form<Pairs>) -> Reply {
    let page = FormPage::for_existing(&here).await?;
    let (home, permit) = (page.frame.home(), here.permit.also()?);
    let outcome =
        async { self_service::upgrade(here.app(), permit, &page.form, Origin::Browser, page.given(&pairs)?).await }
            .await;
    page.conclude(home, &pairs, outcome)
}
