use actix_web::HttpRequest;
use actix_web::web::{Data, Path};
use chrono::{DateTime, Utc};
use schemars::JsonSchema;
use sea_orm::{ColumnTrait, EntityTrait, QueryFilter};
use serde::Deserialize;
use strum::VariantArray;
use terrace_model::id::PolicySetId;

use super::Changes;
use crate::access::actions::{CreatePolicySet, UpdatePolicySet};
use crate::access::{Actor, Bearer, InOrganization, Permit};
use crate::jsonapi::*;
use crate::policies::links::{self, Edit, How, Link, Links};
use crate::policies::{self, versions, versions_api};
use crate::repositories::Remote;
use crate::workspaces::input::{VcsRepoChanges, remote_changes};
use crate::{App, Error, Result, projects, workspaces};

const LINKS: &[&str] = &["policies", "workspaces", "projects", "workspace-exclusions", "project-exclusions"];
const INCLUDES: &[&str] = &[
    "policies",
    "workspaces",
    "projects",
    "workspace_exclusions",
    "project_exclusions",
    "newest_version",
    "current_version",
];

pub fn routes(api: &mut Routes) {
    let path = "/organizations/{organization}/policy-sets";
    api.get(path, list, "Lists policy sets").filtered(policies::api::FILTERS).including(INCLUDES);
    api.post(path, create, "Creates a policy set").relating(LINKS);
    api.get("/policy-sets/{id}", read, "Reads a policy set").including(INCLUDES);
    api.patch("/policy-sets/{id}", update, "Changes a policy set").relating(LINKS);
    api.delete("/policy-sets/{id}", delete, "Deletes a policy set");
    for link in LINKS {
        let path = format!("/policy-sets/{{id}}/relationships/{link}");
        api.post(&path, add, "Adds to the list that the path names");
        api.delete(&path, remove, "Takes from the list that the path names");
    }
}

shape! {
    PolicySet is "policy-sets" from (set: &super::PolicySet, links: &Links, remote: Option<Remote>) {
        name: String = set.name,
        description: String = set.description,
        kind: String = "opa",
        global: bool = set.is_global,
        overridable: bool = set.is_overridable,
        policies_path: String = set.directory,
        vcs_repo: Option<PolicyRepo> = remote.map(|remote| PolicyRepo::of(set, &remote)),
        policy_count: usize = links.policies.len(),
        workspace_count: usize = links.workspaces.len(),
        project_count: usize = links.projects.len(),
        created_at: DateTime<Utc> = set.created_at,
        updated_at: DateTime<Utc> = set.updated_at,
    }

    PolicyRepo from (set: &super::PolicySet, remote: &Remote) {
        identifier: String = remote.identifier,
        display_identifier: String = remote.identifier,
        branch: String = set.branch,
        oauth_token_id: Option<String> = remote.connection.as_ref().map(|one| one.id.token().to_string()),
        repository_http_url: Option<String> = remote.page(),
        last_commit: Option<String> = set.last_commit,
        last_error: Option<String> = set.problem,
    }
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "kebab-case")]
struct PolicySetChanges {
    name: Option<String>,
    #[serde(deserialize_with = "nullable")]
    description: Option<String>,
    /// Only `opa`.
    kind: Option<String>,
    global: Option<bool>,
    overridable: Option<bool>,
    #[serde(deserialize_with = "nullable")]
    policies_path: Option<String>,
    /// Null disconnects the repository.
    #[serde(deserialize_with = "nullable")]
    vcs_repo: Option<Option<VcsRepoChanges>>,
}

fn edit(link: Link, how: How, members: Vec<Member>) -> Edit {
    Edit { link, how, ids: members.into_iter().map(|member| member.id.unwrap_or_default()).collect() }
}

async fn changes(app: &App, body: Body<PolicySetChanges>) -> Result<Changes> {
    let (input, mut links) = (body.read(app).await?, Vec::new());
    for &link in Link::VARIANTS {
        links.extend(input.relationship(link.into())?.map(|members| edit(link, How::Replace, members)));
    }
    let given = input.attributes;
    policies::api::require_opa(given.kind.as_deref())?;
    Ok(Changes {
        name: given.name,
        description: given.description,
        is_global: given.global,
        is_overridable: given.overridable,
        directory: given.policies_path,
        remote: given.vcs_repo.map(|repo| repo.map(remote_changes).transpose()).transpose()?,
        links,
    })
}

async fn present<A: InOrganization>(
    app: &App,
    permit: &Permit<A>,
    request: &HttpRequest,
    sets: &[super::PolicySet],
) -> Result<Presented<PolicySet>> {
    let includes = Query::of(request)?.includes(INCLUDES)?;
    let mut presented = Presented { resources: Vec::new(), included: Included::default() };
    for set in sets {
        let links = links::of(app.db.reader(), set.id).await?;
        include(app, permit, request, (set, &links), &includes, &mut presented.included).await?;
        let resource = Resource::new(set.id, PolicySet::of(set, &links, super::remote(app, permit, set).await?))
            .with("organization", "organizations", &permit.organization().name)
            .with_many("policies", "policies", links.policies.iter())
            .with_many("workspaces", "workspaces", links.workspaces.iter())
            .with_many("projects", "projects", links.projects.iter())
            .with_many("workspace-exclusions", "workspaces", links.excluded_workspaces.iter())
            .with_many("project-exclusions", "projects", links.excluded_projects.iter())
            .maybe_with("current-version", "policy-set-versions", set.current_version_id)
            .maybe_with("newest-version", "policy-set-versions", set.newest_version_id);
        presented.resources.push(resource.addressable());
    }
    Ok(presented)
}

