use actix_web::web::{Data, Path};
use chrono::{DateTime, Utc};
use terrace_model::engine::Engine;
use terrace_model::execution::ExecutionMode;

use super::Changes;
use crate::access::actions::*;
use crate::access::{Bearer, Powers};
use crate::jsonapi::*;
use crate::{App, Error, Result, projects};

const INCLUDES: &[&str] = &["default_project", "entitlement_set"];

pub fn routes(api: &mut Routes) {
    api.get("/organizations", list, "Lists your organizations").filtered(&["q"]);
    api.post("/organizations", create, "Creates an organization, with you as its owner");
    api.get("/organizations/{organization}", read, "Reads an organization").including(INCLUDES);
    api.patch("/organizations/{organization}", update, "Changes an organization").relating(&["default-agent-pool"]);
    api.delete("/organizations/{organization}", delete, "Deletes an organization whose workspaces manage nothing");
    api.get("/organizations/{organization}/entitlement-set", entitlements, "Says which features there are");
}

shape! {
    pub Organization is "organizations" from (organization: &super::Organization, powers: Powers) {
        name: String = organization.name,
        email: String = organization.email,
        external_id: String = organization.id.to_string(),
        default_execution_mode: ExecutionMode = organization.execution.mode(),
        /// How many plans and applies it may have running. A site admin sets it.
        concurrency_limit: Option<i32> = organization.concurrency_limit,
        /// For a new workspace that names none, unless a CLI creates it.
        default_engine: Engine = organization.engine,
        user_tokens_enabled: bool = organization.allows_user_tokens,
        allow_force_delete_workspaces: bool = organization.allows_force_delete,
        created_at: DateTime<Utc> = organization.created_at,
        permissions: OrganizationPermissions = OrganizationPermissions::of(powers),
    }

    OrganizationPermissions from (powers: Powers) {
        can_traverse: bool = true,
        can_update: bool = powers.may::<UpdateOrganization>(),
        can_destroy: bool = powers.may::<DeleteOrganization>(),
        can_update_api_token: bool = powers.may::<ManageOrganizationToken>(),
        can_update_ssh_keys: bool = powers.may::<CreateSshKey>(),
        can_update_agent_pools: bool = powers.may::<CreatePool>(),
        can_create_project: bool = powers.may::<CreateProject>(),
        can_create_workspace: bool = powers.may::<CreateWorkspace>(),
        can_create_team: bool = powers.may::<CreateTeam>(),
        can_manage_users: bool = powers.may::<Invite>(),
        can_manage_varsets: bool = powers.may::<CreateVariableSet>(),
        can_manage_policies: bool = powers.may::<CreatePolicy>(),
        can_manage_run_tasks: bool = powers.may::<CreateTask>(),
        can_manage_no_code_modules: bool = powers.may::<OfferModule>(),
        can_deploy_no_code_modules: bool = powers.may::<CreateWorkspace>(),
    }

    EntitlementSet is "entitlement-sets" from () {
        /// If this were false, the CLIs would run locally without saying so.
        operations: bool = true,
        agents: bool = true,
        run_tasks: bool = true,
        global_run_tasks: bool = true,
        policy_enforcement: bool = true,
        assessments: bool = true,
        private_module_registry: bool = true,
        teams: bool = true,
        sso: bool = true,
        audit_logging: bool = true,
        state_storage: bool = true,
        vcs_integrations: bool = true,
    }
}

pub fn present(organization: &super::Organization, powers: Powers) -> Resource<Organization> {
    Resource::new(&organization.name, Organization::of(organization, powers))
        .with("default-project", "projects", organization.default_project_id)
        .maybe_with("default-agent-pool", "agent-pools", organization.execution.pool())
        .with("entitlement-set", "entitlement-sets", organization.id)
        .addressable()
}

async fn list(app: Data<App>, Bearer(actor): Bearer, query: Query, Paging(page): Paging) -> Result<List<Organization>> {
    let person = actor.person().ok_or(Error::NotFound)?;
    if let Some(own) = person.service_of {
        let permit = actor.permit::<ReadOrganization>(&app, own).await?;
        return Ok(List::page(page.of(vec![present(permit.organization(), permit.powers())])));
    }
    let found = super::list(&app, &actor.permit(&app, person.id).await?, &query.owned("q"), page).await?;
    let mut powers = Powers::in_each(&app, &actor, &found.items).await?.into_iter();
    Ok(List::page(found.map(|own| present(&own, powers.next().unwrap_or_default()))))
}

async fn create(app: Data<App>, Bearer(actor): Bearer, body: Body<Changes>) -> Result<Created<Organization>> {
    let permit = actor.own(&app).await?;
    Ok(present(&super::create(&app, permit, body.read(&app).await?.attributes).await?, Powers::all()).created())
}

async fn read(
    app: Data<App>,
    Bearer(actor): Bearer,
    name: Path<String>,
    query: Query,
) -> Result<Document<Organization>> {
    let permit = actor.permit_organization::<ReadOrganization>(&app, &name).await?;
    let (includes, mut included) = (query.includes(INCLUDES)?, Included::default());
    if includes.has("default_project") && permit.may::<ReadProject>() {
        let default = projects::by_ids(&app, &permit, [permit.organization().default_project_id]).await?;
        included.add(default.values().map(|project| projects::api::present(&permit, project, permit.powers())));
    }
    included.add(includes.has("entitlement_set").then(|| Resource::new(permit.target(), EntitlementSet::of())));
    Ok(Document(present(permit.organization(), permit.powers()), included))
}

async fn update(
    app: Data<App>,
    Bearer(actor): Bearer,
    name: Path<String>,
    body: Body<Changes>,
) -> Result<Document<Organization>> {
    let permit = actor.permit_organization(&app, &name).await?;
    let (powers, input) = (permit.powers(), body.read(&app).await?);
    let changes = Changes { default_pool: input.related("default-agent-pool")?, ..input.attributes };
    Ok(present(&super::update(&app, permit, changes).await?, powers).document())
}

async fn delete(app: Data<App>, Bearer(actor): Bearer, name: Path<String>) -> Result<NoContent> {
    super::delete(&app, actor.permit_organization(&app, &name).await?).await.map(|()| Empty)
}

async fn entitlements(app: Data<App>, Bearer(actor): Bearer, name: Path<String>) -> Result<Document<EntitlementSet>> {
    let permit = actor.permit_organization::<ReadOrganization>(&app, &name).await?;
    Ok(Resource::new(permit.target(), EntitlementSet::of()).document())
}
