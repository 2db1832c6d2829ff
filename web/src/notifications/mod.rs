//! The notifications of a workspace or a team, and each one's deliveries.

mod form;

use actix_web::web::{Path, ServiceConfig};
use actix_web::{HttpRequest, get, post};
use askama::Template;
use strum::VariantArray;
use terrace_model::id::{NotificationId, TeamId};
use terrace_model::notice::Destination;
use terrace_server::access::Permit;
use terrace_server::access::actions::{ReadNotification, SubscribeTeam, SubscribeWorkspace};
use terrace_server::notifications::deliveries::{self, Delivery};
use terrace_server::notifications::{self, Notification, Subscribe};
use terrace_server::{App, workspaces};

use self::form::{Editor, Fields};
use crate::failure::{Problem, Reply, html, redirect};
use crate::frame::{Frame, Header};
use crate::request::{Form, Here, Item, Member, NoFields, Pairs};
use crate::view::Badge;

pub fn routes(config: &mut ServiceConfig) {
    config.service((of_workspace, add_to_workspace, of_team, add_to_team, show, save, verify, delete));
}

#[derive(Template)]
#[template(path = "notifications/workspace.html")]
struct WorkspacePage {
    frame: Frame,
    header: Header,
    all: Vec<Notification>,
    editor: Editor,
}

#[derive(Template)]
#[template(path = "notifications/team.html")]
struct TeamPage {
    frame: Frame,
    team: String,
    all: Vec<Notification>,
    editor: Editor,
}

#[derive(Template)]
#[template(path = "notifications/notification.html")]
struct NotificationPage {
    frame: Frame,
    notification: Notification,
    /// The path of its list, and whose that is.
    owner: (String, String),
    deliveries: Vec<Delivery>,
    editor: Editor,
}

fn badge(delivery: &Delivery) -> Badge {
    let (tone, label) = match (&delivery.reply, delivery.next_try) {
        (Some(reply), _) if reply.is_success => ("success", "Sent"),
        (Some(_), Some(_)) => ("attention", "Will be retried"),
        (Some(_), None) => ("danger", "Failed"),
        (None, _) => ("waiting", "Queued"),
    };
    Badge { tone, label }
}

/// Gives the form back if it was refused.
async fn add<A: Subscribe>(
    app: &App,
    permit: Permit<A>,
    request: &HttpRequest,
    pairs: &Pairs,
) -> Reply<Option<(Fields, Problem)>> {
    let form = Fields::of(pairs)?;
    match notifications::create(app, permit, form.destination, form.changes(), &app.base_url(request)).await {
        Ok(_) => Ok(None),
        Err(error) => Ok(Some((form, Problem::of(error)?))),
    }
}

async fn render_workspace(here: &Here, refused: Option<(Fields, Problem)>) -> Reply {
    let (app, permit) = (here.app(), here.permit.also::<SubscribeWorkspace>()?);
    let (frame, header) = here.frame("notifications", "Notifications").await?;
    let editor = Editor::new(app, &permit, false, None, refused).await?;
    Ok(html(
        editor.problem.status(),
        &WorkspacePage { frame, header, all: notifications::list(app, &permit).await?, editor },
    ))
}

#[get("/app/{organization}/workspaces/{workspace}/notifications")]
async fn of_workspace(here: Here) -> Reply {
    render_workspace(&here, None).await
}

#[post("/app/{organization}/workspaces/{workspace}/notifications")]
async fn add_to_workspace(here: Here, request: HttpRequest, Form(pairs): Form<Pairs>) -> Reply {
    match add(here.app(), here.permit.also::<SubscribeWorkspace>()?, &request, &pairs).await? {
        None => Ok(redirect(request.path())),
        refused => render_workspace(&here, refused).await,
    }
}

