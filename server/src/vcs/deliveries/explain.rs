//! What came of a delivery in each workspace that follows its repository.

use sea_orm::{ColumnTrait, Condition, EntityTrait, QueryFilter, QueryOrder, QuerySelect, QueryTrait};
use terrace_model::forge::{Change, PullState};
use terrace_model::id::RunId;
use terrace_model::{git, triggers};

use super::Delivery;
use crate::access::Permit;
use crate::access::actions::ReadDelivery;
use crate::repositories::{self, Repository};
use crate::vcs::decisions::{Decision, entity as decisions};
use crate::workspaces::{self, Workspace};
use crate::{App, Result, jobs};

pub struct Explained {
    pub change: String,
    /// Those that ran come first.
    pub outcomes: Vec<Outcome>,
}

pub struct Outcome {
    pub workspace: String,
    pub run: Option<RunId>,
    pub why: String,
}

/// Of the workspaces that the reader may see.
pub async fn explain(app: &App, permit: &Permit<ReadDelivery>, delivery: &Delivery) -> Result<Vec<Explained>> {
    use workspaces::entity::Column;
    let (db, Some(id)) = (app.db.reader(), delivery.repository_id) else { return Ok(Vec::new()) };
    let (repository, seen) =
        (repositories::find(db, id).await?, workspaces::few_seen(permit).filter(Column::RepositoryId.eq(id)));
    let is_fetching = jobs::Entity::find().filter(jobs::Column::RepositoryId.eq(id)).one(db).await?.is_some();
    let (followers, mut all) = (seen.clone().order_by_asc(Column::Name).all(db).await?, Vec::new());
    for change in &delivery.notice.changes {
        let sha = git::abbreviated(change.sha().unwrap_or_default());
        let soon_after =
            decisions::Column::At.between(delivery.received_at, delivery.received_at + 10 * app.settings.git_poll);
        let decided = decisions::Entity::find()
            .filter(
                decisions::Column::WorkspaceId.in_subquery(seen.clone().select_only().column(Column::Id).into_query()),
            )
            .filter(decisions::Column::Subject.eq(change.subject()))
            .filter(Condition::any().add(decisions::Column::Sha.eq(sha)).add(soon_after));
        let decided = decided.order_by_asc(decisions::Column::At).all(db).await?;
        let outcome = |workspace: &Workspace| {
            let own: Vec<&Decision> = decided.iter().filter(|one| one.workspace_id == workspace.id).collect();
            let exact = own.iter().find(|one| one.sha == sha);
            let why = match (exact, aloofness(&repository, workspace, change), own.first(), &workspace.checkout_error) {
                (Some(decision), ..) => decision.why.clone(),
                (_, Some(why), ..) => why,
                (.., Some(later), _) => {
                    format!("A newer commit, {}, was looked at in its place.", git::short(&later.sha))
                }
                (.., Some(error)) => error.clone(),
                _ if is_fetching => "The repository is being fetched.".to_owned(),
                _ => "Nothing new has been found there since this delivery.".to_owned(),
            };
            Outcome { workspace: workspace.name.clone(), run: exact.and_then(|decision| decision.run_id), why }
        };
        let mut outcomes: Vec<_> = followers.iter().map(outcome).collect();
        outcomes.sort_by_key(|outcome| outcome.run.is_none());
        all.push(Explained { change: change.to_string(), outcomes });
    }
    Ok(all)
}

/// Why the change is no business of the workspace's, whatever its commit holds.
fn aloofness(repository: &Repository, workspace: &Workspace, change: &Change) -> Option<String> {
    let (branch, pattern) = (repository.branch_of(workspace), &workspace.tag_pattern);
    let matches = |tag| triggers::tag_pattern(pattern).is_ok_and(|pattern| pattern.is_match(tag));
    Some(match change {
        Change::Push { is_tag, name, .. } if !(pattern.is_empty() || *is_tag && matches(name)) => {
            format!("It follows tags that match {pattern}.")
        }
        Change::Push { is_tag, name, .. } if pattern.is_empty() && (*is_tag || name != branch) => {
            format!("It follows the branch {branch}.")
        }
        Change::Push { sha: None, .. } => "A deletion starts nothing.".to_owned(),
        Change::Pull { .. } if !workspace.plans_pulls => "It does not plan pull requests.".to_owned(),
        Change::Pull { pull, .. } if pull.target != branch => {
            format!("It follows the branch {branch}, and not {}.", pull.target)
        }
        Change::Pull { pull, .. } if pull.state != PullState::Open => format!("The pull request is {}.", pull.state),
        Change::Comment { .. } => "A comment starts nothing.".to_owned(),
        Change::Push { .. } | Change::Pull { .. } => return None,
    })
}
