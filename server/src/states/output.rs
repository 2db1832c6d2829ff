//! A state version's outputs, kept apart so that reading them needs neither the state nor the right to read it.

pub(crate) use entity::{Column, Entity};
use sea_orm::{ColumnTrait, EntityTrait, QueryFilter, QueryOrder};
use serde_json::Value;
use terrace_model::id::{OutputId, StateId};
use terrace_model::mask::Masker;

use super::intake::Received;
use crate::access::Permit;
use crate::access::actions::{ListOutputs, ReadState, RevealOutput};
use crate::platform::db::Require;
use crate::runs::queue::Queue;
use crate::{App, Result, audit, variables};

mod entity {
    use sea_orm::entity::prelude::*;
    use terrace_model::id::{OutputId, StateId};

    #[derive(Debug, Clone, DeriveEntityModel)]
    #[sea_orm(table_name = "state_outputs")]
    pub struct Model {
        #[sea_orm(primary_key, auto_increment = false)]
        pub id: OutputId,
        pub state_id: StateId,
        pub name: String,
        pub sensitive: bool,
        pub holds_secret: bool,
        /// A JSON pair of the value and its type.
        pub sealed_value: Vec<u8>,
    }

    crate::plain_entity!();
}

pub struct Output {
    pub id: OutputId,
    pub state: StateId,
    pub name: String,
    pub sensitive: bool,
    /// It is sensitive, or has a copy of a secret that lost its mark. The API gives the latter, as the engines need.
    pub holds_secret: bool,
    /// `None` if it is sensitive and was not revealed.
    pub value: Option<Value>,
    pub detailed_type: Value,
}

pub async fn current(app: &App, permit: &Permit<ListOutputs>) -> Result<Vec<Output>> {
    super::reads::note(app, permit).await?;
    of_states(app, permit.workspace().state_id).await
}

pub async fn list(app: &App, permit: &Permit<ReadState>) -> Result<Vec<Output>> {
    of_states(app, [permit.target()]).await
}

/// With the sensitive values, which whoever may read the state has anyway.
pub async fn reveal_all(app: &App, permit: Permit<ReadState>) -> Result<Vec<Output>> {
    let outputs = opened(app, vec![permit.target()]).await?;
    if outputs.iter().any(|output| output.sensitive) {
        audit::record_read(app, &permit).await?;
    }
    Ok(outputs)
}

pub async fn reveal(app: &App, permit: Permit<RevealOutput>) -> Result<Output> {
    let output = open(app, Entity::find_by_id(permit.target()).require(app.db.reader()).await?)?;
    if output.holds_secret {
        audit::record_read(app, &permit).await?;
    }
    Ok(output)
}

pub(crate) async fn of_states(app: &App, states: impl IntoIterator<Item = StateId>) -> Result<Vec<Output>> {
    let hide = |output: Output| Output { value: output.value.filter(|_| !output.sensitive), ..output };
    Ok(opened(app, states.into_iter().collect()).await?.into_iter().map(hide).collect())
}

async fn opened(app: &App, states: Vec<StateId>) -> Result<Vec<Output>> {
    if states.is_empty() {
        return Ok(Vec::new());
    }
    let rows = Entity::find().filter(Column::StateId.is_in(states)).order_by_asc(Column::Name);
    rows.all(app.db.reader()).await?.into_iter().map(|row| open(app, row)).collect()
}

pub(super) async fn insert(queue: &Queue<'_>, state_id: StateId, received: &Received) -> Result<()> {
    let (app, tx) = (queue.app, &queue.tx);
    let of_variables = variables::effective::secrets(app, tx.db(), &queue.workspace).await?;
    let masker = received.secrets.as_ref().and_then(|marked| Masker::new(marked.iter().chain(&of_variables)).ok());
    for (name, output) in &received.state.outputs {
        let sealed_value = app.keys.seal_json(&(&output.value, &output.detailed_type))?;
        let (id, name, sensitive) = (OutputId::generate(), name.replace('\0', ""), output.sensitive);
        let holds_secret = sensitive || masker.as_ref().is_none_or(|masker| !masker.found(&output.value).is_empty());
        tx.insert(&entity::Model { id, state_id, name, sensitive, holds_secret, sealed_value }).await?;
    }
    Ok(())
}

fn open(app: &App, row: entity::Model) -> Result<Output> {
    let (value, detailed_type) = app.keys.open_json(&row.sealed_value)?;
    Ok(Output {
        id: row.id,
        state: row.state_id,
        name: row.name,
        sensitive: row.sensitive,
        holds_secret: row.holds_secret,
        value: Some(value),
        detailed_type,
    })
}
