//! The audit trail. An event is written in the transaction of its change, and never holds a secret.

pub(crate) mod api;
pub(crate) mod entity;
mod export;
mod trail;

use std::fmt::Display;

pub use export::{Format, export};
use serde_json::{Value, json};
use terrace_model::id::OrganizationId;
pub use trail::{Change, Event, Filter, Trail, list};

use self::entity::Model;
use crate::access::{Action, Actor, Permit};
use crate::platform::db::{Tx, now};
use crate::{App, Result};

/// Records the action that the permit allowed.
pub(crate) async fn record<A: Action>(tx: &Tx, permit: &Permit<A>, details: Value) -> Result<()> {
    let row = row(permit.actor(), permit.organization_id(), A::NAME, permit.target(), details);
    tx.append(&Model { workspace_id: permit.workspace_id().or(row.workspace_id), ..row }).await
}

/// The details of a change.
pub(crate) fn change(before: impl serde::Serialize, after: impl serde::Serialize) -> Value {
    json!({"before": before, "after": after})
}

/// Records that someone was given secrets. An engine reading its own state is not news.
pub(crate) async fn record_read<A: Action>(app: &App, permit: &Permit<A>) -> Result<()> {
    if permit.actor().job().is_some() {
        return Ok(());
    }
    let tx = app.db.begin().await?;
    record(&tx, permit, json!({})).await?;
    tx.commit().await
}

/// Records what an operator did to the whole installation.
pub(crate) async fn record_for_site(tx: &Tx, action: &str, details: Value) -> Result<()> {
    record_event(tx, &Actor::System, None, action, "site", details).await
}

/// Records a change that follows from another, or that no permit covers, such as signing in.
pub(crate) async fn record_event(
    tx: &Tx,
    actor: &Actor,
    organization: Option<OrganizationId>,
    action: &str,
    target: impl Display,
    details: Value,
) -> Result<()> {
    tx.append(&row(actor, organization, action, target, details)).await
}

pub(crate) fn row(
    actor: &Actor,
    organization_id: Option<OrganizationId>,
    action: &str,
    target: impl Display,
    details: Value,
) -> Model {
    let (target, person) = (target.to_string(), actor.person());
    Model {
        id: 0,
        at: now(),
        organization_id,
        actor_id: actor.user_id(),
        actor_name: actor.name(),
        token_id: person.and_then(|person| person.token),
        address: person.and_then(|person| person.address).map(|address| address.to_string()),
        workspace_id: target.parse().ok().or_else(|| details["workspace"].as_str()?.parse().ok()),
        action: action.to_owned(),
        target,
        sealed_details: None,
        details,
    }
}
