use sea_orm::entity::prelude::*;
use terrace_model::gates::{Level, Stage, Verdict, Weight};
use terrace_model::id::{AttachmentId, CheckId, PolicySetId, RunId, TaskId};

use crate::platform::db::now;

#[derive(Debug, Clone, DeriveEntityModel)]
#[sea_orm(table_name = "run_checks")]
pub struct Model {
    #[sea_orm(primary_key, auto_increment = false)]
    pub id: CheckId,
    pub run_id: RunId,
    pub stage: Stage,
    /// It is either a run task's or a policy set's.
    pub task_id: Option<TaskId>,
    pub attachment_id: Option<AttachmentId>,
    pub policy_set_id: Option<PolicySetId>,
    pub name: String,
    /// A policy set's is that of the strictest policy that did not pass.
    pub level: Level,
    pub is_overridable: bool,
    pub status: Verdict,
    pub message: String,
    pub url: Option<String>,
    pub sealed_findings: Option<Vec<u8>>,
    pub attempts: i32,
    /// When a server is next to evaluate it or to call its task.
    pub due_at: Option<DateTimeUtc>,
    pub deadline: Option<DateTimeUtc>,
    pub created_at: DateTimeUtc,
    pub started_at: Option<DateTimeUtc>,
    pub updated_at: DateTimeUtc,
}

crate::plain_entity!();

impl Model {
    pub(crate) fn new(run_id: RunId, stage: Stage, name: String) -> Self {
        Self {
            id: CheckId::generate(),
            run_id,
            stage,
            task_id: None,
            attachment_id: None,
            policy_set_id: None,
            name,
            level: Level::Advisory,
            is_overridable: false,
            status: Verdict::Pending,
            message: String::new(),
            url: None,
            sealed_findings: None,
            attempts: 0,
            due_at: None,
            deadline: None,
            created_at: now(),
            started_at: None,
            updated_at: now(),
        }
    }

    pub(crate) fn weight(&self) -> Weight {
        match self.status {
            open if open.is_open() => Weight::Unknown,
            Verdict::Passed => Weight::Nothing,
            _ if self.level == Level::Advisory => Weight::Nothing,
            _ if self.is_overridable => Weight::Overridable,
            _ => Weight::Final,
        }
    }
}
