use actix_web::web::{Path, Query};
use actix_web::{get, post};
use askama::Template;
use serde::Deserialize;
use terrace_model::gates::Level;
use terrace_model::id::PolicyId;
use terrace_server::access::actions::{CreatePolicy, UpdatePolicy};
use terrace_server::policies::trial::{self, Candidate, Trial};
use terrace_server::policies::{self, Changes, Policy, starters};

use crate::failure::{Problem, Reply, html, redirect};
use crate::frame::Frame;
use crate::request::{Form, Item, Member, NoFields};

#[derive(Default, Deserialize)]
#[serde(default)]
struct Fields {
    name: String,
    description: String,
    query: String,
    level: Level,
    text: String,
    /// Nothing is saved.
    is_trial: bool,
}

impl Fields {
    fn changes(&self) -> Changes {
        let [name, description, query, text] =
            [&self.name, &self.description, &self.query, &self.text].map(|field| Some(field.clone()));
        Changes { name, description, query, text, level: Some(self.level) }
    }
}

#[derive(Template)]
#[template(path = "policies/policy.html")]
struct PolicyPage {
    frame: Frame,
    id: Option<PolicyId>,
    form: Fields,
    trial: Option<Trial>,
    problem: Problem,
}

fn render(member: &Member, id: Option<PolicyId>, form: Fields, trial: Option<Trial>, problem: Problem) -> Reply {
    Ok(html(problem.status(), &PolicyPage { frame: member.frame("policies", "Policy"), id, form, trial, problem }))
}

async fn submit(member: &Member, id: Option<PolicyId>, form: Fields) -> Reply {
    let (app, changes) = (member.app(), form.changes());
    let outcome = match id {
        _ if form.is_trial => trial::run(app, member.permit.also()?, Candidate::Draft(changes)).await.map(Some),
        Some(id) => policies::update(app, member.child(id).await?, changes).await.map(|_| None),
        None => policies::create(app, member.permit.also()?, changes).await.map(|_| None),
    };
    match outcome {
        Ok(None) => Ok(redirect(member.path("/policies"))),
        Ok(trial) => render(member, id, form, trial, Problem::default()),
        Err(error) => render(member, id, form, None, Problem::of(error)?),
    }
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Start {
    starter: String,
}

#[get("/app/{organization}/policies/new")]
pub async fn blank(member: Member, start: Query<Start>) -> Reply {
    member.permit.also::<CreatePolicy>()?;
    let form = match starters::ALL.iter().find(|starter| starter.name == start.starter) {
        Some(starter) => {
            let [name, description, query, text] =
                [starter.name, starter.description, starter.query, starter.text].map(str::to_owned);
            Fields { name, description, query, text, level: Level::Mandatory, is_trial: false }
        }
        None => Fields {
            query: "data.terraform.deny".to_owned(),
            text: "package terraform\n\n".to_owned(),
            ..Fields::default()
        },
    };
    render(&member, None, form, None, Problem::default())
}

#[post("/app/{organization}/policies/new")]
pub async fn create(member: Member, Form(form): Form<Fields>) -> Reply {
    submit(&member, None, form).await
}

#[get("/app/{organization}/policies/{id}")]
pub async fn edit(member: Member, item: Path<Item<PolicyId>>) -> Reply {
    let Policy { name, description, query, level, text, .. } =
        policies::read(member.app(), &member.child(item.id).await?).await?;
    render(
        &member,
        Some(item.id),
        Fields { name, description, query, level, text, is_trial: false },
        None,
        Problem::default(),
    )
}

#[post("/app/{organization}/policies/{id}")]
pub async fn save(member: Member, item: Path<Item<PolicyId>>, Form(form): Form<Fields>) -> Reply {
    member.child::<UpdatePolicy>(item.id).await?;
    submit(&member, Some(item.id), form).await
}

#[post("/app/{organization}/policies/{id}/delete")]
pub async fn delete(member: Member, item: Path<Item<PolicyId>>, _: Form<NoFields>) -> Reply {
    policies::delete(member.app(), member.child(item.id).await?).await?;
    Ok(redirect(member.path("/policies")))
}