async fn render_team(member: &Member, id: TeamId, refused: Option<(Fields, Problem)>) -> Reply {
    let (app, permit) = (member.app(), member.child::<SubscribeTeam>(id).await?);
    let (frame, team) = (member.frame("teams", "Notifications"), permit.team().name.clone());
    let editor = Editor::new(app, &permit, true, None, refused).await?;
    Ok(html(editor.problem.status(), &TeamPage { frame, team, all: notifications::list(app, &permit).await?, editor }))
}

#[get("/app/{organization}/teams/{id}/notifications")]
async fn of_team(member: Member, item: Path<Item<TeamId>>) -> Reply {
    render_team(&member, item.id, None).await
}

#[post("/app/{organization}/teams/{id}/notifications")]
async fn add_to_team(
    member: Member,
    request: HttpRequest,
    item: Path<Item<TeamId>>,
    Form(pairs): Form<Pairs>,
) -> Reply {
    match add(member.app(), member.child::<SubscribeTeam>(item.id).await?, &request, &pairs).await? {
        None => Ok(redirect(request.path())),
        refused => render_team(&member, item.id, refused).await,
    }
}

async fn owner(member: &Member, notification: &Notification) -> Reply<(String, String)> {
    let (place, name) = match notification.team_id {
        Some(id) => (format!("teams/{id}"), member.child::<SubscribeTeam>(id).await?.team().name.clone()),
        None => {
            let found = workspaces::by_ids(member.app(), &member.permit, notification.workspace_id).await?.pop();
            let name = found.ok_or(terrace_server::Error::NotFound)?.name;
            (format!("workspaces/{name}"), name)
        }
    };
    Ok((member.path(format_args!("/{place}/notifications")), name))
}

async fn render(
    member: &Member,
    id: NotificationId,
    refused: Option<(Fields, Problem)>,
    problem: Option<Problem>,
) -> Reply {
    let (app, permit) = (member.app(), member.child::<ReadNotification>(id).await?);
    let notification = notifications::read(app, &permit).await?;
    let mut editor = Editor::new(app, &permit, notification.team_id.is_some(), Some(&notification), refused).await?;
    editor.problem = problem.unwrap_or(editor.problem);
    let (frame, owner) = (member.frame("", &notification.name), owner(member, &notification).await?);
    let deliveries = deliveries::list(app, &permit).await?;
    Ok(html(editor.problem.status(), &NotificationPage { frame, notification, owner, deliveries, editor }))
}

#[get("/app/{organization}/notifications/{id}")]
async fn show(member: Member, item: Path<Item<NotificationId>>) -> Reply {
    render(&member, item.id, None, None).await
}

#[post("/app/{organization}/notifications/{id}")]
async fn save(
    member: Member,
    request: HttpRequest,
    item: Path<Item<NotificationId>>,
    Form(pairs): Form<Pairs>,
) -> Reply {
    let (app, form) = (member.app(), Fields::of(&pairs)?);
    match notifications::update(app, member.child(item.id).await?, form.changes(), &app.base_url(&request)).await {
        Ok(_) => Ok(redirect(format!("{}#saved", request.path()))),
        Err(error) => render(&member, item.id, Some((form, Problem::of(error)?)), None).await,
    }
}

#[post("/app/{organization}/notifications/{id}/verify")]
async fn verify(member: Member, item: Path<Item<NotificationId>>, _: Form<NoFields>) -> Reply {
    match notifications::verify(member.app(), member.child(item.id).await?).await {
        Ok(_) => Ok(redirect(member.path(format_args!("/notifications/{}", item.id)))),
        Err(error) => render(&member, item.id, None, Some(Problem::of(error)?)).await,
    }
}

#[post("/app/{organization}/notifications/{id}/delete")]
async fn delete(member: Member, item: Path<Item<NotificationId>>, _: Form<NoFields>) -> Reply {
    let deleted = notifications::delete(member.app(), member.child(item.id).await?).await?;
    Ok(redirect(owner(&member, &deleted).await?.0))
}
