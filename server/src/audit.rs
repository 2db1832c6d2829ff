//! The audit trail. An event is written in the transaction of its change, and never holds a secret.

use std::fmt::Display;

use sea_orm::{ActiveValue::Set, EntityTrait};
use serde_json::Value;
use terrace_model::id::OrganizationId;

use crate::access::{Action, Actor, Permit};
use crate::platform::db::{Tx, now};
use crate::{App, Result};

pub(crate) mod entity {
    use sea_orm::entity::prelude::*;
    use terrace_model::id::{OrganizationId, UserId};

    #[derive(Debug, Clone, DeriveEntityModel)]
    #[sea_orm(table_name = "audit_events")]
    pub struct Model {
        #[sea_orm(primary_key)]
        pub id: i64,
        pub at: DateTimeUtc,
        pub organization_id: Option<OrganizationId>,
        pub actor_id: Option<UserId>,
        pub actor_name: String,
        pub action: String,
        pub target: String,
        pub details: Json,
    }

    crate::plain_entity!();
}

/// Records the action that the permit allowed.
pub async fn record<A: Action>(tx: &Tx, permit: &Permit<A>, details: Value) -> Result<()> {
    record_event(tx, permit.actor(), permit.organization_id(), A::NAME, permit.target(), details).await
}

/// Records that someone was given secrets. An engine reading its own state is not news.
pub async fn record_read<A: Action>(app: &App, permit: &Permit<A>) -> Result<()> {
    if permit.actor().job().is_some() {
        return Ok(());
    }
    let tx = app.db.begin().await?;
    record(&tx, permit, serde_json::json!({})).await?;
    tx.commit().await
}

/// Records what an operator did to the whole installation.
pub async fn record_for_site(tx: &Tx, action: &str, details: Value) -> Result<()> {
    record_event(tx, &Actor::System, None, action, "site", details).await
}

/// Records a change that follows from another, or that no permit covers, such as signing in.
pub async fn record_event(
    tx: &Tx,
    actor: &Actor,
    organization: Option<OrganizationId>,
    action: &str,
    target: impl Display,
    details: Value,
) -> Result<()> {
    let event = entity::ActiveModel {
        at: Set(now()),
        organization_id: Set(organization),
        actor_id: Set(actor.user_id()),
        actor_name: Set(actor.name()),
        action: Set(action.to_owned()),
        target: Set(target.to_string()),
        details: Set(details),
        ..Default::default()
    };
    entity::Entity::insert(event).exec_without_returning(tx.db()).await?;
    Ok(())
}
