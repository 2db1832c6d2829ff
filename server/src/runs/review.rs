//! A plan as reviewers see it. Each is missing if there is no plan, or it is past its retention.

use terrace_model::diff::Attribute;
use terrace_model::plan::graph::Graph;
use terrace_model::plan::{Change, Summary};
use terrace_model::wire::Artifact;

use super::entity::artifact;
use crate::access::Permit;
use crate::access::actions::ReadRun;
use crate::{App, Result};

pub async fn summary(app: &App, permit: &Permit<ReadRun>) -> Result<Option<Summary>> {
    super::document(app, permit.target(), Artifact::Summary).await
}

pub async fn graph(app: &App, permit: &Permit<ReadRun>) -> Result<Option<Graph>> {
    super::document(app, permit.target(), Artifact::Graph).await
}

/// Of each of these changes from the run's summary.
pub async fn attributes(app: &App, permit: &Permit<ReadRun>, changes: &[&Change]) -> Result<Vec<Vec<Attribute>>> {
    let diffs = artifact(permit.target(), Artifact::Diffs).find(app.db.reader()).await?;
    let reads = diffs.iter().flat_map(|diffs| changes.iter().map(|change| app.blobs.json(diffs, change.diff.clone())));
    futures_util::future::try_join_all(reads).await
}
