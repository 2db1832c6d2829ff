use std::collections::BTreeMap;

use actix_web::HttpRequest;
use actix_web::web::{Data, Path};
use schemars::JsonSchema;
use serde::Deserialize;
use strum::VariantArray;
use terrace_model::id::TeamId;
use terrace_model::rights::Right;

use super::roster::{self, Who};
use super::{Changes, Visibility};
use crate::access::actions::{ChangeRoster, CreateTeam, ReadTeam, UpdateTeam};
use crate::access::{Bearer, InOrganization, Permit};
use crate::jsonapi::*;
use crate::{App, Result, members};

const INCLUDES: &[&str] = &["users", "organization_memberships"];

pub fn routes(api: &mut Routes) {
    let path = "/organizations/{organization}/teams";
    api.get(path, list, "Lists the teams that you can see").filtered(&["q", "filter[names]"]).including(INCLUDES);
    api.post(path, create, "Creates a team");
    api.get("/teams/{id}", read, "Reads a team").including(INCLUDES);
    api.patch("/teams/{id}", update, "Changes a team");
    api.delete("/teams/{id}", delete, "Deletes a team with its tokens");
    api.post("/teams/{id}/relationships/users", change_users, "Adds members. Each `id` is a username");
    api.delete("/teams/{id}/relationships/users", change_users, "Removes members. Each `id` is a username");
    api.post(
        "/teams/{id}/relationships/organization-memberships",
        change_memberships,
        "Adds members, or people who are invited",
    );
    api.delete("/teams/{id}/relationships/organization-memberships", change_memberships, "Removes members");
}

shape! {
    pub Team is "teams" from (team: &super::Team, users: usize, permissions: TeamPermissions) {
        name: String = team.name,
        visibility: Visibility = team.visibility,
        sso_team_id: Option<String> = Some(team.sso_group.clone()).filter(|group| !group.is_empty()),
        allow_member_token_management: bool = team.members_manage_tokens,
        organization_access: BTreeMap<String, bool> =
            Right::VARIANTS.iter().map(|right| (right.api_name(), team.rights.contains(right))).collect::<BTreeMap<_, _>>(),
        users_count: usize = users,
        permissions: TeamPermissions = permissions,
    }

    pub TeamPermissions from (may_staff: bool, may_destroy: bool) {
        can_update_membership: bool = may_staff,
        can_destroy: bool = may_destroy,
    }
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "kebab-case")]
struct TeamChanges {
    name: Option<String>,
    visibility: Option<Visibility>,
    /// The group at a sign-in provider whose members are in the team.
    #[serde(deserialize_with = "nullable")]
    sso_team_id: Option<String>,
    allow_member_token_management: Option<bool>,
    /// Rights over what Terrace lacks are ignored.
    organization_access: Option<BTreeMap<String, Option<bool>>>,
}

impl From<TeamChanges> for Changes {
    fn from(given: TeamChanges) -> Self {
        let rights = given.organization_access.unwrap_or_default();
        Self {
            name: given.name,
            visibility: given.visibility,
            sso_group: given.sso_team_id,
            members_manage_tokens: given.allow_member_token_management,
            rights: Right::VARIANTS
                .iter()
                .filter_map(|&right| Some((right, (*rights.get(&right.api_name())?)?)))
                .collect(),
        }
    }
}

