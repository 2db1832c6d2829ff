//! The Access page of a workspace or a project: who can do what there, and the approvals that plans need.

mod forms;
pub mod words;

use actix_web::web::{Query, ServiceConfig};
use actix_web::{HttpRequest, routes};
use askama::Template;
use serde::Deserialize;
use strum::VariantArray;
use terrace_model::approval::{self, Rule};
use terrace_model::id::{AccessId, TeamId};
use terrace_model::rights::{Level, Rights, Runs, Settings, States, Teams, Variables};
use terrace_server::access::Permit;
use terrace_server::access::actions::{ReadProject, SetProjectApprovals};
use terrace_server::teams::access::explain::{self, Holder, Place, Way};
use terrace_server::teams::access::{self, Door};
use terrace_server::teams::{self, Team};
use terrace_server::{App, Error, projects};

use crate::failure::{Problem, Reply, html};
use crate::frame::{Frame, Header};
use crate::request::{Here, Member};
use crate::view::{self, Pager, Paging};

pub fn routes(config: &mut ServiceConfig) {
    config.service((show, forms::give, forms::set_rule));
}

/// The workspace or the project that a route is about.
pub enum Entrance {
    Workspace(Box<Here>),
    Project(Box<(Member, Permit<ReadProject>)>),
}

impl Entrance {
    pub async fn of(request: &HttpRequest) -> Reply<Self> {
        let Some(project) = request.match_info().get("project") else {
            return Ok(Self::Workspace(Box::new(Here::of(request).await?)));
        };
        let member = Member::of(request).await?;
        let permit = member.child(project.parse().map_err(|_| Error::NotFound)?).await?;
        Ok(Self::Project(Box::new((member, permit))))
    }

    fn app(&self) -> &App {
        match self {
            Self::Workspace(here) => here.app(),
            Self::Project(place) => place.0.app(),
        }
    }

    fn path(&self) -> String {
        match self {
            Self::Workspace(here) => format!("{}/access", here.path()),
            Self::Project(place) => place.0.path(format_args!("/projects/{}/access", place.1.target())),
        }
    }

    fn door(&self) -> terrace_server::Result<Door> {
        match self {
            Self::Workspace(here) => Door::of_workspace(&here.permit.also()?),
            Self::Project(place) => Door::of_project(&place.1.also()?),
        }
    }
}

/// What the two pages share.
struct Panel {
    path: String,
    is_project: bool,
    /// `None` for someone who may only set the rule.
    ways: Option<Vec<Way>>,
    holders: Vec<Holder>,
    pager: Pager,
    may_give: bool,
    editing: Option<access::Access>,
    teams: Vec<Team>,
    /// `None` for someone who may not set it.
    rule: Option<Rule>,
    problem: Problem,
}

impl Panel {
    fn is_own(&self, way: &Way) -> bool {
        way.id.is_some() && self.is_project != matches!(way.place, Place::Workspace(_))
    }

    fn candidates(&self) -> impl Iterator<Item = &Team> {
        let has_own =
            |team: &Team| self.ways.iter().flatten().any(|way| self.is_own(way) && way.team.as_ref() == Some(team));
        let others = self.teams.iter().filter(|team| team.name != "owners");
        others.filter(move |team| self.editing.as_ref().map_or(!has_own(team), |row| row.team_id == team.id))
    }

    fn rights(&self) -> Rights {
        self.editing.as_ref().map_or(Rights::of(Level::Read), |row| row.rights.0)
    }

    /// Those in a workspace's rule that cannot see it. A project's may have access to single workspaces.
    fn blind_approvers(&self) -> impl Iterator<Item = &Team> {
        let is_named =
            |team: &&Team| self.rule.as_ref().is_some_and(|rule| rule.is_on() && rule.teams.contains(&team.id));
        let is_blind =
            |team: &&Team| self.ways.as_ref().is_some_and(|all| all.iter().all(|way| way.team.as_ref() != Some(team)));
        self.teams.iter().filter(|_| !self.is_project).filter(is_named).filter(is_blind)
    }

    /// Those in the rule that are secret or gone. They stay in it unless they are unticked.
    fn unseen_approvers(&self) -> impl Iterator<Item = &TeamId> {
        self.rule.iter().flat_map(|rule| &rule.teams).filter(|id| self.teams.iter().all(|team| team.id != **id))
    }
}

#[derive(Template)]
#[template(path = "access/workspace.html")]
struct WorkspacePage {
    frame: Frame,
    header: Header,
    panel: Panel,
}

#[derive(Template)]
#[template(path = "access/project.html")]
struct ProjectPage {
    frame: Frame,
    name: String,
    panel: Panel,
}

#[derive(Default, Deserialize)]
struct Editing {
    edit: Option<AccessId>,
}

async fn panel(
    at: &Entrance,
    teams: Vec<Team>,
    rule: Option<Rule>,
    query: (&Editing, &Paging),
    problem: Problem,
) -> Reply<Panel> {
    let (app, mut ways, mut holders, mut editing) = (at.app(), None, Vec::new(), None);
    let door = if rule.is_some() && matches!(at, Entrance::Project(_)) { at.door().ok() } else { Some(at.door()?) };
    if let Some(door) = &door {
        holders = explain::holders(app, door, ways.insert(explain::ways_in(app, door).await?)).await?;
        if let Some(id) = query.0.edit {
            editing = Some(access::read(app, door, id).await?);
        }
    }
    let (holders, may_give) = (query.1.of(50).of(holders), door.is_some_and(|door| door.may_change));
    let (path, is_project, pager) = (at.path(), matches!(at, Entrance::Project(_)), Pager::new(&holders, &[]));
    Ok(Panel { path, is_project, ways, holders: holders.items, pager, may_give, editing, teams, rule, problem })
}

async fn render(at: &Entrance, query: (&Editing, &Paging), problem: Problem) -> Reply {
    let (app, status) = (at.app(), problem.status());
    Ok(match at {
        Entrance::Workspace(here) => {
            let ((frame, header), teams) =
                (here.frame("access", "Access").await?, teams::all(app, &here.permit).await?);
            let panel = panel(at, teams, Some(header.rule().clone()), query, problem).await?;
            html(status, &WorkspacePage { frame, header, panel })
        }
        Entrance::Project(place) => {
            let (member, permit) = &**place;
            let (project, teams) = (projects::read(app, permit).await?, teams::all(app, permit).await?);
            let rule = permit.may::<SetProjectApprovals>().then_some(project.approvals.0);
            let (frame, panel) =
                (member.frame("projects", &project.name), panel(at, teams, rule, query, problem).await?);
            html(status, &ProjectPage { frame, name: project.name, panel })
        }
    })
}

#[routes]
#[get("/app/{organization}/workspaces/{workspace}/access")]
#[get("/app/{organization}/projects/{project}/access")]
async fn show(at: Entrance, editing: Query<Editing>, paging: Query<Paging>) -> Reply {
    render(&at, (&editing, &paging), Problem::default()).await
}
