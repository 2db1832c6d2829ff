use actix_web::web::{Data, Path};
use chrono::{DateTime, Utc};
use schemars::JsonSchema;
use serde::Deserialize;
use terrace_model::id::{CommentId, RunEventId, RunId};

use super::timeline::{self, Moment};
use crate::access::Bearer;
use crate::jsonapi::*;
use crate::{App, Error, Result, accounts};

const INCLUDES: &[&str] = &["actor", "comment"];

pub fn routes(api: &mut Routes) {
    api.get("/runs/{id}/run-events", events, "Lists what happened to a run").including(INCLUDES);
    api.get("/run-events/{id}", event, "Reads an event").including(INCLUDES);
    api.get("/runs/{id}/comments", comments, "Lists a run's comments");
    api.post("/runs/{id}/comments", comment, "Comments on a run");
    api.get("/comments/{id}", read_comment, "Reads a comment");
}

shape! {
    RunEvent is "run-events" from (moment: &Moment) {
        /// The status that the run entered, or `commented`, or `note`.
        action: String = moment.status.map_or(if moment.is_comment { "commented" } else { "note" }, Into::into),
        description: Option<String> = moment.note,
        actor_name: Option<String> = moment.actor_name,
        created_at: DateTime<Utc> = moment.at,
    }

    Comment is "comments" from (moment: &Moment) {
        body: String = moment.note.as_deref().unwrap_or_default(),
        resource_address: Option<String> = moment.address,
    }
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
struct NewComment {
    /// Markdown.
    body: String,
    /// One of the plan's changes, if the comment is about one.
    resource_address: Option<String>,
}

fn as_comment(moment: &Moment) -> Option<Resource<Comment>> {
    let comment = || {
        Resource::new(moment.public_id.comment(), Comment::of(moment)).with("run-event", "run-events", moment.public_id)
    };
    moment.is_comment.then(comment)
}

async fn present(app: &App, moments: &[Moment], query: &Query) -> Result<Presented<RunEvent>> {
    let (includes, mut included) = (query.includes(INCLUDES)?, Included::default());
    included.add(moments.iter().filter(|_| includes.has("comment")).filter_map(as_comment));
    if includes.has("actor") {
        included.add(accounts::api::users(app, moments.iter().filter_map(|moment| moment.actor_id)).await?);
    }
    let present =
        |moment: &Moment| {
            Resource::new(moment.public_id, RunEvent::of(moment))
                .maybe_with("actor", "users", moment.actor_id)
                .maybe_with("comment", "comments", moment.is_comment.then(|| moment.public_id.comment()))
        };
    Ok(Presented { resources: moments.iter().map(present).collect(), included })
}

async fn events(app: Data<App>, Bearer(actor): Bearer, id: Path<RunId>, query: Query) -> Result<List<RunEvent>> {
    let presented = present(&app, &timeline::read(&app, &actor.permit(&app, *id).await?).await?, &query).await?;
    Ok(List::all(presented.resources).including(presented.included))
}

async fn event(
    app: Data<App>,
    Bearer(actor): Bearer,
    id: Path<RunEventId>,
    query: Query,
) -> Result<Document<RunEvent>> {
    present(&app, &[timeline::read_one(&app, &actor.permit(&app, *id).await?).await?], &query).await?.one()
}

async fn comments(app: Data<App>, Bearer(actor): Bearer, id: Path<RunId>) -> Result<List<Comment>> {
    Ok(List::all(timeline::read(&app, &actor.permit(&app, *id).await?).await?.iter().filter_map(as_comment)))
}

async fn comment(
    app: Data<App>,
    Bearer(actor): Bearer,
    id: Path<RunId>,
    body: Body<NewComment>,
) -> Result<Created<Comment>> {
    let permit = actor.permit(&app, *id).await?;
    let given = body.read(&app).await?.attributes;
    let moment = timeline::comment(&app, permit, &given.body, given.resource_address.as_deref()).await?;
    as_comment(&moment).map(Resource::created).ok_or(Error::NotFound)
}

async fn read_comment(app: Data<App>, Bearer(actor): Bearer, id: Path<CommentId>) -> Result<Document<Comment>> {
    let moment = timeline::read_one(&app, &actor.permit(&app, id.event()).await?).await?;
    as_comment(&moment).map(Resource::document).ok_or(Error::NotFound)
}
