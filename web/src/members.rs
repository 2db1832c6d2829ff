//! An organization's members and invitations, and what each member can reach.

use actix_web::web::{Path, Query, ServiceConfig};
use actix_web::{HttpRequest, get, post};
use askama::Template;
use serde::Deserialize;
use terrace_model::id::{MembershipId, TeamId};
use terrace_model::secret::Secret;
use terrace_server::access::actions::{Invite, ReadReach, RemoveMember};
use terrace_server::members::{self, Filter, invitations};
use terrace_server::teams::access::explain::{self, Way};
use terrace_server::teams::{self, Team};

use crate::access::words;
use crate::failure::{Problem, Reply, html, redirect};
use crate::frame::Frame;
use crate::request::{Form, Item, Member, NoFields, Pairs};
use crate::view::{Pager, Paging, Search};

pub fn routes(config: &mut ServiceConfig) {
    config.service((list, invite, show, resend, remove));
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Fields {
    email: String,
    #[serde(skip)]
    teams: Vec<TeamId>,
}

#[derive(Template)]
#[template(path = "members/list.html")]
struct ListPage {
    frame: Frame,
    search: String,
    members: Vec<members::Member>,
    own: terrace_model::id::UserId,
    pager: Pager,
    may_invite: bool,
    /// Those that the person may add people to.
    teams: Vec<Team>,
    link: Option<String>,
    sends_mail: bool,
    form: Fields,
    problem: Problem,
}

impl ListPage {
    async fn of(member: &Member, search: Search, paging: &Paging) -> Reply<Self> {
        let (app, filter) = (member.app(), Filter { search: search.q, ..Filter::default() });
        let (page, mut teams) = (
            members::list(app, &member.permit.also()?, &filter, paging.of(50)).await?,
            teams::all(app, &member.permit).await?,
        );
        teams.retain(|team| teams::may_staff(&member.permit, team));
        Ok(Self {
            frame: member.frame("members", "Members"),
            pager: Pager::new(&page, &[("q", &filter.search)]),
            search: filter.search,
            members: page.items,
            own: member.visitor.person.id,
            may_invite: member.permit.may::<Invite>(),
            teams,
            link: None,
            sends_mail: app.sends_mail(),
            form: Fields::default(),
            problem: Problem::default(),
        })
    }

    async fn after(
        member: &Member,
        request: &HttpRequest,
        form: Fields,
        sent: terrace_server::Result<Secret>,
    ) -> Reply {
        let page = Self::of(member, Search::default(), &Paging::default()).await?;
        let page = match sent {
            Ok(path) => Self { link: Some(member.app().base_url(request) + path.expose()), ..page },
            Err(error) => Self { form, problem: Problem::of(error)?, ..page },
        };
        Ok(html(page.problem.status(), &page))
    }
}

#[get("/app/{organization}/members")]
async fn list(member: Member, Query(search): Query<Search>, paging: Query<Paging>) -> Reply {
    crate::failure::page(&ListPage::of(&member, search, &paging).await?)
}

#[post("/app/{organization}/members")]
async fn invite(member: Member, request: HttpRequest, Form(pairs): Form<Pairs>) -> Reply {
    let form = Fields { teams: pairs.choices("team"), ..pairs.fields()? };
    let sent = invitations::invite(member.app(), member.permit.also()?, &form.email, &form.teams).await;
    ListPage::after(&member, &request, form, sent.map(|(_, path)| path)).await
}

#[post("/app/{organization}/members/{id}/resend")]
async fn resend(member: Member, item: Path<Item<MembershipId>>, request: HttpRequest, _: Form<NoFields>) -> Reply {
    let sent = invitations::renew(member.app(), member.child(item.id).await?).await;
    ListPage::after(&member, &request, Fields::default(), sent).await
}

#[derive(Template)]
#[template(path = "members/member.html")]
struct MemberPage {
    frame: Frame,
    member: members::Member,
    is_own: bool,
    ways: Vec<Way>,
    pager: Pager,
    problem: Problem,
}

async fn render(viewer: &Member, id: MembershipId, paging: &Paging, problem: Problem) -> Reply {
    let (app, permit) = (viewer.app(), viewer.child::<ReadReach>(id).await?);
    let (member, ways) =
        (members::read(app, &permit.also()?).await?, explain::of_member(app, &permit, paging.of(50)).await?);
    let (frame, is_own) =
        (viewer.frame("members", member.title()), member.membership.user_id == Some(viewer.visitor.person.id));
    Ok(html(
        problem.status(),
        &MemberPage { frame, member, is_own, pager: Pager::new(&ways, &[]), ways: ways.items, problem },
    ))
}

#[get("/app/{organization}/members/{id}")]
async fn show(member: Member, item: Path<Item<MembershipId>>, paging: Query<Paging>) -> Reply {
    render(&member, item.id, &paging, Problem::default()).await
}

#[post("/app/{organization}/members/{id}/remove")]
async fn remove(member: Member, item: Path<Item<MembershipId>>, _: Form<NoFields>) -> Reply {
    match members::remove(member.app(), member.child::<RemoveMember>(item.id).await?).await {
        Ok(()) if member.permit.still_holds(member.app()).await => Ok(redirect(member.path("/members"))),
        Ok(()) => Ok(redirect("/app")),
        Err(error) => render(&member, item.id, &Paging::default(), Problem::of(error)?).await,
    }
}