async fn include<A: InOrganization>(
    app: &App,
    permit: &Permit<A>,
    request: &HttpRequest,
    (set, links): (&super::PolicySet, &Links),
    includes: &Includes,
    included: &mut Included,
) -> Result<()> {
    fn asked<T: Copy>(includes: &Includes, lists: [(&str, &[T]); 2]) -> Vec<T> {
        lists.into_iter().filter(|(name, _)| includes.has(name)).flat_map(|(_, ids)| ids).copied().collect()
    }
    if includes.has("policies") {
        let own = policies::within(set.organization_id).filter(policies::Column::Id.is_in(links.policies.clone()));
        included.add_all(policies::api::present(app, permit, &own.all(app.db.reader()).await?).await?);
    }
    let ids =
        asked(includes, [("workspaces", &links.workspaces), ("workspace_exclusions", &links.excluded_workspaces)]);
    if !ids.is_empty() {
        let found = workspaces::by_ids(app, permit, ids).await?;
        included.add_all(workspaces::present::all(app, permit, request, &found, &Includes::default()).await?);
    }
    let ids = asked(includes, [("projects", &links.projects), ("project_exclusions", &links.excluded_projects)]);
    if !ids.is_empty() {
        projects::api::include(app, permit, projects::by_ids(app, permit, ids).await?.values(), included).await?;
    }
    let ids = asked(
        includes,
        [("current_version", set.current_version_id.as_slice()), ("newest_version", set.newest_version_id.as_slice())],
    );
    if !ids.is_empty() {
        let found = versions::entity::Entity::find()
            .filter(versions::entity::Column::Id.is_in(ids))
            .all(app.db.reader())
            .await?;
        included.add(found.iter().map(|version| versions_api::present(app, permit.actor(), request, version)));
    }
    Ok(())
}

async fn list(
    app: Data<App>,
    Bearer(actor): Bearer,
    name: Path<String>,
    query: Query,
    page: Paging,
    request: HttpRequest,
) -> Result<List<PolicySet>> {
    let permit = actor.permit_organization(&app, &name).await?;
    let page = match policies::api::wants_opa(&query) {
        true => super::list(&app, &permit, &query.owned("search[name]"), page.0).await?,
        false => page.0.of(Vec::new()),
    };
    Ok(present(&app, &permit, &request, &page.items).await?.into_page(&page))
}

async fn create(
    app: Data<App>,
    Bearer(actor): Bearer,
    name: Path<String>,
    request: HttpRequest,
    body: Body<PolicySetChanges>,
) -> Result<Created<PolicySet>> {
    let permit = actor.permit_organization::<CreatePolicySet>(&app, &name).await?;
    let set = super::create(&app, permit.also()?, changes(&app, body).await?).await?;
    present(&app, &permit, &request, &[set]).await?.one().map(Created)
}

async fn read(
    app: Data<App>,
    Bearer(actor): Bearer,
    id: Path<PolicySetId>,
    request: HttpRequest,
) -> Result<Document<PolicySet>> {
    let permit = actor.permit(&app, *id).await?;
    present(&app, &permit, &request, &[super::read(&app, &permit).await?]).await?.one()
}

async fn update(
    app: Data<App>,
    Bearer(actor): Bearer,
    id: Path<PolicySetId>,
    request: HttpRequest,
    body: Body<PolicySetChanges>,
) -> Result<Document<PolicySet>> {
    let permit = actor.permit::<UpdatePolicySet>(&app, *id).await?;
    let set = super::update(&app, permit.also()?, changes(&app, body).await?).await?;
    present(&app, &permit, &request, &[set]).await?.one()
}

async fn delete(app: Data<App>, Bearer(actor): Bearer, id: Path<PolicySetId>) -> Result<NoContent> {
    super::delete(&app, actor.permit(&app, *id).await?).await.map(|()| Empty)
}

async fn relate(
    app: &App,
    actor: &Actor,
    id: PolicySetId,
    request: &HttpRequest,
    how: How,
    body: Body<Members>,
) -> Result<NoContent> {
    let link = request.path().rsplit('/').next().and_then(|name| name.parse().ok()).ok_or(Error::NotFound)?;
    let permit = actor.permit(app, id).await?;
    let changes = Changes { links: vec![edit(link, how, body.members(app).await?)], ..Changes::default() };
    super::update(app, permit, changes).await.map(|_| Empty)
}

async fn add(
    app: Data<App>,
    Bearer(actor): Bearer,
    id: Path<PolicySetId>,
    request: HttpRequest,
    body: Body<Members>,
) -> Result<NoContent> {
    relate(&app, &actor, *id, &request, How::Add, body).await
}

async fn remove(
    app: Data<App>,
    Bearer(actor): Bearer,
    id: Path<PolicySetId>,
    request: HttpRequest,
    body: Body<Members>,
) -> Result<NoContent> {
    relate(&app, &actor, *id, &request, How::Remove, body).await
}
