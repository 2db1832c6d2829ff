//! What is news, and the words for it.

use chrono::{DateTime, Utc};
use sea_orm::{ColumnTrait, Condition, EntityTrait, QueryFilter};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use terrace_model::health::Findings;
use terrace_model::id::{RunId, TeamId, WorkspaceId};
use terrace_model::lifecycle::Status;
use terrace_model::notice::{Destination, Notice, Trigger};
use terrace_model::plan::Counts;
use terrace_model::{approval, names};

use super::{Column, Entity, Notification, deliveries, recipients};
use crate::access::Actor;
use crate::access::actions::ReadWorkspace;
use crate::assessments::Health;
use crate::platform::db::{Tx, now};
use crate::runs::{self, Run};
use crate::workspaces::Workspace;
use crate::{App, Result};

/// In a message about an assessment.
const MOST_ADDRESSES: usize = 10;

/// A moment in a run, which may have moved on by the time that it is told.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Step {
    trigger: Trigger,
    status: Status,
    missing_approvals: u32,
    by: Option<String>,
    at: DateTime<Utc>,
}

/// Messages that wait for the transaction of what they tell of.
#[derive(Default)]
pub struct Outgoing(Vec<(Notification, String, Vec<String>, Notice)>);

impl Step {
    /// `None` if nobody could want to hear of it.
    pub fn of(workspace: &Workspace, run: &Run, actor: &Actor, is_new: bool) -> Option<Self> {
        let trigger = match run.status {
            _ if run.plan_only => return None,
            _ if is_new => Trigger::Created,
            Status::Planning => Trigger::Planning,
            Status::Planned if run.auto_apply && !run.lacks_approvals() => return None,
            Status::PostPlanAwaitingDecision | Status::Planned | Status::PlannedAndSaved => Trigger::NeedsAttention,
            Status::Applying => Trigger::Applying,
            Status::Applied | Status::PlannedAndFinished => Trigger::Completed,
            Status::Errored | Status::Canceled => Trigger::Errored,
            _ => return None,
        };
        let missing_approvals = if run.lacks_approvals() { run.review.missing } else { 0 };
        let by = actor.person().map(|person| person.name.clone());
        (workspace.notifies || missing_approvals > 0 && approvers(run).next().is_some()).then(|| Self {
            trigger,
            status: run.status,
            missing_approvals,
            by,
            at: now(),
        })
    }

    fn title(&self) -> String {
        match (self.trigger, self.status) {
            _ if self.missing_approvals > 0 => return format!("needs {}", approval::in_words(self.missing_approvals)),
            (Trigger::Created, _) => "was created",
            (_, Status::PostPlanAwaitingDecision) => "needs a policy override",
            (Trigger::NeedsAttention, _) => "needs confirmation",
            (_, Status::Planning) => "is planning",
            (_, Status::Applying) => "is applying",
            (_, Status::Applied) => "was applied",
            (_, Status::PlannedAndFinished) => "found nothing to change",
            (_, Status::Canceled) => "was canceled",
            _ => "failed",
        }
        .to_owned()
    }
}

fn approvers(run: &Run) -> impl Iterator<Item = TeamId> {
    run.review.binding().flat_map(|rule| rule.teams.iter().copied())
}

impl Outgoing {
    /// For each notification of the workspace, or of one of the teams, that wants the trigger. `write` gets the links' base.
    async fn add(
        &mut self,
        app: &App,
        (workspace, teams): (&Workspace, Vec<TeamId>),
        (trigger, key): (Trigger, String),
        write: impl Fn(&str) -> Notice,
    ) -> Result<()> {
        let owners = Condition::any().add(Column::WorkspaceId.eq(workspace.id)).add(Column::TeamId.is_in(teams));
        let found = Entity::find().filter(owners).filter(Column::IsEnabled.eq(true)).all(app.db.reader()).await?;
        for notification in found.into_iter().filter(|one| one.triggers.contains(&trigger)) {
            let mut notice = write(app.base_url_or(&notification.base_url));
            notice.generic["notification_configuration_id"] = json!(notification.id);
            let to = match notification.destination {
                Destination::Email => {
                    recipients::of(app, &notification, workspace.organization_id, Some(workspace.id)).await?
                }
                _ => vec![String::new()],
            };
            self.0.push((notification, key.clone(), to, notice));
        }
        Ok(())
    }

