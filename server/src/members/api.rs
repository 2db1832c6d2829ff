use actix_web::HttpRequest;
use actix_web::web::{Data, Path};
use chrono::{DateTime, Utc};
use schemars::JsonSchema;
use serde::Deserialize;
use terrace_model::id::{MembershipId, UserId};
use terrace_model::secret::Secret;

use super::{Filter, invitations};
use crate::access::actions::{Invite, ReadMembership};
use crate::access::{Bearer, InOrganization, Permit};
use crate::jsonapi::*;
use crate::{App, Error, Result, teams};

const INCLUDES: &[&str] = &["user", "teams"];

pub fn routes(api: &mut Routes) {
    let path = "/organizations/{organization}/organization-memberships";
    api.get(path, list, "Lists members and invitations")
        .filtered(&["q", "filter[email]", "filter[status]"])
        .including(INCLUDES);
    api.post(path, invite, "Invites someone, and gives the `invitation-url`").relating(&["teams"]);
    api.get("/organization-memberships/{id}", read, "Reads a membership").including(INCLUDES);
    api.post("/organization-memberships/{id}/actions/resend", resend, "Gives an invitation a new link");
    api.delete("/organization-memberships/{id}", remove, "Removes a member, or withdraws an invitation");
}

shape! {
    pub OrganizationMembership is "organization-memberships" from (row: &super::Membership, link: Option<String>) {
        status: String = if row.user_id.is_some() { "active" } else { "invited" },
        email: String = row.email,
        expired_at: Option<DateTime<Utc>> = row.expires_at,
        /// Only in the answer that makes it.
        invitation_url: Option<String> = link,
    }

    pub MemberAccount is "users" from (member: &super::Member) {
        /// Null while it is an invitation.
        username: Option<String> = member.name,
        email: String = member.membership.email,
        is_service_account: bool = false,
    }
}

/// Clients expect even an invitation to have a user. Whether the address has an account is not theirs to know.
fn user_id(member: &super::Member) -> UserId {
    member.membership.user_id.unwrap_or_else(|| member.membership.invited_user_id())
}

pub fn account(member: &super::Member) -> Resource<MemberAccount> {
    Resource::new(user_id(member), MemberAccount::of(member))
}

pub fn present(organization: &str, member: &super::Member, link: Option<String>) -> Resource<OrganizationMembership> {
    Resource::new(member.membership.id, OrganizationMembership::of(&member.membership, link))
        .with("organization", "organizations", organization)
        .with("user", "users", user_id(member))
        .with_many("teams", "teams", member.teams.iter().map(|team| team.id))
}

async fn present_all<A: InOrganization>(
    app: &App,
    permit: &Permit<A>,
    members: &[super::Member],
    query: &Query,
) -> Result<Presented<OrganizationMembership>> {
    let (includes, mut included) = (query.includes(INCLUDES)?, Included::default());
    included.add(members.iter().filter(|_| includes.has("user")).map(account));
    if includes.has("teams") {
        let teams: Vec<_> = members.iter().flat_map(|member| member.teams.clone()).collect();
        included.add_all(teams::api::present_all(app, permit, &teams, &Includes::default()).await?);
    }
    let resources = members.iter().map(|member| present(&permit.organization().name, member, None)).collect();
    Ok(Presented { resources, included })
}

async fn list(
    app: Data<App>,
    Bearer(actor): Bearer,
    name: Path<String>,
    query: Query,
    page: Paging,
) -> Result<List<OrganizationMembership>> {
    let permit = actor.permit_organization(&app, &name).await?;
    let is_invited = match query.text("filter[status]") {
        status @ (None | Some("invited" | "active")) => status.map(|status| status == "invited"),
        Some(_) => return Err(Error::Malformed("`filter[status]` must be `invited` or `active`.".to_owned())),
    };
    let filter = Filter { search: query.owned("q"), emails: query.list("filter[email]")?, is_invited };
    let page = super::list(&app, &permit, &filter, page.0).await?;
    Ok(present_all(&app, &permit, &page.items, &query).await?.into_page(&page))
}

#[derive(Deserialize, JsonSchema)]
struct NewMembership {
    email: Option<String>,
}

fn with_link(
    app: &App,
    request: &HttpRequest,
    of: &str,
    member: &super::Member,
    path: &Secret,
) -> Document<OrganizationMembership> {
    let mut included = Included::default();
    included.add([account(member)]);
    Document(present(of, member, Some(app.base_url(request) + path.expose())), included)
}

async fn invite(
    app: Data<App>,
    Bearer(actor): Bearer,
    name: Path<String>,
    request: HttpRequest,
    body: Body<NewMembership>,
) -> Result<Created<OrganizationMembership>> {
    let (permit, input) = (actor.permit_organization::<Invite>(&app, &name).await?, body.read(&app).await?);
    let (teams, email) = (input.related_ids("teams")?.unwrap_or_default(), input.attributes.email.unwrap_or_default());
    let (member, path) = invitations::invite(&app, permit.also()?, &email, &teams).await?;
    Ok(Created(with_link(&app, &request, &permit.organization().name, &member, &path)))
}

async fn read(
    app: Data<App>,
    Bearer(actor): Bearer,
    id: Path<MembershipId>,
    query: Query,
) -> Result<Document<OrganizationMembership>> {
    let permit = actor.permit(&app, *id).await?;
    present_all(&app, &permit, &[super::read(&app, &permit).await?], &query).await?.one()
}

async fn resend(
    app: Data<App>,
    Bearer(actor): Bearer,
    id: Path<MembershipId>,
    request: HttpRequest,
) -> Result<Document<OrganizationMembership>> {
    let permit = actor.permit::<ReadMembership>(&app, *id).await?;
    let path = invitations::renew(&app, permit.also()?).await?;
    Ok(with_link(&app, &request, &permit.organization().name, &super::read(&app, &permit).await?, &path))
}

async fn remove(app: Data<App>, Bearer(actor): Bearer, id: Path<MembershipId>) -> Result<NoContent> {
    super::remove(&app, actor.permit(&app, *id).await?).await.map(|()| Empty)
}
