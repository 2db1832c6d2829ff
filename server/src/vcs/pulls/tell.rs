//! Brings a pull request's statuses and its one comment up to date.

use sea_orm::{ColumnTrait, EntityTrait, QueryFilter};
use serde_json::Value;
use sha2::{Digest, Sha256};
use terrace_model::forge::{self, PullState, State, Status};
use terrace_model::pull_report::{self, Report, Row};

use super::entity::Told;
use super::standing::{self, Standing};
use super::{Column, Entity, Pull, merges};
use crate::platform::Json;
use crate::platform::bus::Topic;
use crate::platform::db::Require;
use crate::repositories::{self, Repository};
use crate::runs::Run;
use crate::vcs::client::Client;
use crate::vcs::trouble::{Kind, Outcome, Trouble};
use crate::{Result, organizations};

struct Teller<'a> {
    client: &'a Client<'a>,
    /// The repository's.
    path: String,
    pull: &'a Pull,
    told: Told,
}

pub async fn report(client: &Client<'_>, repository: &Repository, number: i64) -> Outcome<()> {
    let pull = super::numbered(repository.id, number).one(client.app.db.reader()).await?;
    // Another report follows the checkout.
    let Some(pull) = pull.filter(|pull| !pull.is_due) else { return Ok(()) };
    let Some(sha) = pull.judged_sha.clone() else { return Ok(()) };
    merges::link(client.app, &pull).await?;
    let report = compose(client, &pull, sha).await?;
    let mut teller = Teller { client, path: repository.path(client.forge), pull: &pull, told: pull.told.0.clone() };
    // Neither waits for the other: a token may be good for only one.
    let (statuses, comment) = (teller.post_statuses(&report).await, teller.write_comment(&report).await);
    teller.remember().await?;
    statuses.and(comment)
}

async fn compose(client: &Client<'_>, pull: &Pull, sha: String) -> Result<Report> {
    let app = client.app;
    let organization =
        organizations::entity::Entity::find_by_id(pull.organization_id).require(app.db.reader()).await?.name;
    let base = client.connection.terrace_url(app);
    let outcome = |run: Run| pull_report::Outcome {
        url: format!("{base}/app/runs/{}", run.id),
        status: run.status,
        has_changes: run.has_changes,
        was_stopped: run.was_stopped_after_plan(),
        counts: run.applied.or(run.planned).map(|counts| counts.0).unwrap_or_default(),
    };
    let row = |Standing { workspace, run, losses, lint, objections, merged, comparison, .. }| Row {
        objections,
        workspace: workspace.name,
        plan: run.map(outcome),
        losses,
        lint,
        merged: merged.map(outcome),
        comparison,
    };
    Ok(Report {
        rows: standing::of(app, pull, repositories::followers(pull.repository_id))
            .await?
            .into_iter()
            .map(row)
            .collect(),
        url: format!("{base}/app/pulls/{}", pull.id),
        organization,
        sha,
        target: pull.facts.target.clone(),
        behind: if pull.state == PullState::Open { pull.behind } else { 0 },
        problem: pull.problem.clone(),
        previews: crate::previews::told(app, pull.id, outcome).await?,
    })
}