    pub async fn post(self, app: &App, tx: &Tx) -> Result<()> {
        for (notification, key, to, notice) in self.0 {
            deliveries::enqueue(app, tx, &notification, &key, &to, &notice).await?;
        }
        Ok(())
    }
}

pub async fn tell_of_run(app: &App, id: RunId, step: Step) -> Result<()> {
    let Some(run) = runs::by_ids(app, [id]).await?.pop() else { return Ok(()) };
    let permit = Actor::System.permit::<ReadWorkspace>(app, run.workspace_id).await?;
    let (organization, workspace) = (&permit.organization().name, permit.workspace());
    let counts = match step.trigger {
        Trigger::Created | Trigger::Planning => None,
        Trigger::NeedsAttention | Trigger::Applying => run.planned.as_deref().copied(),
        _ => run.applied.as_deref().copied(),
    };
    let words = counts.map(|Counts { add, change, destroy, .. }| match step.status.is_final() {
        true => format!("{add} added, {change} changed, {destroy} destroyed"),
        false => format!("{add} to add, {change} to change, {destroy} to destroy"),
    });
    let title = format!("Run #{} {}", run.number, step.title());
    let message = words.as_ref().map_or(title.clone(), |words| format!("{title}: {words}"));
    let started = format!("Started by {}.", run.starter_name.as_deref().unwrap_or("Terrace"));
    let lines =
        [words, Some(run.message.clone()), run.reason.clone().filter(|_| step.status.is_final()), Some(started)];
    let lines = Vec::from_iter(lines.iter().flatten().map(|line| names::plain(line)).filter(|line| !line.is_empty()));
    let write = |base: &str| {
        let url = format!("{base}/app/runs/{id}");
        let generic = json!({
            "payload_version": 1,
            "run_url": url,
            "run_id": id,
            "run_message": run.message,
            "run_created_at": run.created_at,
            "run_created_by": run.starter_name,
            "workspace_id": workspace.id,
            "workspace_name": workspace.name,
            "organization_name": organization,
            "notifications": [entry(&message, json!(step.trigger), json!(step.status), json!(step.at), json!(step.by))],
        });
        Notice {
            title: title.clone(),
            place: format!("{organization}/{}", workspace.name),
            lines: lines.clone(),
            url,
            generic,
        }
    };
    let (teams, mut outgoing) = (approvers(&run).filter(|_| step.missing_approvals > 0).collect(), Outgoing::default());
    outgoing
        .add(app, (workspace, teams), (step.trigger, format!("{id} {} {}", step.trigger, step.status)), write)
        .await?;
    if outgoing.0.is_empty() {
        return Ok(());
    }
    let tx = app.db.begin().await?;
    outgoing.post(app, &tx).await?;
    tx.commit().await
}

fn entry(message: &str, trigger: Value, status: Value, at: Value, by: Value) -> Value {
    json!({"message": message, "trigger": trigger, "run_status": status, "run_updated_at": at, "run_updated_by": by})
}

/// What has gone wrong between two assessments of one workspace.
pub async fn of_assessment(
    app: &App,
    workspace: WorkspaceId,
    earlier: Option<&Health>,
    latest: &Health,
) -> Result<Outgoing> {
    let (permit, mut outgoing) = (Actor::System.permit::<ReadWorkspace>(app, workspace).await?, Outgoing::default());
    let (organization, workspace, findings) = (&permit.organization().name, permit.workspace(), &latest.findings);
    for trigger in findings.news_since(earlier.map_or(&Findings::default(), |health| &health.findings)) {
        let (title, mut lines): (_, Vec<_>) = match trigger {
            Trigger::Drifted => ("Drift detected", findings.drifted.keys().cloned().collect()),
            Trigger::CheckFailure => ("A check failed", findings.failed_checks.keys().cloned().collect()),
            _ => ("The assessment failed", findings.error.iter().cloned().collect()),
        };
        if let more @ 1.. = lines.len().saturating_sub(MOST_ADDRESSES) {
            lines.splice(MOST_ADDRESSES.., [format!("and {more} more")]);
        }
        let write = |base: &str| {
            let url = format!("{base}/app/{organization}/workspaces/{}/health", workspace.name);
            let details = json!({
                "new_assessment_result": result(latest, &url),
                "prior_assessment_result": earlier.map(|health| result(health, &url)),
                "workspace_id": workspace.id,
                "workspace_name": workspace.name,
                "organization_name": organization,
            });
            let generic = json!({"payload_version": "2", "trigger_scope": "assessment", "trigger": trigger, "message": title, "details": details});
            let lines = lines.iter().map(|line| names::plain(line)).collect();
            Notice { title: title.to_owned(), place: format!("{organization}/{}", workspace.name), lines, url, generic }
        };
        outgoing.add(app, (workspace, Vec::new()), (trigger, format!("{} {trigger}", latest.run_id)), write).await?;
    }
    Ok(outgoing)
}

