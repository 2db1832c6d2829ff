//! What assessments have found, across an organization and in one workspace.

use actix_web::web::{Query, ServiceConfig};
use actix_web::{get, post};
use askama::Template;
use chrono::{DateTime, Utc};
use serde::Deserialize;
use terrace_model::health::Findings;
use terrace_model::plan::{FailedCheck, Filter, Kind, Row, Summary};
use terrace_server::Error;
use terrace_server::access::actions::ReadRun;
use terrace_server::assessments::{self, Health, Overview, Repair};
use terrace_server::runs::{Origin, review};
use terrace_server::workspaces;

use crate::changes::Changes;
use crate::failure::{Problem, Reply, html, page, redirect};
use crate::frame::{Frame, Header};
use crate::request::{Form, Here, Member};
use crate::view::{self, Badge, Pager, Paging};

pub fn routes(config: &mut ServiceConfig) {
    config.service((dashboard, show, act));
}

#[derive(Template)]
#[template(path = "health/dashboard.html")]
struct DashboardPage {
    frame: Frame,
    overview: Overview,
    pager: Pager,
}

#[derive(Template)]
#[template(path = "health/workspace.html")]
struct WorkspacePage<'a> {
    frame: Frame,
    header: Header,
    health: Option<Health>,
    is_under_way: bool,
    changes: Changes<'a>,
    failed_checks: Vec<FailedCheck>,
    problem: Problem,
}

impl WorkspacePage<'_> {
    fn drifted_since(&self, row: &Row) -> Option<DateTime<Utc>> {
        let drifted = &self.health.as_ref()?.findings.drifted;
        row.members.iter().filter_map(|member| drifted.get(&member.address)).min().copied()
    }
}

fn badge(findings: &Findings) -> Badge {
    let (tone, label) = match findings {
        _ if findings.error.is_some() => ("danger", "Assessment failed"),
        _ if !findings.drifted.is_empty() => ("attention", "Drifted"),
        _ if !findings.failed_checks.is_empty() => ("attention", "Check failed"),
        _ => ("success", "Healthy"),
    };
    Badge { tone, label }
}

#[get("/app/{organization}/health")]
async fn dashboard(member: Member, paging: Query<Paging>) -> Reply {
    let overview = assessments::overview(member.app(), &member.permit.also()?, paging.of(50)).await?;
    page(&DashboardPage {
        frame: member.frame("health", "Health"),
        pager: Pager::new(&overview.assessed, &[]),
        overview,
    })
}

async fn render(here: &Here, filter: &Filter, paging: &Paging, problem: Problem) -> Reply {
    let (app, permit, (frame, header)) = (here.app(), here.permit.also()?, here.frame("health", "Health").await?);
    let (health, is_under_way) =
        tokio::try_join!(assessments::read(app, &permit), assessments::is_under_way(app, &permit))?;
    let (mut plan, mut found) = (None, Summary::default());
    if let Some(run) = health.as_ref().filter(|health| !health.is_well).and_then(|health| health.plan_run_id) {
        found = review::summary(app, plan.insert(here.child::<ReadRun>(run).await?)).await?.unwrap_or_default();
    }
    let drift = Summary { drift: found.drift, ..Summary::default() };
    let mut changes = Changes::new(&drift, filter, paging);
    if let Some(plan) = &plan {
        let diffs = review::attributes(app, plan, &changes.wanting_diffs()).await?;
        changes = changes.with_diffs(diffs);
    }
    Ok(html(
        problem.status(),
        &WorkspacePage { frame, header, health, is_under_way, changes, failed_checks: found.failed_checks, problem },
    ))
}

#[get("/app/{organization}/workspaces/{workspace}/health")]
async fn show(here: Here, filter: Query<Filter>, paging: Query<Paging>) -> Reply {
    render(&here, &filter, &paging, Problem::default()).await
}

#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
enum Act {
    Assess,
    Restore,
    Accept,
    TurnOn,
    TurnOff,
}

#[derive(Deserialize)]
struct Fields {
    act: Act,
}

#[post("/app/{organization}/workspaces/{workspace}/health")]
async fn act(here: Here, Form(form): Form<Fields>) -> Reply {
    let (app, permit) = (here.app(), &here.permit);
    let repair = async |how| {
        Ok::<_, Error>(format!("/runs/{}", assessments::repair(app, permit.also()?, how, Origin::Browser).await?.id))
    };
    let turn = async |is_on| {
        let changes = workspaces::Changes { is_assessed: Some(is_on), ..Default::default() };
        workspaces::update(app, permit.also()?, changes).await.map(|_| "/health".to_owned())
    };
    let next = match form.act {
        Act::Assess => assessments::assess_now(app, permit.also()?).await.map(|()| "/health".to_owned()),
        Act::Restore => repair(Repair::Restore).await,
        Act::Accept => repair(Repair::Accept).await,
        Act::TurnOn => turn(true).await,
        Act::TurnOff => turn(false).await,
    };
    match next {
        Ok(rest) => Ok(redirect(here.path() + &rest)),
        Err(error) => render(&here, &Filter::default(), &Paging::default(), Problem::of(error)?).await,
    }
}
