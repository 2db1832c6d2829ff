use actix_web::web::Path;
use actix_web::{get, post};
use askama::Template;
use serde::Deserialize;
use terrace_model::id::{PolicyId, PolicySetId, ProjectId};
use terrace_server::access::actions::{ListPolicies, ReadPolicySet};
use terrace_server::platform::body;
use terrace_server::policies::links::{self, Edit, How, Link};
use terrace_server::policies::sets::{self, Changes, PolicySet};
use terrace_server::policies::trial::{self, Candidate, Trial};
use terrace_server::policies::versions::{self, Version};
use terrace_server::policies::{self, Policy};
use terrace_server::projects::{self, Project};
use terrace_server::vcs::connections::{self, Connection};
use terrace_server::workspaces::{self, RemoteChanges};

use crate::failure::{Problem, Reply, html, redirect};
use crate::frame::Frame;
use crate::request::{Form, Item, Member, NoFields, Pairs};
use crate::upload::Upload;
use crate::vcs::source::Source;
use crate::view;

#[derive(Default, Deserialize)]
#[serde(default)]
struct Fields {
    name: String,
    description: String,
    is_global: bool,
    is_overridable: bool,
    workspaces: String,
    excluded: String,
    #[serde(flatten)]
    source: Source,
    branch: String,
    directory: String,
    #[serde(skip)]
    policies: Vec<PolicyId>,
    #[serde(skip)]
    projects: Vec<ProjectId>,
    #[serde(skip)]
    excluded_projects: Vec<ProjectId>,
}

impl Fields {
    fn of(pairs: &Pairs) -> Reply<Self> {
        let (projects, excluded_projects) = (pairs.choices("projects"), pairs.choices("excluded_projects"));
        Ok(Self { policies: pairs.choices("policies"), projects, excluded_projects, ..pairs.fields()? })
    }

    async fn changes(&self, member: &Member) -> terrace_server::Result<Changes> {
        fn replace(link: Link, ids: &[impl ToString]) -> Edit {
            Edit { link, how: How::Replace, ids: ids.iter().map(ToString::to_string).collect() }
        }
        let named = |field, names| workspaces::ids_named(member.app(), &member.permit, field, names);
        Ok(Changes {
            name: Some(self.name.clone()),
            description: Some(self.description.clone()),
            is_global: Some(self.is_global),
            is_overridable: Some(self.is_overridable),
            directory: Some(self.directory.clone()),
            remote: Some(
                self.source.changes().map(|remote| RemoteChanges { branch: Some(self.branch.clone()), ..remote }),
            ),
            links: vec![
                replace(Link::Policies, &self.policies),
                replace(Link::Projects, &self.projects),
                replace(Link::ProjectExclusions, &self.excluded_projects),
                replace(Link::Workspaces, &named("workspaces", &self.workspaces).await?),
                replace(Link::WorkspaceExclusions, &named("workspace-exclusions", &self.excluded).await?),
            ],
        })
    }
}

#[derive(Template)]
#[template(path = "policies/set.html")]
struct SetPage {
    frame: Frame,
    set: Option<PolicySet>,
    version: Option<Version>,
    policies: Vec<Policy>,
    projects: Vec<Project>,
    connections: Vec<Connection>,
    form: Fields,
    trial: Option<Trial>,
    problem: Problem,
}