/// A reminder, or with `run` how the destroy ended.
pub async fn of_expiry(app: &App, workspace: WorkspaceId, run: Option<&Run>) -> Result<Outgoing> {
    let (permit, mut outgoing) = (Actor::System.permit::<ReadWorkspace>(app, workspace).await?, Outgoing::default());
    let (organization, workspace) = (&permit.organization().name, permit.workspace());
    let at = workspace.expiry.at.unwrap_or_else(now);
    let (trigger, title, line) = match run {
        None => {
            let line = format!("Its resources are destroyed at {}, unless someone extends it.", at.format("%F %R UTC"));
            (Trigger::AutoDestroyReminder, "It expires soon", line)
        }
        Some(run) if run.took_effect() => {
            (Trigger::AutoDestroyResults, "It expired", "Its resources were destroyed.".to_owned())
        }
        Some(run) => (
            Trigger::AutoDestroyResults,
            "Its destroy did not succeed",
            format!("Run #{} is {}.", run.number, run.status),
        ),
    };
    let write = |base: &str| {
        let url = format!("{base}/app/{organization}/workspaces/{}/environments", workspace.name);
        let details = json!({
            "auto_destroy_at": at,
            "run_external_id": run.map(|run| run.id),
            "run_status": run.map(|run| run.status),
            "workspace_id": workspace.id,
            "workspace_name": workspace.name,
            "organization_name": organization,
        });
        let generic = json!({"payload_version": "2", "trigger_scope": "workspace", "trigger": trigger, "message": title, "details": details});
        Notice {
            title: title.to_owned(),
            place: format!("{organization}/{}", workspace.name),
            lines: vec![line.clone()],
            url,
            generic,
        }
    };
    let key = run.map_or_else(|| format!("{at} {trigger}"), |run| format!("{} {trigger}", run.id));
    outgoing.add(app, (workspace, Vec::new()), (trigger, key), write).await.map(|()| outgoing)
}

fn result(health: &Health, url: &str) -> Value {
    let findings = &health.findings;
    json!({
        "id": health.run_id.assessment(),
        "url": url,
        "succeeded": findings.error.is_none(),
        "drifted": !findings.drifted.is_empty(),
        "resources_drifted": findings.drifted.len(),
        "all_checks_succeeded": findings.failed_checks.is_empty(),
        "checks_failed": findings.failed_checks.len(),
        "created_at": health.assessed_at,
    })
}

pub(super) fn verification(app: &App, notification: &Notification) -> Notice {
    let message = format!("Verification of {}", notification.name);
    let mut generic = json!({
        "payload_version": 1,
        "notification_configuration_id": notification.id,
        "notifications": [entry(&message, json!("verification"), Value::Null, Value::Null, Value::Null)],
    });
    for absent in [
        "run_url",
        "run_id",
        "run_message",
        "run_created_at",
        "run_created_by",
        "workspace_id",
        "workspace_name",
        "organization_name",
    ] {
        generic[absent] = Value::Null;
    }
    Notice {
        title: "Test message".to_owned(),
        place: notification.name.clone(),
        lines: vec!["Terrace can reach you here.".to_owned()],
        url: format!("{}/app", app.base_url_or(&notification.base_url)),
        generic,
    }
}