impl Teller<'_> {
    async fn post_statuses(&mut self, report: &Report) -> Outcome<()> {
        let (mut wanted, is_same) =
            (report.statuses(), |a: &Status, b: &Status| (&a.sha, &a.name) == (&b.sha, &b.name));
        if let Some(other) = self.worst_of_others(&report.sha).await? {
            let own = wanted.pop().filter(|_| self.pull.state == PullState::Open);
            wanted.push(own.filter(|own| own.state.gravity() >= other.state.gravity()).unwrap_or(other));
        }
        while let Some(at) = self.told.statuses.iter().position(|old| !wanted.iter().any(|new| is_same(old, new))) {
            // Left as it is, it could block a merge, or show a plan that no longer counts.
            let old = self.told.statuses[at].clone();
            let last_word = match old.state {
                _ if old.sha == report.sha => Some((State::Success, "No longer affected")),
                State::Pending => Some((State::Canceled, "Replaced by a newer commit")),
                State::Success | State::Failure | State::Canceled => None,
            };
            let last_word =
                last_word.map(|(state, words)| Status { state, description: words.to_owned(), ..old.clone() });
            if let Some(status) =
                self.worst_of_others(&old.sha).await?.filter(|other| is_same(other, &old)).or(last_word)
            {
                let posted = self.post(&status, &mut None).await;
                posted.or_else(|trouble| {
                    if matches!(trouble.kind, Kind::Missing | Kind::Refused) { Ok(()) } else { Err(trouble) }
                })?;
            }
            self.told.statuses.remove(at);
        }
        let mut context = None;
        for status in wanted {
            if !self.told.statuses.contains(&status) {
                self.post(&status, &mut context).await?;
                self.told.statuses.retain(|old| !is_same(old, &status));
                self.told.statuses.push(status);
            }
        }
        Ok(())
    }

    /// A status belongs to a commit, so one pull request must not pass it for another that has the same head.
    async fn worst_of_others(&self, sha: &str) -> Result<Option<Status>> {
        let same = super::within(self.pull.repository_id)
            .filter(Column::State.eq(PullState::Open))
            .filter(Column::JudgedSha.eq(sha));
        let mut summaries = Vec::new();
        for other in same.filter(Column::Id.ne(self.pull.id)).all(self.client.app.db.reader()).await? {
            summaries.extend(compose(self.client, &other, sha.to_owned()).await?.statuses().pop());
        }
        Ok(summaries.into_iter().max_by_key(|summary| summary.state.gravity()))
    }

    async fn post(&self, status: &Status, context: &mut Option<Value>) -> Outcome<()> {
        let forge = self.client.forge;
        if let (None, Some(path)) = (&context, forge.status_context(&status.sha)) {
            *context = Some(self.client.get(&format!("{}{path}", self.path)).await?);
        }
        let (path, body) = forge.status(status, &self.pull.facts, context.as_ref().unwrap_or(&Value::Null));
        match self.client.send("POST", &format!("{}{path}", self.path), &body).await {
            Err(refusal) if !forge.is_repeat(&refusal.message) => Err(refusal),
            _ => Ok(()),
        }
    }

    /// A pull request that has never affected a workspace gets none.
    async fn write_comment(&mut self, report: &Report) -> Outcome<()> {
        let (client, number, text) = (self.client, self.pull.number, report.comment());
        let (digest, body) = (hex::encode(Sha256::digest(&text)), client.forge.comment_body(&text));
        if digest == self.told.comment_digest
            || self.told.comment_id.is_none() && report.rows.is_empty() && report.problem.is_none()
        {
            return Ok(());
        }
        let all = format!("{}{}", self.path, client.forge.comments(number));
        if self.told.comment_id.as_deref() == Some("") {
            let is_ours = |comment: &Value| client.forge.comment_text(comment).starts_with(&report.heading());
            self.told.comment_id =
                client.list(&all).await?.into_iter().find(is_ours).map(|ours| forge::text(&ours["id"]));
        }
        if let Some(id) = &self.told.comment_id {
            let (method, path) = client.forge.comment(number, id);
            match client.send(method, &format!("{}{path}", self.path), &body).await {
                Err(Trouble { kind: Kind::Missing, .. }) => {}
                edited => return edited.map(|_| self.told.comment_digest = digest),
            }
        }
        self.told.comment_id = Some(String::new());
        self.remember().await?;
        let posted = client.send("POST", &all, &body).await?;
        (self.told.comment_id, self.told.comment_digest) = (Some(forge::text(&posted["id"])), digest);
        Ok(())
    }

    async fn remember(&self) -> Result<()> {
        let tx = self.client.app.db.begin().await?;
        let pull = tx.lock(Entity::find_by_id(self.pull.id)).await?;
        tx.save(&Pull { told: Json(self.told.clone()), ..pull }).await?;
        tx.notify(Topic::Organization(self.pull.organization_id));
        tx.commit().await
    }
}
