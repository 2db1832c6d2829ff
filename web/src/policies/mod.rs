//! Policies and policy sets.

mod policy;
mod set;

use actix_web::get;
use actix_web::web::{Query, ServiceConfig};
use askama::Template;
use terrace_server::policies::sets::{self, PolicySet};
use terrace_server::policies::trial::Trial;
use terrace_server::policies::{self, Policy, starters};

use crate::failure::{Reply, page};
use crate::frame::Frame;
use crate::request::Member;
use crate::view::{Pager, Paging};

pub fn routes(config: &mut ServiceConfig) {
    config.service((list, policy::blank, policy::create, policy::edit, policy::save, policy::delete));
    config.service((set::blank, set::create, set::edit, set::save, set::upload, set::try_out, set::delete));
}

#[derive(Template)]
#[template(path = "policies/list.html")]
struct ListPage {
    frame: Frame,
    sets: Vec<PolicySet>,
    pager: Pager,
    policies: Vec<Policy>,
}

/// How many of a trial's plans would have been stopped, and how many only warned of.
fn tally(trial: &Trial) -> (usize, usize) {
    let failed = trial.plans.iter().filter(|tried| !tried.failures.is_empty());
    let stopped = failed.clone().filter(|tried| tried.is_stopped()).count();
    (stopped, failed.count() - stopped)
}

#[get("/app/{organization}/policies")]
async fn list(member: Member, paging: Query<Paging>) -> Reply {
    let (app, permit) = (member.app(), member.permit.also()?);
    let (sets, policies) = tokio::try_join!(sets::list(app, &permit, "", paging.of(50)), policies::all(app, &permit))?;
    page(&ListPage {
        frame: member.frame("policies", "Policies"),
        pager: Pager::new(&sets, &[]),
        sets: sets.items,
        policies,
    })
}
