use actix_web::web::{Path, Query};
use actix_web::{get, post};
use askama::Template;
use serde::Deserialize;
use terrace_model::approval::{self, Rule};
use terrace_model::git::Commit;
use terrace_model::id::{RunId, TeamId};
use terrace_model::lifecycle::{PhaseStatus, Status};
use terrace_model::missing::Missing;
use terrace_model::plan::{Action, AttributeChange, ResourceChange, Shown, Summary};
use terrace_server::access::actions::{
    CancelRun, CommentOnRun, ConfirmRun, DiscardRun, ForceCancelRun, ForceExecuteRun, ReadRun,
};
use terrace_server::recovery;
use terrace_server::runs::approvals::{self, Tally};
use terrace_server::runs::timeline::{self, Moment};
use terrace_server::runs::{self, Listed, Run, Wait};
use terrace_server::teams::{self, Team};
use terrace_server::vcs::pulls::merges::{self, Review};

use crate::failure::{Problem, Reply, html, redirect};
use crate::frame::{Frame, Header};
use crate::request::{Form, Here, Item, Visitor};
use crate::view::{self, Pager, Paging};

#[derive(Deserialize)]
struct Filter {
    action: Option<Action>,
}

/// One page of a plan's changes.
struct Changes {
    /// Of the whole plan, riskiest first.
    tally: Vec<(Action, usize)>,
    filter: Option<Action>,
    resources: Vec<ResourceChange>,
    pager: Pager,
    outputs: Vec<AttributeChange>,
    drift: Vec<ResourceChange>,
}

/// The buttons that apply now, to this person.
struct Offers {
    review: bool,
    approve: bool,
    confirm: bool,
    discard: bool,
    cancel: bool,
    force_cancel: bool,
    force_execute: bool,
    comment: bool,
}

#[derive(Template)]
#[template(path = "runs/run.html")]
struct RunPage {
    frame: Frame,
    header: Header,
    run: Run,
    wait: Option<Wait>,
    commit: Option<Commit>,
    reviews: Vec<Review>,
    changes: Option<Changes>,
    missing: Option<Vec<Missing>>,
    timeline: Vec<Moment>,
    offers: Offers,
    tally: Option<Tally>,
    /// Those that the reader may see.
    teams: Vec<Team>,
    problem: Problem,
}

impl Changes {
    fn new(Summary { mut resources, outputs, drift }: Summary, filter: Option<Action>, paging: &Paging) -> Self {
        let tally = resources.chunk_by(|a, b| a.action == b.action).map(|same| (same[0].action, same.len())).collect();
        resources.retain(|resource| filter.is_none_or(|action| resource.action == action));
        let page = paging.of(100).of(resources);
        let pager = Pager::new(&page, &[("action", filter.map_or("", Into::into))]);
        Self { tally, filter, resources: page.items, pager, outputs, drift }
    }
}

impl RunPage {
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

async fn render(here: &Here, id: RunId, filter: &Filter, paging: &Paging, problem: Problem) -> Reply {
    let (app, permit) = (here.app(), here.child::<ReadRun>(id).await?);
    let Listed { run, configuration, wait } = runs::read(app, &permit).await?;
    let (frame, header) = here.frame("runs", &format!("Run #{}", run.number)).await?;
    let summary = if run.planned.is_some() { runs::summary(app, &permit).await? } else { None };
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
        discard: run.is_discardable() && permit.may::<DiscardRun>(),
        cancel: run.is_cancelable() && !run.is_discardable() && permit.may::<CancelRun>(),
        force_cancel: run.is_force_cancelable(app) && permit.may::<ForceCancelRun>(),
        force_execute: run.is_force_executable()
            && matches!(wait, Some(Wait::EarlierRun { .. }))
            && permit.may::<ForceExecuteRun>(),
        comment: permit.may::<CommentOnRun>(),
    };
    let commit = configuration.and_then(|configuration| configuration.git).map(|commit| commit.0);
    let reviews = match &commit {
        Some(commit) => merges::reviews(app, &permit, &run, commit).await?,
        None => Vec::new(),
    };
    let (changes, timeline) =
        (summary.map(|summary| Changes::new(summary, filter.action, paging)), timeline::read(app, &permit).await?);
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
            missing,
            timeline,
            offers,
            tally,
            teams,
            problem,
        },
    ))
}

#[get("/app/{organization}/workspaces/{workspace}/runs/{id}")]
pub async fn show(here: Here, item: Path<Item<RunId>>, filter: Query<Filter>, paging: Query<Paging>) -> Reply {
    render(&here, item.id, &filter, &paging, Problem::default()).await
}

#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
enum Decision {
    Approve,
    Reject,
    Confirm,
    Discard,
    Cancel,
    ForceCancel,
    ForceExecute,
    Comment,
}

#[derive(Deserialize)]
struct Fields {
    decision: Decision,
    #[serde(default)]
    comment: String,
}

#[post("/app/{organization}/workspaces/{workspace}/runs/{id}")]
pub async fn decide(
    here: Here,
    item: Path<Item<RunId>>,
    filter: Query<Filter>,
    paging: Query<Paging>,
    Form(form): Form<Fields>,
) -> Reply {
    let (app, permit) = (here.app(), here.child::<ReadRun>(item.id).await?);
    let decided = match form.decision {
        Decision::Approve => approvals::approve(app, permit.also()?, &form.comment).await,
        Decision::Reject => approvals::reject(app, permit.also()?, &form.comment).await,
        Decision::Confirm => runs::confirm(app, permit.also()?, &form.comment).await,
        Decision::Discard => runs::discard(app, permit.also()?, &form.comment).await,
        Decision::Cancel => runs::cancel(app, permit.also()?, &form.comment).await,
        Decision::ForceCancel => runs::force_cancel(app, permit.also()?, &form.comment).await,
        Decision::ForceExecute => runs::force_execute(app, permit.also()?).await,
        Decision::Comment => timeline::comment(app, permit.also()?, &form.comment).await.map(drop),
    };
    match decided {
        Ok(()) => Ok(redirect(format!("{}/runs/{}", here.path(), item.id))),
        Err(error) => render(&here, item.id, &filter, &paging, Problem::of(error)?).await,
    }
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
