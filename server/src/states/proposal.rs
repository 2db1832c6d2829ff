//! The state that an edit or a rollback proposes. It is stored whole before the review, so applying it only makes it current.

use sea_orm::{ColumnTrait, EntityTrait, QueryFilter, Select};
use terrace_model::id::StateId;
use terrace_model::lifecycle::Event;
use terrace_model::plan::Counts;
use terrace_model::wire::{Artifact, Hashes};

use super::entity::{self, Column, Entity};
use super::intake::{self, Received};
use super::write;
use super::{StateVersion, Status, browse};
use crate::platform::Json;
use crate::platform::blobs::Blob;
use crate::platform::db::{Require, now};
use crate::runs::Run;
use crate::runs::entity::artifact;
use crate::runs::queue::Queue;
use crate::{App, Error, Result, accounts, workspaces};

pub struct Proposal {
    version: StateVersion,
    received: Received,
    summary: Blob,
    diffs: Blob,
    counts: Counts,
    has_changes: bool,
}

impl Proposal {
    /// Of `file` as the successor of `base`.
    pub async fn prepare(app: &App, run: &Run, base: Option<StateId>, file: &Blob) -> Result<Self> {
        let workspace = workspaces::entity::Entity::find_by_id(run.workspace_id).require(app.db.reader()).await?;
        let review = browse::review(app, &workspace, [browse::file(app, base).await?.as_ref(), Some(file)]).await?;
        let (announced, received) = intake::receive_after(app, base, file).await?;
        let mut version = StateVersion {
            status: Status::Proposed,
            creator_id: run.starter_id,
            creator_name: run.starter_name.clone(),
            ..StateVersion::pending(run.workspace_id, Some(run.id), announced)
        };
        app.blobs.unless_refused(&received.blob, version.describe(&received)).await?;
        Ok(Self {
            version,
            received,
            counts: Counts::of_state(review.summary.resources.iter().map(|change| change.action)),
            has_changes: review.summary.changes().next().is_some() || review.summary.unread.is_some(),
            summary: app.blobs.store_bytes(serde_json::to_vec(&review.summary)?).await?,
            diffs: app.blobs.store_bytes(review.diffs).await?,
        })
    }

    /// Deletes its blobs if the work that would have kept them was refused.
    pub async fn unless_refused(&self, app: &App, mut outcome: Result<()>) -> Result<()> {
        for blob in [&self.received.blob, &self.summary, &self.diffs] {
            outcome = app.blobs.unless_refused(blob, outcome).await;
        }
        outcome
    }
}

fn proposed_by(run: &Run) -> Select<Entity> {
    let own = Entity::find().filter(Column::WorkspaceId.eq(run.workspace_id));
    own.filter(Column::Status.eq(Status::Proposed)).filter(Column::RunId.eq(run.id))
}

impl Queue<'_> {
    /// It takes the place of any that an earlier try left.
    pub(crate) async fn propose(&mut self, run: &mut Run, proposal: &Proposal) -> Result<()> {
        if !run.progress().allows(Event::AwaitConfirmation) {
            return Err(Error::LeaseLost);
        }
        self.drop_proposal(run).await?;
        self.tx.insert(&proposal.version).await?;
        write::attach(self, &proposal.version, &proposal.received).await?;
        for (name, blob) in [(Artifact::Summary, &proposal.summary), (Artifact::Diffs, &proposal.diffs)] {
            artifact(run.id, name).attach(&self.tx, blob, run.workspace_id).await?;
        }
        (run.has_changes, run.planned) = (proposal.has_changes, Some(Json(proposal.counts)));
        let hashes = Hashes { plan: proposal.received.blob.sha256.clone(), tree: proposal.summary.sha256.clone() };
        run.hashes = proposal.has_changes.then_some(Json(hashes));
        self.tx.save(run).await
    }

    /// Ends the planning of an edit.
    pub(crate) async fn offer_proposal(&mut self, run: &mut Run) -> Result<()> {
        if run.planned.is_none() {
            return self.end(run, Event::Fail, "The edited state did not arrive.").await;
        } else if !run.has_changes {
            return self.step(run, Event::FinishAtPlan).await;
        }
        // Either can leave a real resource unmanaged, which a rule about destroys is there to guard.
        run.review.destroys = run.is_rollback() || run.planned.as_ref().is_some_and(|counts| counts.forget > 0);
        self.count_approvals(run).await?;
        self.step(run, Event::AwaitConfirmation).await?;
        self.expire_if_stale(run).await
    }

    /// The whole apply of an edit that was released.
    pub(crate) async fn adopt_proposal(&mut self, run: &mut Run) -> Result<()> {
        self.step(run, Event::StartApply).await?;
        let mut version = StateVersion { created_at: now(), ..proposed_by(run).require(self.tx.db()).await? };
        write::make_current(self, &mut version);
        write::record(self, &accounts::actor_in(self.tx.db(), run.starter_id).await?, &version).await?;
        run.applied = run.planned.clone();
        self.step(run, Event::FinishApply).await
    }

    pub(crate) async fn drop_proposal(&self, run: &Run) -> Result<()> {
        if let Some(version) = proposed_by(run).one(self.tx.db()).await? {
            entity::raw(version.id).clear(&self.tx).await?;
            Entity::delete_by_id(version.id).exec(self.tx.db()).await?;
        }
        Ok(())
    }
}
