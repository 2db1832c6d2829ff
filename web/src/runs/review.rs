use std::collections::HashSet;

use actix_web::get;
use actix_web::web::{Path, Query};
use askama::Template;
use terrace_model::address;
use terrace_model::approval::{self, Rule};
use terrace_model::gates::{Objection, Verdict};
use terrace_model::git::Commit;
use terrace_model::id::{RunId, TeamId};
use terrace_model::lifecycle::{Phase, PhaseStatus, Status};
use terrace_model::log::Diagnostic;
use terrace_model::log::activity::Activity;
use terrace_model::missing::Missing;
use terrace_model::plan::{Action, Change, Filter, Kind, Row};
use terrace_model::provisioners::Provisioner;
use terrace_server::access::actions::{
    CancelRun, CommentOnRun, ConfirmRun, DiscardRun, DownloadConfiguration, DownloadPlanJson, ForceCancelRun,
    ForceExecuteRun, OverridePolicies, ReadRun,
};
use terrace_server::gates::{self, Gates};
use terrace_server::logs::Log;
use terrace_server::runs::approvals::{self, Tally};
use terrace_server::runs::timeline::{self, Moment};
use terrace_server::runs::{self, Listed, Run, Wait, review};
use terrace_server::states::reads::Readers;
use terrace_server::teams::{self, Team};
use terrace_server::vcs::pulls::merges::{self, Review};
use terrace_server::{recovery, states};

use super::progress::{Mending, Progress};
use crate::changes::Changes;
use crate::failure::{Problem, Reply, html, redirect};
use crate::frame::{Frame, Header};
use crate::markdown;
use crate::request::{Here, Item, Visitor};
use crate::view::{self, Paging};

/// The buttons that apply now, to this person.
struct Offers {
    review: bool,
    approve: bool,
    confirm: bool,
    overrule: bool,
    discard: bool,
    cancel: bool,
    force_cancel: bool,
    force_execute: bool,
    comment: bool,
    configuration: bool,
    plan_json: bool,
}

#[derive(Template)]
#[template(path = "runs/run.html")]
struct RunPage<'a> {
    frame: Frame,
    header: Header,
    run: Run,
    wait: Option<Wait>,
    commit: Option<Commit>,
    reviews: Vec<Review>,
    changes: Option<Changes<'a>>,
    planning: &'a Activity,
    applying: &'a Activity,
    progress: Option<Progress<'a>>,
    missing: Option<Vec<Missing>>,
    timeline: Vec<Moment>,
    offers: Offers,
    tally: Option<Tally>,
    gates: Gates,
    objections: Vec<Objection>,
    /// Of the outputs, if the plan changes any.
    readers: Option<Readers>,
    /// Those that the reader may see.
    teams: Vec<Team>,
    problem: Problem,
    /// A comment that was refused.
    draft: &'a str,
}

impl RunPage<'_> {
    fn diagnostics(&self, are_errors: bool) -> Vec<&Diagnostic> {
        let new = self.applying.diagnostics.iter().filter(|one| !self.planning.diagnostics.contains(one));
        new.chain(&self.planning.diagnostics).filter(|one| one.is_error() == are_errors).collect()
    }

    /// Unless it only repeats the first diagnostic.
    fn reason(&self) -> Option<&String> {
        self.run.reason.as_ref().filter(|reason| !reason.starts_with("Error: ") || self.diagnostics(true).is_empty())
    }

    fn comments_on(&self, row: &Row) -> Vec<&Moment> {
        let is_about = |address: &String| row.members.iter().any(|member| member.address == *address);
        self.timeline
            .iter()
            .filter(|moment| row.kind != Kind::Drift && moment.address.as_ref().is_some_and(is_about))
            .collect()
    }

    fn objections_to(&self, row: &Row) -> Vec<&Objection> {
        if self.objections.is_empty() || row.kind >= Kind::Output {
            return Vec::new();
        }
        let members = HashSet::<_>::from_iter(row.members.iter().map(|member| &member.address));
        self.objections.iter().filter(|one| one.addresses.iter().any(|address| members.contains(address))).collect()
    }

    /// Those declared for this kind of change. A caution says if one will be skipped.
    fn provisioners(&self, change: &Change) -> Vec<&Provisioner> {
        let declared =
            self.changes.as_ref().and_then(|all| all.summary.provisioners.get(&address::block(&change.address)));
        let is_due = |one: &&Provisioner| {
            [Action::Replace, if one.on_destroy { Action::Delete } else { Action::Create }].contains(&change.action)
        };
        declared.into_iter().flatten().filter(is_due).collect()
    }

    fn is_unread(&self) -> bool {
        self.changes.as_ref().is_some_and(|changes| changes.summary.unread.is_some())
    }

    fn approvers(&self, rule: &Rule) -> String {
        let name = |id: &TeamId| {
            self.teams.iter().find(|team| team.id == *id).map_or("a secret or deleted team", |team| &team.name)
        };
        let names: Vec<_> = rule.teams.iter().map(name).collect();
        if names.is_empty() { "people who may apply".to_owned() } else { names.join(" or ") }
    }

    fn import_blocks(&self) -> String {
        self.missing.iter().flatten().filter_map(Missing::import_block).collect::<Vec<_>>().join("\n")
    }
}

