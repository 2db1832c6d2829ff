use actix_web::web::{Data, Path};
use schemars::JsonSchema;
use serde::Deserialize;
use terrace_model::id::{AccessId, Id, Kind, MembershipId, WorkspaceId, kind};
use terrace_model::rights::{Changes, Level, Rights, Runs, Settings, States, Teams, Variables};

use super::explain::{self, Holder, Place, Way};
use super::{Access, Door};
use crate::access::actions::{ConfirmRun, StartRun, UpdateWorkspace};
use crate::access::{Actor, Bearer};
use crate::jsonapi::*;
use crate::{App, Error, Result};

pub fn routes(api: &mut Routes) {
    routes_at::<TeamWorkspace>(api, "/team-workspaces", &["filter[workspace][id]"], &["team", "workspace"]);
    routes_at::<TeamProject>(api, "/team-projects", &["filter[project][id]"], &["team", "project"]);
    api.get("/workspaces/{id}/people", people, "Lists who can reach a workspace, and through which teams");
    api.get("/organization-memberships/{id}/access", reach, "Lists what a member can reach, and through which teams");
}

fn routes_at<S: Side>(api: &mut Routes, path: &str, filters: &'static [&str], relationships: &'static [&str]) {
    api.get(path, list::<S>, "Lists the teams that were given access. The filter is required").filtered(filters);
    api.post(path, add::<S>, "Gives a team access").relating(relationships);
    let one = format!("{path}/{{id}}");
    api.get(&one, read::<S>, "Reads a team's access");
    api.patch(&one, update::<S>, "Changes a team's access");
    api.delete(&one, remove::<S>, "Takes a team's access away");
}

shape! {
    TeamWorkspace is "team-workspaces" from (rights: &Rights) {
        access: Level = rights.level,
        runs: Runs = rights.runs,
        variables: Variables = rights.variables,
        state_versions: States = rights.states,
        workspace_locking: bool = rights.locking,
    }

    TeamProject is "team-projects" from (rights: &Rights) {
        access: Level = rights.level,
        project_access: ProjectAccess = ProjectAccess::of(rights),
        workspace_access: WorkspaceAccess = WorkspaceAccess::of(rights),
    }

    ProjectAccess from (rights: &Rights) {
        settings: Settings = rights.settings,
        teams: Teams = rights.teams,
        variable_sets: Variables = rights.variable_sets,
    }

    WorkspaceAccess from (rights: &Rights) {
        runs: Runs = rights.runs,
        variables: Variables = rights.variables,
        state_versions: States = rights.states,
        locking: bool = rights.locking,
        create: bool = rights.creating,
        r#move: bool = rights.moving,
        delete: bool = rights.deleting,
    }

    AccessPath is "access-paths" from (way: &Way) {
        team: Option<String> = way.team.as_ref().map(|team| team.name.clone()),
        access: Level = way.rights.level,
        /// With neither this nor `workspace`, it holds throughout the organization.
        project: Option<String> = if let Place::Project(_, name) = &way.place { Some(name.clone()) } else { None },
        workspace: Option<String> = if let Place::Workspace(name) = &way.place { Some(name.clone()) } else { None },
        can_apply: bool = way.powers.may::<ConfirmRun>(),
    }

    WorkspacePerson is "workspace-people" from (holder: &Holder) {
        username: String = holder.member.title(),
        can_plan: bool = holder.powers.may::<StartRun>(),
        can_apply: bool = holder.powers.may::<ConfirmRun>(),
        can_update: bool = holder.powers.may::<UpdateWorkspace>(),
        through: Vec<AccessPath> = holder.ways.iter().map(AccessPath::of).collect::<Vec<_>>(),
    }
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "kebab-case")]
struct TeamWorkspaceChanges {
    access: Option<Level>,
    runs: Option<Runs>,
    variables: Option<Variables>,
    state_versions: Option<States>,
    workspace_locking: Option<bool>,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "kebab-case")]
struct TeamProjectChanges {
    access: Option<Level>,
    project_access: Option<ProjectAccessChanges>,
    workspace_access: Option<WorkspaceAccessChanges>,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "kebab-case")]
struct ProjectAccessChanges {
    settings: Option<Settings>,
    teams: Option<Teams>,
    variable_sets: Option<Variables>,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "kebab-case")]
struct WorkspaceAccessChanges {
    runs: Option<Runs>,
    variables: Option<Variables>,
    state_versions: Option<States>,
    locking: Option<bool>,
    create: Option<bool>,
    r#move: Option<bool>,
    delete: Option<bool>,
}

/// What differs between access to a workspace and to a project.
trait Side: Shape + Sized + 'static {
    type Place: Kind;
    type Changes: serde::de::DeserializeOwned + JsonSchema;
    const FIELD: &str;

    fn changes(given: Self::Changes) -> Changes;
    async fn door(app: &App, actor: &Actor, id: Id<Self::Place>) -> Result<Door>;
    /// `None` if the row is of the other side.
    fn present(row: &Access) -> Option<Resource<Self>>;
}

impl Side for TeamWorkspace {
    type Place = kind::Workspace;
    type Changes = TeamWorkspaceChanges;
    const FIELD: &str = "workspace";

