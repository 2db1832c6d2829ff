//! Notifications: where a workspace's news goes, and where a team hears that its approval is needed.

pub(crate) mod api;
pub mod deliveries;
pub(crate) mod entity;
pub(crate) mod events;
pub mod recipients;

pub use entity::Model as Notification;
use sea_orm::{ColumnTrait, EntityTrait, PaginatorTrait, QueryFilter, QueryOrder, Select};
use serde_json::{Value, json};
use terrace_model::id::{NotificationId, TeamId, UserId, WorkspaceId};
use terrace_model::names;
use terrace_model::notice::{Destination, Trigger};
use terrace_model::secret::Secret;

use self::entity::{Column, Entity};
use crate::access::actions::*;
use crate::access::{InOrganization, Permit};
use crate::platform::Json;
use crate::platform::db::{Require, Tx, is, now};
use crate::platform::receiver::{Receiver, Reply};
use crate::workspaces::{self, Workspace};
use crate::{App, Error, Result, audit};

/// Of one workspace or team.
const MOST: u64 = 20;
const MOST_ADDRESSES: usize = 50;

pub type Owner = (Option<WorkspaceId>, Option<TeamId>);

/// The right to manage the notifications of a workspace or of a team.
pub trait Subscribe: InOrganization + Sized {
    fn owner(permit: &Permit<Self>) -> Owner;
}

impl Subscribe for SubscribeWorkspace {
    fn owner(permit: &Permit<Self>) -> Owner {
        (Some(permit.target()), None)
    }
}

impl Subscribe for SubscribeTeam {
    fn owner(permit: &Permit<Self>) -> Owner {
        (None, Some(permit.target()))
    }
}

/// `None` keeps a field as it is.
#[derive(Default)]
pub struct Changes {
    pub name: Option<String>,
    pub is_enabled: Option<bool>,
    pub triggers: Option<Vec<Trigger>>,
    pub url: Option<String>,
    pub token: Option<Secret>,
    pub members: Option<Vec<UserId>>,
    pub addresses: Option<Vec<String>>,
}

impl Changes {
    fn applied_to(&self, app: &App, old: Notification, base_url: &str) -> Result<Notification> {
        let receiver = match old.destination {
            Destination::Email => Receiver::default(),
            _ => old.receiver(app)?.changed(self.url.as_deref(), "token", self.token.as_ref())?,
        };
        let addresses = self.addresses.as_ref().unwrap_or(&old.addresses);
        if addresses.len() > MOST_ADDRESSES {
            return Err(Error::invalid(
                "email-addresses",
                format!("There may be at most {MOST_ADDRESSES} email-addresses."),
            ));
        }
        let address = |text: &String| {
            names::email(text).map_err(|_| {
                Error::invalid("email-addresses", format!("\"{text:.100}\" in email-addresses is no address."))
            })
        };
        Ok(Notification {
            name: names::title(self.name.as_ref().unwrap_or(&old.name))?,
            is_enabled: self.is_enabled.unwrap_or(old.is_enabled),
            triggers: Json(distinct(self.triggers.as_ref().unwrap_or(&old.triggers))),
            sealed_receiver: app.keys.seal_json(&receiver)?,
            members: Json(distinct(self.members.as_ref().unwrap_or(&old.members))),
            addresses: Json(distinct(&addresses.iter().map(address).collect::<Result<Vec<_>>>()?)),
            base_url: base_url.to_owned(),
            updated_at: now(),
            ..old
        })
    }
}

fn distinct<T: Ord + Clone>(all: &[T]) -> Vec<T> {
    let mut seen = std::collections::BTreeSet::new();
    all.iter().filter(|&one| seen.insert(one)).cloned().collect()
}

impl Notification {
    pub fn receiver(&self, app: &App) -> Result<Receiver> {
        Ok(app.keys.open_json(&self.sealed_receiver)?)
    }

    fn owner(&self) -> Owner {
        (self.workspace_id, self.team_id)
    }
}

pub async fn create<A: Subscribe>(
    app: &App,
    permit: Permit<A>,
    destination: Destination,
    changes: Changes,
    base_url: &str,
) -> Result<Notification> {
    let (workspace_id, team_id) = A::owner(&permit);
    let blank = Notification {
        id: NotificationId::generate(),
        workspace_id,
        team_id,
        name: String::new(),
        destination,
        is_enabled: false,
        triggers: Json(Vec::new()),
        sealed_receiver: app.keys.seal_json(&Receiver::default())?,
        members: Json(Vec::new()),
        addresses: Json(Vec::new()),
        base_url: String::new(),
        created_at: now(),
        updated_at: now(),
    };
    let new = changes.applied_to(app, blank.clone(), base_url)?;
    let reply = vet(app, &permit, &blank, &new).await?;
    let (tx, workspace) = begin(app, &new).await?;
    if of(new.owner()).count(tx.db()).await? >= MOST {
        return Err(Error::conflict(format!("There may be at most {MOST} notifications in one place.")));
    }
    tx.insert(&new).await?;
    deliveries::note_verification(app, &tx, &new, reply).await?;
    audit::record(&tx, &permit, details(app, &new)?).await?;
    commit(tx, workspace).await.map(|()| new)
}

