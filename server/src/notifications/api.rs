use actix_web::HttpRequest;
use actix_web::web::{Data, Path};
use chrono::{DateTime, Utc};
use schemars::JsonSchema;
use serde::Deserialize;
use terrace_model::id::{Id, NotificationId};
use terrace_model::notice::{Destination, Trigger};
use terrace_model::secret::Secret;

use super::deliveries::{self, Delivery};
use super::{Changes, Notification, Subscribe};
use crate::access::Bearer;
use crate::access::actions::{SubscribeTeam, SubscribeWorkspace};
use crate::jsonapi::*;
use crate::platform::receiver::Reply;
use crate::{App, Error, Result};

const MOST_RESPONSES: u64 = 10;

pub fn routes(api: &mut Routes) {
    let (of_workspace, of_team) =
        ("/workspaces/{id}/notification-configurations", "/teams/{id}/notification-configurations");
    api.get(of_workspace, list::<SubscribeWorkspace>, "Lists a workspace's notifications");
    api.post(of_workspace, create::<SubscribeWorkspace>, "Creates a notification. One that is on must accept a test")
        .relating(&["users"]);
    api.get(of_team, list::<SubscribeTeam>, "Lists a team's notifications");
    api.post(of_team, create::<SubscribeTeam>, "Creates a notification of the plans that need a team's approval")
        .relating(&["users"]);
    api.get("/notification-configurations/{id}", read, "Reads a notification, with its latest deliveries");
    api.patch("/notification-configurations/{id}", update, "Changes a notification").relating(&["users"]);
    api.delete("/notification-configurations/{id}", delete, "Deletes a notification");
    api.post("/notification-configurations/{id}/actions/verify", verify, "Sends a test message");
}

shape! {
    NotificationConfiguration is "notification-configurations" from (one: &Notification, url: String, sent: Vec<DeliveryResponse>) {
        name: String = one.name,
        destination_type: Destination = one.destination,
        enabled: bool = one.is_enabled,
        triggers: Vec<Trigger> = one.triggers.0,
        url: String = url,
        email_addresses: Vec<String> = one.addresses.0,
        /// Newest first.
        delivery_responses: Vec<DeliveryResponse> = sent,
        created_at: DateTime<Utc> = one.created_at,
        updated_at: DateTime<Utc> = one.updated_at,
    }

    DeliveryResponse from (delivery: &Delivery, reply: &Reply) {
        title: String = delivery.title,
        code: String = reply.code.map(|code| code.to_string()).unwrap_or_default(),
        /// The start of the answer, or why there was none.
        body: String = reply.body,
        /// `true` or `false`.
        successful: String = reply.is_success.to_string(),
        sent_at: DateTime<Utc> = reply.at,
        attempts: i32 = delivery.attempts,
        next_try_at: Option<DateTime<Utc>> = delivery.next_try,
    }
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "kebab-case")]
struct NotificationChanges {
    name: Option<String>,
    /// It is set once.
    destination_type: Option<Destination>,
    enabled: Option<bool>,
    triggers: Option<Vec<Trigger>>,
    url: Option<String>,
    /// Signs each message, and is never shown. Empty removes it.
    token: Option<Secret>,
    email_addresses: Option<Vec<String>>,
}

async fn changes(app: &App, body: Body<NotificationChanges>) -> Result<(Option<Destination>, Changes)> {
    let input = body.read(app).await?;
    // As in HCP Terraform, a request that names no users leaves none.
    let members = Some(input.related_ids("users")?.unwrap_or_default());
    let NotificationChanges {
        name,
        destination_type,
        enabled: is_enabled,
        triggers,
        url,
        token,
        email_addresses: addresses,
    } = input.attributes;
    Ok((destination_type, Changes { name, is_enabled, triggers, url, token, members, addresses }))
}

async fn present(app: &App, one: &Notification) -> Result<Resource<NotificationConfiguration>> {
    let sent = deliveries::latest(app, one.id, MOST_RESPONSES).await?;
    let sent =
        sent.iter().filter_map(|delivery| Some(DeliveryResponse::of(delivery, delivery.reply.as_ref()?))).collect();
    let resource = Resource::new(one.id, NotificationConfiguration::of(one, one.receiver(app)?.url, sent));
    let resource = resource.with_many("users", "users", one.members.iter()).addressable();
    Ok(match one.team_id {
        Some(team) => resource.with("subscribable", "teams", team),
        None => resource.maybe_with("subscribable", "workspaces", one.workspace_id),
    })
}

async fn list<A: Subscribe>(
    app: Data<App>,
    Bearer(actor): Bearer,
    id: Path<Id<A::Target>>,
    query: Query,
    page: Paging,
) -> Result<List<NotificationConfiguration>> {
    let mut all = Vec::new();
    for one in super::list(&app, &actor.permit::<A>(&app, *id).await?).await? {
        all.push(present(&app, &one).await?);
    }
    let is_paged = query.text("page[number]").or(query.text("page[size]")).is_some();
    Ok(if is_paged { List::page(page.0.of(all)) } else { List::all(all).unpaged() })
}

async fn create<A: Subscribe>(
    app: Data<App>,
    Bearer(actor): Bearer,
    id: Path<Id<A::Target>>,
    request: HttpRequest,
    body: Body<NotificationChanges>,
) -> Result<Created<NotificationConfiguration>> {
    let (permit, (destination, changes)) = (actor.permit::<A>(&app, *id).await?, changes(&app, body).await?);
    let destination =
        destination.ok_or_else(|| Error::invalid("destination-type", "The destination-type is required."))?;
    let new = super::create(&app, permit, destination, changes, &app.base_url(&request)).await?;
    Ok(present(&app, &new).await?.created())
}

async fn read(
    app: Data<App>,
    Bearer(actor): Bearer,
    id: Path<NotificationId>,
) -> Result<Document<NotificationConfiguration>> {
    Ok(present(&app, &super::read(&app, &actor.permit(&app, *id).await?).await?).await?.document())
}

async fn update(
    app: Data<App>,
    Bearer(actor): Bearer,
    id: Path<NotificationId>,
    request: HttpRequest,
    body: Body<NotificationChanges>,
) -> Result<Document<NotificationConfiguration>> {
    let (permit, (_, changes)) = (actor.permit(&app, *id).await?, changes(&app, body).await?);
    Ok(present(&app, &super::update(&app, permit, changes, &app.base_url(&request)).await?).await?.document())
}

async fn delete(app: Data<App>, Bearer(actor): Bearer, id: Path<NotificationId>) -> Result<NoContent> {
    super::delete(&app, actor.permit(&app, *id).await?).await.map(|_| Empty)
}

async fn verify(
    app: Data<App>,
    Bearer(actor): Bearer,
    id: Path<NotificationId>,
) -> Result<Document<NotificationConfiguration>> {
    Ok(present(&app, &super::verify(&app, actor.permit(&app, *id).await?).await?).await?.document())
}