impl SetPage {
    async fn of(member: &Member, id: Option<PolicySetId>) -> Reply<Self> {
        let (app, permit) = (member.app(), member.permit.also::<ListPolicies>()?);
        let blank_page = Self {
            frame: member.frame("policies", "Policy set"),
            set: None,
            version: None,
            policies: policies::all(app, &permit).await?,
            projects: projects::all(app, &permit).await?,
            connections: connections::list(app, &permit.also()?).await?,
            form: Fields { is_overridable: true, ..Fields::default() },
            trial: None,
            problem: Problem::default(),
        };
        let Some(id) = id else { return Ok(blank_page) };
        let permit = member.child::<ReadPolicySet>(id).await?;
        let (set, links) = (sets::read(app, &permit).await?, links::read(app, &permit).await?);
        let form = Fields {
            name: set.name.clone(),
            description: set.description.clone(),
            is_global: set.is_global,
            is_overridable: set.is_overridable,
            workspaces: view::names(&workspaces::by_ids(app, &permit, links.workspaces).await?),
            excluded: view::names(&workspaces::by_ids(app, &permit, links.excluded_workspaces).await?),
            source: sets::remote(app, &permit, &set).await?.as_ref().map(Source::from).unwrap_or_default(),
            branch: set.branch.clone(),
            directory: set.directory.clone(),
            policies: links.policies,
            projects: links.projects,
            excluded_projects: links.excluded_projects,
        };
        Ok(Self { set: Some(set), version: versions::in_force(app, &permit).await?, form, ..blank_page })
    }

    fn reply(self) -> Reply {
        Ok(html(self.problem.status(), &self))
    }
}

async fn submit(member: &Member, id: Option<PolicySetId>, pairs: &Pairs) -> Reply {
    let (page, form) = (SetPage::of(member, id).await?, Fields::of(pairs)?);
    let saved = match (form.changes(member).await, id) {
        (Ok(changes), Some(id)) => sets::update(member.app(), member.child(id).await?, changes).await,
        (Ok(changes), None) => sets::create(member.app(), member.permit.also()?, changes).await,
        (Err(error), _) => Err(error),
    };
    match saved {
        Ok(set) => Ok(redirect(member.path(format_args!("/policy-sets/{}#saved", set.id)))),
        Err(error) => SetPage { form, problem: Problem::of(error)?, ..page }.reply(),
    }
}

#[get("/app/{organization}/policy-sets/new")]
pub async fn blank(member: Member) -> Reply {
    SetPage::of(&member, None).await?.reply()
}

#[post("/app/{organization}/policy-sets/new")]
pub async fn create(member: Member, Form(pairs): Form<Pairs>) -> Reply {
    submit(&member, None, &pairs).await
}

#[get("/app/{organization}/policy-sets/{id}")]
pub async fn edit(member: Member, item: Path<Item<PolicySetId>>) -> Reply {
    SetPage::of(&member, Some(item.id)).await?.reply()
}

#[post("/app/{organization}/policy-sets/{id}")]
pub async fn save(member: Member, item: Path<Item<PolicySetId>>, Form(pairs): Form<Pairs>) -> Reply {
    submit(&member, Some(item.id), &pairs).await
}

#[post("/app/{organization}/policy-sets/{id}/upload")]
pub async fn upload(member: Member, item: Path<Item<PolicySetId>>, mut form: Upload<NoFields>) -> Reply {
    let (app, permit) = (member.app(), member.child(item.id).await?);
    let replacing = async {
        versions::replace(app, permit, body::collect(form.file(app.settings.limits.policies())?).await?).await
    };
    match replacing.await {
        Ok(()) => Ok(redirect(member.path(format_args!("/policy-sets/{}#saved", item.id)))),
        Err(error) => SetPage { problem: Problem::of(error)?, ..SetPage::of(&member, Some(item.id)).await? }.reply(),
    }
}

#[post("/app/{organization}/policy-sets/{id}/try")]
pub async fn try_out(member: Member, item: Path<Item<PolicySetId>>, _: Form<NoFields>) -> Reply {
    let page = SetPage::of(&member, Some(item.id)).await?;
    match trial::run(member.app(), member.permit.also()?, Candidate::Set(item.id)).await {
        Ok(trial) => SetPage { trial: Some(trial), ..page }.reply(),
        Err(error) => SetPage { problem: Problem::of(error)?, ..page }.reply(),
    }
}

#[post("/app/{organization}/policy-sets/{id}/delete")]
pub async fn delete(member: Member, item: Path<Item<PolicySetId>>, _: Form<NoFields>) -> Reply {
    sets::delete(member.app(), member.child(item.id).await?).await?;
    Ok(redirect(member.path("/policies")))
}