pub async fn render(here: &Here, id: RunId, filter: &Filter, paging: &Paging, problem: Problem, draft: &str) -> Reply {
    let (app, permit) = (here.app(), here.child::<ReadRun>(id).await?);
    let Listed { mut run, configuration, wait } = runs::read(app, &permit).await?;
    let (frame, header) = here.frame("runs", &view::run_name(&run)).await?;
    let summary = if run.planned.is_some() { review::summary(app, &permit).await? } else { None };
    let missing = match permit.also() {
        Ok(permit) if run.unsaved => Some(recovery::missing(app, &permit).await?),
        _ => None,
    };
    let tally = approvals::tally(app, &permit, &run).await?;
    let teams = if run.review.binding().any(|rule| !rule.teams.is_empty()) {
        teams::all(app, &permit).await?
    } else {
        Vec::new()
    };
    let review = tally.as_ref().filter(|tally| run.is_open_to_review() && tally.objection.is_none());
    let offers = Offers {
        review: review.is_some(),
        approve: review.is_some_and(|tally| !tally.has_approved),
        confirm: run.is_confirmable() && permit.may::<ConfirmRun>(),
        overrule: run.status == Status::PostPlanAwaitingDecision && permit.may::<OverridePolicies>(),
        discard: run.is_discardable() && permit.may::<DiscardRun>(),
        cancel: run.is_cancelable() && !run.is_discardable() && permit.may::<CancelRun>(),
        force_cancel: run.is_force_cancelable(app) && permit.may::<ForceCancelRun>(),
        force_execute: run.is_force_executable()
            && matches!(wait, Some(Wait::EarlierRun { .. }))
            && permit.may::<ForceExecuteRun>(),
        comment: permit.may::<CommentOnRun>(),
        configuration: configuration.as_ref().is_some_and(|one| one.has_archive())
            && !run.is_rollback()
            && permit.may::<DownloadConfiguration>(),
        plan_json: summary.is_some() && run.options.edit.is_none() && permit.may::<DownloadPlanJson>(),
    };
    let commit =
        configuration.filter(|_| !run.is_rollback()).and_then(|configuration| configuration.git).map(|commit| commit.0);
    let reviews = match &commit {
        Some(commit) if run.options.edit.is_none() => merges::reviews(app, &permit, &run, commit).await?,
        _ => Vec::new(),
    };
    let changes = match summary.as_ref().map(|summary| Changes::new(summary, filter, paging)) {
        Some(page) => {
            let diffs = review::attributes(app, &permit, &page.wanting_diffs()).await?;
            Some(page.with_diffs(diffs))
        }
        None => None,
    };
    let planning = Log::of(&permit, Phase::Plan).activity(app).await?;
    let applying = Log::of(&permit, Phase::Apply).activity(app).await?;
    // The stored count comes a moment after the run's end.
    run.warnings = run.warnings.max(applying.warnings() as i32);
    let failed = applying.operations.iter().filter(|one| one.failed_in_a_step()).map(|one| one.address.as_str());
    let mending = Mending {
        workspace_path: here.path(),
        csrf: frame.csrf.clone(),
        may_run: header.may_start_runs,
        may_edit: header.may_edit_resources(),
        tainted: states::index::tainted_among(app, &permit, failed.take(1000).collect()).await?,
    };
    let (nothing, planned) = (Default::default(), run.planned.as_deref().copied().unwrap_or_default());
    let (mending, only) = if run.status.is_final() { (Some(&mending), filter.resource.as_str()) } else { (None, "") };
    let progress = (!applying.operations.is_empty() || run.status == Status::Applying)
        .then(|| Progress::new(&applying, summary.as_ref().unwrap_or(&nothing), planned, mending, only));
    let gates = gates::read(app, &permit, &run).await?;
    let readers = match summary.as_ref().is_some_and(|summary| !summary.outputs.is_empty()) {
        true => Some(states::reads::readers(app, &permit.on_workspace()?).await?),
        false => None,
    };
    let timeline = timeline::read(app, &permit).await?;
    Ok(html(
        problem.status(),
        &RunPage {
            frame,
            header,
            run,
            wait,
            commit,
            reviews,
            changes,
            planning: &planning,
            applying: &applying,
            progress,
            missing,
            timeline,
            offers,
            tally,
            objections: gates.objections(),
            gates,
            readers,
            teams,
            problem,
            draft,
        },
    ))
}

#[get("/app/{organization}/workspaces/{workspace}/runs/{id}")]
pub async fn show(here: Here, item: Path<Item<RunId>>, filter: Query<Filter>, paging: Query<Paging>) -> Reply {
    render(&here, item.id, &filter, &paging, Problem::default(), "").await
}

/// The form of link that the CLIs print.
#[get("/app/{organization}/{workspace}/runs/{id}")]
pub async fn cli_link(here: Here, item: Path<Item<RunId>>) -> Reply {
    Ok(redirect(format!("{}/runs/{}", here.path(), item.id)))
}

#[get("/app/runs/{id}")]
pub async fn short_link(visitor: Visitor, id: Path<RunId>) -> Reply {
    let permit = visitor.actor().permit::<ReadRun>(&visitor.app, *id).await?;
    Ok(redirect(format!("/app/{}/workspaces/{}/runs/{id}", permit.organization().name, permit.workspace().name)))
}