pub async fn present_all<A: InOrganization>(
    app: &App,
    permit: &Permit<A>,
    teams: &[super::Team],
    includes: &Includes,
) -> Result<Presented<Team>> {
    let (members, of) =
        (members::in_teams(app, permit, teams.iter().map(|team| team.id)).await?, permit.organization());
    let mut included = Included::default();
    included.add(members.iter().filter(|one| includes.has("users") && one.name.is_some()).map(members::api::account));
    let memberships = members.iter().filter(|_| includes.has("organization_memberships"));
    included.add(memberships.map(|member| members::api::present(&of.name, member, None)));
    let present = |team: &super::Team| {
        let own = members.iter().filter(|one| one.teams.iter().any(|own| own.id == team.id)).map(|one| &one.membership);
        let (users, may_staff) = (own.clone().filter_map(|one| one.user_id), super::may_staff(permit, team));
        let may_destroy = may_staff && permit.powers_everywhere().may::<CreateTeam>() && team.id != of.owners_team_id;
        Resource::new(team.id, Team::of(team, users.clone().count(), TeamPermissions::of(may_staff, may_destroy)))
            .with("organization", "organizations", &of.name)
            .with_many("users", "users", users)
            .with_many("organization-memberships", "organization-memberships", own.map(|one| one.id))
            .addressable()
    };
    Ok(Presented { resources: teams.iter().map(present).collect(), included })
}

async fn list(
    app: Data<App>,
    Bearer(actor): Bearer,
    name: Path<String>,
    query: Query,
    page: Paging,
) -> Result<List<Team>> {
    let permit = actor.permit_organization(&app, &name).await?;
    let page = super::list(&app, &permit, &query.owned("q"), &query.list("filter[names]")?, page.0).await?;
    Ok(present_all(&app, &permit, &page.items, &query.includes(INCLUDES)?).await?.into_page(&page))
}

async fn create(
    app: Data<App>,
    Bearer(actor): Bearer,
    name: Path<String>,
    body: Body<TeamChanges>,
) -> Result<Created<Team>> {
    let permit = actor.permit_organization::<CreateTeam>(&app, &name).await?;
    let team = super::create(&app, permit.also()?, body.read(&app).await?.attributes.into()).await?;
    present_all(&app, &permit, &[team], &Includes::default()).await?.one().map(Created)
}

async fn read(app: Data<App>, Bearer(actor): Bearer, id: Path<TeamId>, query: Query) -> Result<Document<Team>> {
    let permit = actor.permit::<ReadTeam>(&app, *id).await?;
    present_all(&app, &permit, std::slice::from_ref(permit.team()), &query.includes(INCLUDES)?).await?.one()
}

async fn update(
    app: Data<App>,
    Bearer(actor): Bearer,
    id: Path<TeamId>,
    body: Body<TeamChanges>,
) -> Result<Document<Team>> {
    let permit = actor.permit::<UpdateTeam>(&app, *id).await?;
    let team = super::update(&app, permit.also()?, body.read(&app).await?.attributes.into()).await?;
    present_all(&app, &permit, &[team], &Includes::default()).await?.one()
}

async fn delete(app: Data<App>, Bearer(actor): Bearer, id: Path<TeamId>) -> Result<NoContent> {
    super::delete(&app, actor.permit(&app, *id).await?).await.map(|()| Empty)
}

async fn change(app: &App, permit: Permit<ChangeRoster>, request: &HttpRequest, people: Vec<Who>) -> Result<NoContent> {
    match request.method() == "DELETE" {
        true => roster::remove(app, permit, people).await.map(|()| Empty),
        false => roster::add(app, permit, people).await.map(|()| Empty),
    }
}

async fn change_users(
    app: Data<App>,
    Bearer(actor): Bearer,
    id: Path<TeamId>,
    request: HttpRequest,
    body: Body<Members>,
) -> Result<NoContent> {
    let (permit, users): (_, Vec<Member>) = (actor.permit(&app, *id).await?, body.members(&app).await?);
    change(&app, permit, &request, users.into_iter().map(|user| Who::Named(user.id.unwrap_or_default())).collect())
        .await
}

async fn change_memberships(
    app: Data<App>,
    Bearer(actor): Bearer,
    id: Path<TeamId>,
    request: HttpRequest,
    body: Body<Members>,
) -> Result<NoContent> {
    let permit = actor.permit(&app, *id).await?;
    change(&app, permit, &request, body.ids(&app).await?.into_iter().map(Who::Id).collect()).await
}