    fn changes(given: TeamWorkspaceChanges) -> Changes {
        let TeamWorkspaceChanges { access: level, runs, variables, state_versions: states, workspace_locking: locking } =
            given;
        Changes { level, runs, variables, states, locking, ..Changes::default() }
    }

    async fn door(app: &App, actor: &Actor, id: WorkspaceId) -> Result<Door> {
        Door::of_workspace(&actor.permit(app, id).await?)
    }

    fn present(row: &Access) -> Option<Resource<Self>> {
        Some(Resource::new(row.id, Self::of(&row.rights)).with("workspace", "workspaces", row.workspace_id?))
    }
}

impl Side for TeamProject {
    type Place = kind::Project;
    type Changes = TeamProjectChanges;
    const FIELD: &str = "project";

    fn changes(given: TeamProjectChanges) -> Changes {
        let ProjectAccessChanges { settings, teams, variable_sets } = given.project_access.unwrap_or_default();
        let WorkspaceAccessChanges { runs, variables, state_versions: states, locking, create, r#move, delete } =
            given.workspace_access.unwrap_or_default();
        let (level, creating, moving, deleting) = (given.access, create, r#move, delete);
        Changes { level, runs, variables, states, locking, settings, teams, variable_sets, creating, moving, deleting }
    }

    async fn door(app: &App, actor: &Actor, id: Id<kind::Project>) -> Result<Door> {
        Door::of_project(&actor.permit(app, id).await?)
    }

    fn present(row: &Access) -> Option<Resource<Self>> {
        Some(Resource::new(row.id, Self::of(&row.rights)).with("project", "projects", row.project_id?))
    }
}

fn present<S: Side>(row: &Access) -> Result<Resource<S>> {
    Ok(S::present(row).ok_or(Error::NotFound)?.with("team", "teams", row.team_id).addressable())
}

async fn door_behind<S: Side>(app: &App, actor: &Actor, id: AccessId) -> Result<Door> {
    let door = Door::behind(app, actor, id).await?;
    (door.workspace.is_some() == (S::FIELD == TeamWorkspace::FIELD)).then_some(door).ok_or(Error::NotFound)
}

async fn list<S: Side>(app: Data<App>, Bearer(actor): Bearer, query: Query, page: Paging) -> Result<List<S>> {
    let name = format!("filter[{}][id]", S::FIELD);
    let place = query.text(&name).ok_or_else(|| Error::Malformed(format!("`{name}` is required.")))?;
    let door = S::door(&app, &actor, place.parse().map_err(|_| Error::NotFound)?).await?;
    let page = super::list(&app, &door, page.0).await?;
    let resources = page.items.iter().map(present).collect::<Result<_>>()?;
    Ok(Presented { resources, included: Included::default() }.into_page(&page))
}

async fn add<S: Side>(app: Data<App>, Bearer(actor): Bearer, body: Body<S::Changes>) -> Result<Created<S>> {
    let input = body.read(&app).await?;
    let missing = |field| Error::invalid("", format!("Access needs a `{field}` relationship."));
    let (place, team) = (input.related(S::FIELD)?, input.related("team")?);
    let door = S::door(&app, &actor, place.ok_or_else(|| missing(S::FIELD))?).await?;
    let row = super::add(&app, &door, team.ok_or_else(|| missing("team"))?, &S::changes(input.attributes)).await?;
    Ok(present(&row)?.created())
}

async fn read<S: Side>(app: Data<App>, Bearer(actor): Bearer, id: Path<AccessId>) -> Result<Document<S>> {
    Ok(present(&super::read(&app, &door_behind::<S>(&app, &actor, *id).await?, *id).await?)?.document())
}

async fn update<S: Side>(
    app: Data<App>,
    Bearer(actor): Bearer,
    id: Path<AccessId>,
    body: Body<S::Changes>,
) -> Result<Document<S>> {
    let door = door_behind::<S>(&app, &actor, *id).await?;
    Ok(present(&super::update(&app, &door, *id, &S::changes(body.read(&app).await?.attributes)).await?)?.document())
}

async fn remove<S: Side>(app: Data<App>, Bearer(actor): Bearer, id: Path<AccessId>) -> Result<NoContent> {
    super::remove(&app, &door_behind::<S>(&app, &actor, *id).await?, *id).await.map(|()| Empty)
}

async fn people(
    app: Data<App>,
    Bearer(actor): Bearer,
    id: Path<WorkspaceId>,
    page: Paging,
) -> Result<List<WorkspacePerson>> {
    let door = TeamWorkspace::door(&app, &actor, *id).await?;
    let holders = explain::holders(&app, &door, &explain::ways_in(&app, &door).await?).await?;
    Ok(List::page(page.0.of(holders).map(|one| Resource::new(one.member.membership.id, WorkspacePerson::of(&one)))))
}

async fn reach(
    app: Data<App>,
    Bearer(actor): Bearer,
    id: Path<MembershipId>,
    page: Paging,
) -> Result<List<AccessPath>> {
    let name = |way: &Way| way.id.map(|id| id.to_string()).or(way.team.as_ref().map(|team| team.id.to_string()));
    let ways = explain::of_member(&app, &actor.permit(&app, *id).await?, page.0).await?;
    Ok(List::page(ways.map(|way| Resource::new(name(&way).unwrap_or_default(), AccessPath::of(&way)))))
}
