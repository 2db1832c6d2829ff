use actix_web::routes;
use serde::Deserialize;
use terrace_model::approval;
use terrace_model::id::{AccessId, TeamId};
use terrace_model::rights::Rights;
use terrace_server::teams::access;
use terrace_server::{Error, projects, workspaces};

use super::{Editing, Entrance};
use crate::failure::{Problem, Reply, redirect};
use crate::request::{Form, Pairs};
use crate::view::Paging;

async fn answer(at: &Entrance, outcome: terrace_server::Result<()>) -> Reply {
    match outcome {
        Ok(()) => Ok(redirect(at.path() + "#saved")),
        Err(error) => super::render(at, (&Editing::default(), &Paging::default()), Problem::of(error)?).await,
    }
}

#[derive(Deserialize)]
struct Subject {
    team: Option<TeamId>,
    edit: Option<AccessId>,
    remove: Option<AccessId>,
}

#[routes]
#[post("/app/{organization}/workspaces/{workspace}/access")]
#[post("/app/{organization}/projects/{project}/access")]
pub async fn give(at: Entrance, Form(pairs): Form<Pairs>) -> Reply {
    let (app, door, changes) = (at.app(), at.door()?, pairs.fields::<Rights>()?.into());
    let changed = match pairs.fields()? {
        Subject { remove: Some(id), .. } => access::remove(app, &door, id).await,
        Subject { edit: Some(id), .. } => access::update(app, &door, id, &changes).await.map(drop),
        Subject { team: Some(team), .. } => access::add(app, &door, team, &changes).await.map(drop),
        _ => Err(Error::Conflict("Choose a team.".to_owned())),
    };
    answer(&at, changed).await
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct RuleFields {
    inherit: bool,
    required: u32,
    on_destroy: u32,
    allow_self: bool,
}

#[routes]
#[post("/app/{organization}/workspaces/{workspace}/approvals")]
#[post("/app/{organization}/projects/{project}/approvals")]
pub async fn set_rule(at: Entrance, Form(pairs): Form<Pairs>) -> Reply {
    let form: RuleFields = pairs.fields()?;
    let rule = approval::Changes {
        required: Some(form.required),
        on_destroy: Some(form.on_destroy),
        teams: Some(pairs.choices("approver")),
        allow_self: Some(form.allow_self),
    };
    let saved = match &at {
        Entrance::Workspace(here) => {
            let changes =
                workspaces::Changes { approvals: Some((!form.inherit).then_some(rule)), ..Default::default() };
            workspaces::update(at.app(), here.permit.also()?, changes).await.map(drop)
        }
        Entrance::Project(place) => projects::set_approvals(at.app(), place.1.also()?, rule).await.map(drop),
    };
    answer(&at, saved).await
}
