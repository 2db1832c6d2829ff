//! What starts a workspace's runs by itself, and what checks them.

mod forms;
mod map;

use actix_web::get;
use actix_web::web::ServiceConfig;
use askama::Template;
use strum::VariantArray;
use terrace_model::gates::{Level, Stage};
use terrace_server::policies::links;
use terrace_server::run_triggers::{self, Direction, Named};
use terrace_server::schedules::{self, Operation, Schedule};
use terrace_server::states::reads::{self, Readers};
use terrace_server::tasks::attachments::{self, Attachment};
use terrace_server::tasks::{self, Task};

use self::forms::Typed;
use crate::failure::{Problem, Reply, html};
use crate::frame::{Frame, Header};
use crate::request::Here;
use crate::view;

pub fn routes(config: &mut ServiceConfig) {
    config.service((show, map::show, forms::add_trigger, forms::delete_trigger, forms::set_auto_apply));
    config.service((forms::add_schedule, forms::delete_schedule, forms::attach, forms::detach));
}

#[derive(Template)]
#[template(path = "automation/workspace.html")]
struct AutomationPage {
    frame: Frame,
    header: Header,
    sources: Vec<Named>,
    followers: Vec<Named>,
    readers: Readers,
    schedules: Vec<Schedule>,
    tasks: Vec<Task>,
    attachments: Vec<Attachment>,
    policy_sets: Vec<String>,
    form: Typed,
    problem: Problem,
}

impl AutomationPage {
    fn attachment_of(&self, task: &Task) -> Option<&Attachment> {
        self.attachments.iter().find(|one| one.task_id == task.id)
    }

    fn unattached(&self) -> Vec<&Task> {
        self.tasks.iter().filter(|task| self.attachment_of(task).is_none()).collect()
    }
}

fn operation(operation: &Operation) -> &'static str {
    match operation {
        Operation::PlanAndApply => "Plan and apply",
        Operation::PlanOnly => "Plan only",
        Operation::RefreshOnly => "Refresh only",
        Operation::Destroy => "Destroy",
    }
}

async fn render(here: &Here, form: Typed, problem: Problem) -> Reply {
    let (app, permit, (frame, header)) =
        (here.app(), here.permit.also()?, here.frame("automation", "Automation").await?);
    let page = AutomationPage {
        frame,
        header,
        sources: run_triggers::list(app, &permit, Direction::Inbound).await?,
        followers: run_triggers::list(app, &permit, Direction::Outbound).await?,
        readers: reads::readers(app, &permit).await?,
        schedules: schedules::list(app, &permit).await?,
        tasks: tasks::list(app, &permit.on_organization()?).await?,
        attachments: attachments::list(app, &permit).await?,
        policy_sets: links::names_over(app, &permit).await?,
        form,
        problem,
    };
    Ok(html(page.problem.status(), &page))
}

#[get("/app/{organization}/workspaces/{workspace}/automation")]
async fn show(here: Here) -> Reply {
    render(&here, Typed::default(), Problem::default()).await
}
