//! Teams: their members, rights and tokens.

use std::collections::BTreeSet;

use actix_web::web::{Path, Query, ServiceConfig};
use actix_web::{get, post};
use askama::Template;
use serde::Deserialize;
use strum::VariantArray;
use terrace_model::id::{MembershipId, TeamId, TokenId};
use terrace_model::rights::Right;
use terrace_model::secret::Secret;
use terrace_server::access::actions::{ChangeRoster, ChangeTeamRights, CreateTeam, ReadTeam, UpdateTeam};
use terrace_server::accounts::token::{self, Token};
use terrace_server::members;
use terrace_server::teams::access::explain::{self, Way};
use terrace_server::teams::roster::{self, Who};
use terrace_server::teams::{self, Changes, Team, Visibility, tokens};

use crate::access::words;
use crate::accounts::tokens::expiry_after;
use crate::failure::{Problem, Reply, html, redirect};
use crate::frame::Frame;
use crate::request::{Form, Item, Member, NoFields, Pairs};
use crate::view::{Pager, Paging, Search};

pub fn routes(config: &mut ServiceConfig) {
    config.service((list, create, show, save, change_roster, create_token, revoke_token, delete));
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Fields {
    name: String,
    secret: bool,
    group: String,
    member_tokens: bool,
    #[serde(skip)]
    rights: BTreeSet<Right>,
}

#[derive(Template)]
#[template(path = "teams/list.html")]
struct ListPage {
    frame: Frame,
    search: String,
    teams: Vec<Team>,
    pager: Pager,
    may_create: bool,
    form: Fields,
    problem: Problem,
}

async fn render_list(member: &Member, search: String, paging: &Paging, form: Fields, problem: Problem) -> Reply {
    let page = teams::list(member.app(), &member.permit.also()?, &search, &[], paging.of(50)).await?;
    let (frame, pager, may_create) =
        (member.frame("teams", "Teams"), Pager::new(&page, &[("q", &search)]), member.permit.may::<CreateTeam>());
    Ok(html(problem.status(), &ListPage { frame, search, teams: page.items, pager, may_create, form, problem }))
}

#[get("/app/{organization}/teams")]
async fn list(member: Member, Query(search): Query<Search>, paging: Query<Paging>) -> Reply {
    render_list(&member, search.q, &paging, Fields::default(), Problem::default()).await
}

#[post("/app/{organization}/teams")]
async fn create(member: Member, Form(form): Form<Fields>) -> Reply {
    let changes =
        Changes { name: Some(form.name.clone()), visibility: Some(Visibility::Organization), ..Changes::default() };
    match teams::create(member.app(), member.permit.also()?, changes).await {
        Ok(team) => Ok(redirect(member.path(format_args!("/teams/{}", team.id)))),
        Err(error) => render_list(&member, String::new(), &Paging::default(), form, Problem::of(error)?).await,
    }
}

#[derive(Template)]
#[template(path = "teams/team.html")]
struct TeamPage {
    frame: Frame,
    team: Team,
    path: String,
    is_owners: bool,
    members: Vec<members::Member>,
    ways: Vec<Way>,
    pager: Pager,
    /// `None` for someone who may not manage them.
    tokens: Option<Vec<Token>>,
    created: Option<Secret>,
    may_staff: bool,
    may_update: bool,
    may_change_rights: bool,
    form: Fields,
    problem: Problem,
}

impl TeamPage {
    async fn of(member: &Member, id: TeamId, paging: &Paging) -> Reply<Self> {
        let (app, permit) = (member.app(), member.child::<ReadTeam>(id).await?);
        let (team, ways) = (permit.team().clone(), explain::of_team(app, &permit, paging.of(25)).await?);
        let is_owners = id == permit.organization().owners_team_id;
        Ok(Self {
            frame: member.frame("teams", &team.name),
            path: member.path(format_args!("/teams/{id}")),
            is_owners,
            members: members::of_team(app, &permit).await?,
            pager: Pager::new(&ways, &[]),
            ways: ways.items,
            tokens: match permit.also() {
                Ok(permit) => Some(tokens::list(app, &permit).await?),
                Err(_) => None,
            },
            created: None,
            may_staff: permit.may::<ChangeRoster>(),
            may_update: permit.may::<UpdateTeam>(),
            may_change_rights: permit.may::<ChangeTeamRights>() && !is_owners,
            form: Fields {
                name: team.name.clone(),
                secret: team.visibility == Visibility::Secret,
                group: team.sso_group.clone(),
                member_tokens: team.members_manage_tokens,
                rights: team.rights.0.clone(),
            },
            team,
            problem: Problem::default(),
        })
    }

    async fn after(member: &Member, id: TeamId, typed: Option<Fields>, outcome: terrace_server::Result<()>) -> Reply {
        let Err(error) = outcome else {
            // Leaving a secret team hides it.
            let is_seen = member.child::<ReadTeam>(id).await.is_ok();
            let notice = if typed.is_some() { "#saved" } else { "" };
            return Ok(redirect(member.path(if is_seen {
                format!("/teams/{id}{notice}")
            } else {
                "/teams".to_owned()
            })));
        };
        let (problem, page) = (Problem::of(error)?, Self::of(member, id, &Paging::default()).await?);
        Ok(html(problem.status(), &Self { problem, form: typed.unwrap_or(page.form), ..page }))
    }
}

#[get("/app/{organization}/teams/{id}")]
async fn show(member: Member, item: Path<Item<TeamId>>, paging: Query<Paging>) -> Reply {
    crate::failure::page(&TeamPage::of(&member, item.id, &paging).await?)
}

#[post("/app/{organization}/teams/{id}")]
async fn save(member: Member, item: Path<Item<TeamId>>, Form(pairs): Form<Pairs>) -> Reply {
    let permit = member.child::<UpdateTeam>(item.id).await?;
    let form = Fields { rights: pairs.all("right").filter_map(|name| name.parse().ok()).collect(), ..pairs.fields()? };
    let has_rights = permit.may::<ChangeTeamRights>() && item.id != permit.organization().owners_team_id;
    let changes = Changes {
        name: Some(form.name.clone()),
        visibility: Some(if form.secret { Visibility::Secret } else { Visibility::Organization }),
        rights: Right::VARIANTS
            .iter()
            .filter(|_| has_rights)
            .map(|right| (*right, form.rights.contains(right)))
            .collect(),
        sso_group: Some(form.group.clone()),
        members_manage_tokens: Some(form.member_tokens),
    };
    TeamPage::after(&member, item.id, Some(form), teams::update(member.app(), permit, changes).await.map(drop)).await
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct RosterFields {
    member: String,
    remove: Option<MembershipId>,
}

#[post("/app/{organization}/teams/{id}/members")]
async fn change_roster(member: Member, item: Path<Item<TeamId>>, Form(form): Form<RosterFields>) -> Reply {
    let (app, permit) = (member.app(), member.child(item.id).await?);
    let changed = match form.remove {
        Some(id) => roster::remove(app, permit, vec![Who::Id(id)]).await,
        None => roster::add(app, permit, vec![Who::Named(form.member)]).await,
    };
    TeamPage::after(&member, item.id, None, changed).await
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct TokenFields {
    description: String,
    days: Option<u16>,
}

#[post("/app/{organization}/teams/{id}/tokens")]
async fn create_token(member: Member, item: Path<Item<TeamId>>, Form(form): Form<TokenFields>) -> Reply {
    match tokens::create(member.app(), member.child(item.id).await?, Some(&form.description), expiry_after(form.days))
        .await
    {
        Ok((_, secret)) => crate::failure::page(&TeamPage {
            created: Some(secret),
            ..TeamPage::of(&member, item.id, &Paging::default()).await?
        }),
        Err(error) => TeamPage::after(&member, item.id, None, Err(error)).await,
    }
}

#[post("/app/{organization}/teams/{id}/tokens/{token}/revoke")]
async fn revoke_token(member: Member, at: Path<(String, TeamId, TokenId)>, _: Form<NoFields>) -> Reply {
    let permit = member.visitor.actor().permit(member.app(), at.2).await?;
    TeamPage::after(&member, at.1, None, token::revoke(member.app(), permit).await).await
}

#[post("/app/{organization}/teams/{id}/delete")]
async fn delete(member: Member, item: Path<Item<TeamId>>, _: Form<NoFields>) -> Reply {
    TeamPage::after(&member, item.id, None, teams::delete(member.app(), member.child(item.id).await?).await).await
}
