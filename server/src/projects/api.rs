use actix_web::web::{Data, Path};
use chrono::{DateTime, Utc};
use schemars::JsonSchema;
use serde::Deserialize;
use terrace_model::execution::{Execution, ExecutionMode, Mismatch};
use terrace_model::id::ProjectId;

use super::{Changes, Filter};
use crate::access::actions::*;
use crate::access::{Bearer, InOrganization, Permit, Powers};
use crate::approval_rules::{self, ApprovalRule};
use crate::jsonapi::*;
use crate::organizations::Organization;
use crate::workspaces::input::{Overwrites, idle_limit};
use crate::{App, Result, pools, tags};

const INCLUDES: &[&str] = &["effective_tag_bindings"];
const FILTERS: &[&str] = &["q", "filter[names]", "filter[tagged][0][key]", "filter[tagged][0][value]", "sort"];

pub fn routes(api: &mut Routes) {
    api.get("/organizations/{organization}/projects", list, "Lists projects").filtered(FILTERS).including(INCLUDES);
    api.post("/organizations/{organization}/projects", create, "Creates a project").relating(&["tag-bindings"]);
    api.get("/projects/{id}", read, "Reads a project").including(INCLUDES);
    api.patch("/projects/{id}", update, "Changes a project").relating(&["tag-bindings"]);
    api.delete("/projects/{id}", delete, "Deletes an empty project");
}

shape! {
    pub Project is "projects" from (project: &super::Project, organization: &Organization, powers: Powers) {
        name: String = project.name,
        description: String = project.description,
        default_execution_mode: ExecutionMode = project.execution.unwrap_or(organization.execution).mode(),
        setting_overwrites: ProjectOverwrites = ProjectOverwrites::of(project.execution.is_some()),
        #[serde(flatten)]
        approvals: ApprovalRule = ApprovalRule::of(&project.approvals),
        #[serde(skip_serializing_if = "Option::is_none")]
        auto_destroy_activity_duration: Option<String> = project.idle_limit.map(|limit| limit.to_string()),
        created_at: DateTime<Utc> = project.created_at,
        permissions: ProjectPermissions = ProjectPermissions::of(powers),
    }

    ProjectOverwrites from (has_own_mode: bool) {
        default_execution_mode: bool = has_own_mode,
        default_agent_pool: bool = has_own_mode,
    }

    ProjectPermissions from (powers: Powers) {
        can_update: bool = powers.may::<UpdateProject>(),
        can_destroy: bool = powers.may::<DeleteProject>(),
        can_create_workspace: bool = powers.may::<CreateWorkspace>(),
    }
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "kebab-case")]
struct ProjectChanges {
    name: Option<String>,
    #[serde(deserialize_with = "nullable")]
    description: Option<String>,
    default_execution_mode: Option<ExecutionMode>,
    default_agent_pool_id: Option<String>,
    setting_overwrites: Option<Overwrites>,
    required_approvals: Option<u32>,
    required_approvals_on_destroy: Option<u32>,
    approver_team_ids: Option<Vec<String>>,
    allow_self_approval: Option<bool>,
    /// For the workspaces that are created in it from now on.
    #[serde(deserialize_with = "nullable")]
    auto_destroy_activity_duration: Option<String>,
}

async fn changes(app: &App, body: Body<ProjectChanges>, current: Execution) -> Result<Changes> {
    let input = body.read(app).await?;
    let (tags, given) = (tags::api::edits_in(&input)?, input.attributes);
    const FIELD: &str = "default-agent-pool-id";
    let chosen =
        current.changed(given.default_execution_mode, pools::api::named_by(FIELD, given.default_agent_pool_id)?);
    let chosen = chosen.map_err(|mismatch| match mismatch {
        Mismatch::PoolMissing => mismatch.about(FIELD, "Default agent pool"),
        Mismatch::PoolUnwanted => mismatch.about(FIELD, "Agent pool"),
    });
    let execution = given.setting_overwrites.unwrap_or_default().execution(chosen?, current)?;
    let approvals = approval_rules::changes(
        (given.required_approvals, given.required_approvals_on_destroy),
        given.approver_team_ids,
        given.allow_self_approval,
    )?;
    let idle_limit = idle_limit(given.auto_destroy_activity_duration)?;
    Ok(Changes { name: given.name, description: given.description, execution, approvals, idle_limit, tags })
}

