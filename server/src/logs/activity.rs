//! What a log says was done. A growing log is read once, however many people watch it, and a long one's result is stored.

use std::sync::Arc;
use std::time::Duration;

use terrace_model::id::WorkspaceId;
use terrace_model::lifecycle::Phase;
use terrace_model::log::activity::Activity;
use tokio::sync::Mutex;

use super::Log;
use crate::platform::blobs::Slot;
use crate::{App, Result, workspaces};

/// A shorter log is quicker to read again than to keep a second blob for.
const WORTH_STORING: u64 = 256 * 1024;

pub type Readings = moka::sync::Cache<Log, Arc<Mutex<Arc<Activity>>>>;

pub fn readings() -> Readings {
    Readings::builder().max_capacity(256).time_to_idle(Duration::from_secs(60)).build()
}

pub fn role(phase: Phase) -> String {
    format!("{phase}_activity")
}

impl Log {
    pub async fn activity(self, app: &App) -> Result<Arc<Activity>> {
        let (reading, length) = (app.readings.get_with(self, Default::default), self.length(app).await?);
        let mut activity = reading.lock().await;
        if activity.length == 0
            && length > WORTH_STORING
            && let Some(stored) = self.activity_slot().find(app.db.reader()).await?
        {
            *activity = Arc::new(app.blobs.json(&stored, 0..stored.size).await?);
        }
        while activity.length < length {
            let lines = self.lines(app, activity.length).await?;
            if lines.is_empty() {
                break;
            }
            Arc::make_mut(&mut activity).watch(&lines);
        }
        // It is past its retention.
        Ok(if length == 0 { Arc::default() } else { activity.clone() })
    }

    /// For a log that can no longer grow, before it is compacted.
    pub(crate) async fn keep_activity(self, app: &App, workspace: WorkspaceId) -> Result<()> {
        if self.is_text || self.rows_length(app.db.reader()).await? <= WORTH_STORING {
            return Ok(());
        }
        let blob = app.blobs.store_bytes(serde_json::to_vec(&*self.activity(app).await?)?).await?;
        let attaching = async {
            let tx = app.db.begin().await?;
            workspaces::lock(&tx, workspace).await?;
            self.activity_slot().attach(&tx, &blob, workspace).await?;
            tx.commit().await
        };
        app.blobs.unless_refused(&blob, attaching.await).await
    }

    fn activity_slot(self) -> Slot {
        Slot::new(self.run, role(self.phase))
    }
}
