use actix_web::web::{Path, Query};
use actix_web::{HttpRequest, post};
use serde::Deserialize;
use terrace_model::id::RunId;
use terrace_model::plan::Filter;
use terrace_server::access::actions::ReadRun;
use terrace_server::runs::{self, approvals, timeline};

use super::review::render;
use crate::failure::{Problem, Reply, redirect};
use crate::request::{Form, Here, Item};
use crate::view::Paging;

#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
enum Decision {
    Approve,
    Reject,
    Confirm,
    Override,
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
    /// The resource that a comment is about.
    address: Option<String>,
}

#[post("/app/{organization}/workspaces/{workspace}/runs/{id}")]
pub async fn submit(
    here: Here,
    item: Path<Item<RunId>>,
    filter: Query<Filter>,
    paging: Query<Paging>,
    request: HttpRequest,
    Form(form): Form<Fields>,
) -> Reply {
    let (app, permit) = (here.app(), here.child::<ReadRun>(item.id).await?);
    let decided = match form.decision {
        Decision::Approve => approvals::approve(app, permit.also()?, &form.comment).await,
        Decision::Reject => approvals::reject(app, permit.also()?, &form.comment).await,
        Decision::Confirm => runs::confirm(app, permit.also()?, &form.comment).await,
        Decision::Override => terrace_server::gates::override_policies(app, permit.also()?, &form.comment).await,
        Decision::Discard => runs::discard(app, permit.also()?, &form.comment).await,
        Decision::Cancel => runs::cancel(app, permit.also()?, &form.comment).await,
        Decision::ForceCancel => runs::force_cancel(app, permit.also()?, &form.comment).await,
        Decision::ForceExecute => runs::force_execute(app, permit.also()?).await,
        Decision::Comment => {
            timeline::comment(app, permit.also()?, &form.comment, form.address.as_deref()).await.map(drop)
        }
    };
    match decided {
        // A reviewer goes on from where they were.
        Ok(()) if matches!(form.decision, Decision::Comment) => Ok(redirect(request.uri().to_string())),
        Ok(()) => Ok(redirect(format!("{}/runs/{}", here.path(), item.id))),
        Err(error) => render(&here, item.id, &filter, &paging, Problem::of(error)?, &form.comment).await,
    }
}
