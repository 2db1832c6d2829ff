//! The two places where variables are kept, reached only through a permit.

use sea_orm::{ColumnTrait, EntityTrait, QueryFilter, QueryOrder, Select};
use serde_json::{Value, json};
use terrace_model::id::{OrganizationId, VariableSetId, WorkspaceId};

use super::entity::{Column, Entity, Model};
use crate::access::actions::{ListVariables, ReadVariableSet, UpdateVariableSet, WriteVariables};
use crate::access::{Actor, Permit};
use crate::platform::db::Tx;
use crate::{App, Error, Result, audit, workspaces};

#[derive(Clone, Copy, PartialEq)]
pub enum Holder {
    Workspace(WorkspaceId),
    Set(VariableSetId),
}

/// Proof that an actor may read the variables of one workspace or set.
#[derive(Clone)]
pub struct Shelf {
    holder: Holder,
    organization: OrganizationId,
    actor: Actor,
    may_write: bool,
}

/// Proof that they may change them too.
pub struct WritableShelf(Shelf);

impl From<&Permit<ListVariables>> for Shelf {
    fn from(permit: &Permit<ListVariables>) -> Self {
        let (holder, may_write) = (Holder::Workspace(permit.target()), permit.may::<WriteVariables>());
        Self { holder, organization: permit.organization().id, actor: permit.actor().clone(), may_write }
    }
}

impl From<&Permit<ReadVariableSet>> for Shelf {
    fn from(permit: &Permit<ReadVariableSet>) -> Self {
        let (holder, may_write) = (Holder::Set(permit.target()), permit.may::<UpdateVariableSet>());
        Self { holder, organization: permit.organization().id, actor: permit.actor().clone(), may_write }
    }
}

impl Shelf {
    pub fn writable(&self) -> Result<WritableShelf> {
        self.may_write.then(|| WritableShelf(self.clone())).ok_or(Error::Forbidden)
    }

    pub(super) fn holder(&self) -> Holder {
        self.holder
    }

    pub(super) fn rows(&self) -> Select<Entity> {
        let own = match self.holder {
            Holder::Workspace(id) => Column::WorkspaceId.eq(id),
            Holder::Set(id) => Column::SetId.eq(id),
        };
        Entity::find().filter(own).order_by_desc(Column::Category).order_by_asc(Column::Key)
    }
}

impl std::ops::Deref for WritableShelf {
    type Target = Shelf;

    fn deref(&self) -> &Shelf {
        &self.0
    }
}

impl WritableShelf {
    /// Of a workspace that the actor is creating or has a permit for, as the caller has made sure.
    pub(super) fn of(actor: &Actor, workspace: &workspaces::Workspace) -> Self {
        let (holder, organization) = (Holder::Workspace(workspace.id), workspace.organization_id);
        Self(Shelf { holder, organization, actor: actor.clone(), may_write: true })
    }

    /// A transaction that keeps other writers off all of its variables.
    pub(super) async fn begin(&self, app: &App) -> Result<Tx> {
        let tx = app.db.begin().await?;
        match self.holder {
            Holder::Workspace(id) => workspaces::lock(&tx, id).await.map(drop)?,
            Holder::Set(id) => tx.lock(super::sets::entity::Entity::find_by_id(id)).await.map(drop)?,
        }
        Ok(tx)
    }

    pub(super) async fn record(&self, app: &App, tx: &Tx, action: &str, of: &Model, mut details: Value) -> Result<()> {
        let event = audit::row(&self.actor, Some(self.organization), action, self.holder, json!({"id": of.id}));
        details["variable"] = of.key.as_str().into();
        tx.append(&audit::entity::Model { sealed_details: Some(app.keys.seal_json(&details)?), ..event }).await
    }

    /// A value that becomes sensitive may have been a secret all along, so the trail forgets the earlier ones.
    pub(super) async fn unrecord_values(&self, app: &App, tx: &Tx, of: &Model) -> Result<()> {
        use audit::entity::{Column, Entity, Model as Event};
        use sea_orm::{ColumnTrait, EntityTrait, QueryFilter};
        let own = Entity::find().filter(Column::OrganizationId.eq(self.organization));
        let own = own.filter(Column::Target.eq(self.holder.to_string())).filter(Column::SealedDetails.is_not_null());
        for event in own.all(tx.db()).await?.into_iter().filter(|event| event.details["id"] == json!(of.id)) {
            let mut details: Value = app.keys.open_json(event.sealed_details.as_deref().unwrap_or_default())?;
            for side in ["/before/value", "/after/value"] {
                details.pointer_mut(side).into_iter().for_each(|value| *value = "(since made sensitive)".into());
            }
            tx.save(&Event { sealed_details: Some(app.keys.seal_json(&details)?), ..event }).await?;
        }
        Ok(())
    }
}

impl std::fmt::Display for Holder {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Workspace(id) => id.fmt(f),
            Self::Set(id) => id.fmt(f),
        }
    }
}