pub async fn update(
    app: &App,
    permit: Permit<UpdateNotification>,
    changes: Changes,
    base_url: &str,
) -> Result<Notification> {
    let old = read(app, &permit.also()?).await?;
    let reply = vet(app, &permit, &old, &changes.applied_to(app, old.clone(), base_url)?).await?;
    let (tx, workspace) = begin(app, &old).await?;
    let before = tx.lock(Entity::find_by_id(old.id)).await?;
    let new = changes.applied_to(app, before.clone(), base_url)?;
    tx.save(&new).await?;
    deliveries::note_verification(app, &tx, &new, reply).await?;
    let mut change = audit::change(details(app, &before)?, details(app, &new)?);
    change["address_or_token_replaced"] = (new.receiver(app)? != before.receiver(app)?).into();
    audit::record(&tx, &permit, change).await?;
    commit(tx, workspace).await.map(|()| new)
}

/// A webhook is turned on, or pointed elsewhere, only if it accepts a test.
async fn vet<A: InOrganization>(
    app: &App,
    permit: &Permit<A>,
    old: &Notification,
    new: &Notification,
) -> Result<Option<Reply>> {
    let added = Vec::from_iter(new.members.iter().copied().filter(|id| !old.members.contains(id)));
    recipients::require_members(app, permit.organization().id, &added).await?;
    let is_news = !old.is_enabled || new.receiver(app)? != old.receiver(app)?;
    if !new.is_enabled || !is_news || new.destination == Destination::Email {
        return Ok(None);
    }
    let reply = deliveries::post(app, new, &events::verification(app, new)).await?;
    refuse_failure(&reply).map(|()| Some(reply))
}

fn refuse_failure(reply: &Reply) -> Result<()> {
    let refusal = || Error::invalid("url", format!("The receiver at the url {} to a test message.", reply.in_words()));
    reply.is_success.then_some(()).ok_or_else(refusal)
}

/// Sends a test message. An email is only queued.
pub async fn verify(app: &App, permit: Permit<VerifyNotification>) -> Result<Notification> {
    let notification = read(app, &permit.also()?).await?;
    let (notice, mut reply, mut people) = (events::verification(app, &notification), None, Vec::new());
    match notification.destination {
        Destination::Email if !app.sends_mail() => return Err(Error::conflict(deliveries::NO_MAIL)),
        Destination::Email => {
            people = recipients::of(app, &notification, permit.organization().id, notification.workspace_id).await?
        }
        _ => reply = Some(deliveries::post(app, &notification, &notice).await?),
    }
    let tx = app.db.begin().await?;
    deliveries::note_verification(app, &tx, &notification, reply.clone()).await?;
    deliveries::enqueue(app, &tx, &notification, &deliveries::verification_key(), &people, &notice).await?;
    audit::record(&tx, &permit, json!({"name": notification.name})).await?;
    tx.commit().await?;
    reply.iter().try_for_each(refuse_failure).map(|()| notification)
}

pub async fn delete(app: &App, permit: Permit<DeleteNotification>) -> Result<Notification> {
    let notification = read(app, &permit.also()?).await?;
    let (tx, workspace) = begin(app, &notification).await?;
    Entity::delete_by_id(notification.id).exec(tx.db()).await?;
    audit::record(&tx, &permit, details(app, &notification)?).await?;
    commit(tx, workspace).await.map(|()| notification)
}

pub async fn read(app: &App, permit: &Permit<ReadNotification>) -> Result<Notification> {
    Entity::find_by_id(permit.target()).require(app.db.reader()).await
}

pub async fn list<A: Subscribe>(app: &App, permit: &Permit<A>) -> Result<Vec<Notification>> {
    Ok(of(A::owner(permit)).all(app.db.reader()).await?)
}

fn of((workspace, team): Owner) -> Select<Entity> {
    Entity::find()
        .filter(is(Column::WorkspaceId, workspace))
        .filter(is(Column::TeamId, team))
        .order_by_asc(Column::CreatedAt)
}

async fn begin(app: &App, notification: &Notification) -> Result<(Tx, Option<Workspace>)> {
    let tx = app.db.begin().await?;
    match notification.workspace_id {
        Some(id) => workspaces::lock(&tx, id).await.map(|workspace| (tx, Some(workspace))),
        None => Ok((tx, None)),
    }
}

async fn commit(tx: Tx, workspace: Option<Workspace>) -> Result<()> {
    if let Some(workspace) = workspace {
        let notifies = of((Some(workspace.id), None)).filter(Column::IsEnabled.eq(true)).one(tx.db()).await?.is_some();
        tx.save(&Workspace { notifies, ..workspace }).await?;
    }
    tx.commit().await
}

fn details(app: &App, notification: &Notification) -> Result<Value> {
    Ok(json!({
        "notification": notification.id,
        "name": notification.name,
        "destination": notification.destination,
        "host": notification.receiver(app)?.host(),
        "enabled": notification.is_enabled,
        "triggers": notification.triggers,
        "members": notification.members,
        "addresses": notification.addresses,
    }))
}
