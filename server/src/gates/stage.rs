use sea_orm::entity::prelude::*;
use serde::{Deserialize, Serialize};
use terrace_model::gates::{Stage, Verdict};
use terrace_model::id::{RunId, StageId};

#[derive(Debug, Clone, DeriveEntityModel)]
#[sea_orm(table_name = "run_stages")]
pub struct Model {
    #[sea_orm(primary_key, auto_increment = false)]
    pub id: StageId,
    pub run_id: RunId,
    pub stage: Stage,
    pub status: Verdict,
    pub overridden: Option<crate::platform::Json<Override>>,
    pub created_at: DateTimeUtc,
    pub started_at: Option<DateTimeUtc>,
    pub updated_at: DateTimeUtc,
}

crate::plain_entity!();

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Override {
    pub by: String,
    pub reason: String,
}

pub fn id(run: RunId, stage: Stage) -> StageId {
    StageId::derived(run, stage.into())
}