pub fn present<A: InOrganization>(permit: &Permit<A>, project: &super::Project, powers: Powers) -> Resource<Project> {
    Resource::new(project.id, Project::of(project, permit.organization(), powers))
        .with("organization", "organizations", &permit.organization().name)
        .maybe_with(
            "default-agent-pool",
            "agent-pools",
            project.execution.unwrap_or(permit.organization().execution).pool(),
        )
        .addressable()
}

pub async fn include<A: InOrganization>(
    app: &App,
    permit: &Permit<A>,
    projects: impl Iterator<Item = &super::Project>,
    included: &mut Included,
) -> Result<()> {
    let powers = permit.powers_in_projects(app).await?;
    included.add(projects.map(|project| present(permit, project, powers.in_project(project.id))));
    Ok(())
}

async fn present_all<A: InOrganization>(
    app: &App,
    permit: &Permit<A>,
    projects: &[super::Project],
    query: &Query,
) -> Result<Presented<Project>> {
    let mut presented = Presented { resources: Vec::new(), included: Included::default() };
    let tags = match query.includes(INCLUDES)?.has("effective_tag_bindings") {
        true => Some(tags::Tags::of_projects(app, permit, projects).await?),
        false => None,
    };
    let powers = permit.powers_in_projects(app).await?;
    for project in projects {
        let resource = present(permit, project, powers.in_project(project.id));
        presented.resources.push(match &tags {
            Some(tags) => {
                tags::api::with_effective(resource, tags.on_project(project.id), false, &mut presented.included)
            }
            None => resource,
        });
    }
    Ok(presented)
}

async fn list(
    app: Data<App>,
    Bearer(actor): Bearer,
    name: Path<String>,
    query: Query,
    page: Paging,
) -> Result<List<Project>> {
    let permit = actor.permit_organization(&app, &name).await?;
    let filter = Filter {
        names: query.list("filter[names]")?,
        search: query.owned("q"),
        tags: tags::api::wanted_in(&query),
        order: query.parsed("sort")?.unwrap_or_default(),
    };
    let page = super::list(&app, &permit, &filter, page.0).await?;
    Ok(present_all(&app, &permit, &page.items, &query).await?.into_page(&page))
}

async fn create(
    app: Data<App>,
    Bearer(actor): Bearer,
    name: Path<String>,
    body: Body<ProjectChanges>,
) -> Result<Created<Project>> {
    let permit = actor.permit_organization::<Browse>(&app, &name).await?;
    let project =
        super::create(&app, permit.also()?, changes(&app, body, permit.organization().execution).await?).await?;
    Ok(present(&permit, &project, permit.powers()).created())
}

async fn read(app: Data<App>, Bearer(actor): Bearer, id: Path<ProjectId>, query: Query) -> Result<Document<Project>> {
    let permit = actor.permit(&app, *id).await?;
    present_all(&app, &permit, &[super::read(&app, &permit).await?], &query).await?.one()
}

async fn update(
    app: Data<App>,
    Bearer(actor): Bearer,
    id: Path<ProjectId>,
    body: Body<ProjectChanges>,
) -> Result<Document<Project>> {
    let permit = actor.permit(&app, *id).await?;
    let current = super::read(&app, &permit).await?.execution.unwrap_or(permit.organization().execution);
    let project = match permit.also() {
        Ok(whole) => super::update(&app, whole, changes(&app, body, current).await?).await?,
        Err(refusal) => {
            let (permit, Changes { name, description, execution, approvals, tags, idle_limit }) =
                (permit.also()?, changes(&app, body, current).await?);
            let is_rule_alone = name.is_none()
                && description.is_none()
                && execution.is_none()
                && idle_limit.is_none()
                && tags.is_empty();
            super::set_approvals(&app, permit, approvals.filter(|_| is_rule_alone).ok_or(refusal)?).await?
        }
    };
    Ok(present(&permit, &project, permit.powers()).document())
}

async fn delete(app: Data<App>, Bearer(actor): Bearer, id: Path<ProjectId>) -> Result<NoContent> {
    super::delete(&app, actor.permit(&app, *id).await?).await.map(|()| Empty)
}
