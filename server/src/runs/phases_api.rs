use actix_web::web::{Data, Path};
use actix_web::{HttpRequest, HttpResponse};
use sea_orm::EntityTrait;
use terrace_model::id::{ApplyId, PlanId};

use super::present::{self, Apply, Plan};
use super::terminal::{self, Sign};
use super::{Entity, log_reader, timeline};
use crate::access::Bearer;
use crate::jsonapi::*;
use crate::platform::client::Cli;
use crate::platform::db::Require;
use crate::{App, Result};

pub fn routes(api: &mut Routes) {
    api.get("/plans/{id}", plan, "Reads a plan");
    api.get("/plans/{id}/json-output", plan_json, "Downloads the plan's JSON, secrets included");
    api.get(
        "/plans/{id}/json-output-redacted",
        redacted,
        "Downloads what a `cloud` block draws its own run's diff from",
    );
    api.get("/applies/{id}", apply, "Reads an apply");
    let summary = "The `log-read-url`: gives the log between STX and ETX, and holds a read until there is more";
    api.get("/signed/log/{phase}/{reader}/{subject}/{expires}/{signature}", log_reader::read, summary)
        .filtered(&["offset", "limit"]);
}

async fn plan(app: Data<App>, Bearer(actor): Bearer, id: Path<PlanId>, request: HttpRequest) -> Result<Document<Plan>> {
    let permit = actor.permit(&app, id.run()).await?;
    let (run, moments) =
        (Entity::find_by_id(id.run()).require(app.db.reader()).await?, timeline::read(&app, &permit).await?);
    Ok(present::plan(&app, &actor.links(&app, &request), &run, &Vec::from_iter(&moments)).document())
}

async fn apply(
    app: Data<App>,
    Bearer(actor): Bearer,
    id: Path<ApplyId>,
    request: HttpRequest,
) -> Result<Document<Apply>> {
    let permit = actor.permit(&app, id.run()).await?;
    let (run, moments) =
        (Entity::find_by_id(id.run()).require(app.db.reader()).await?, timeline::read(&app, &permit).await?);
    if Cli::of(&request).is_some() {
        terminal::heard(&app, &actor, &run, Sign::AsksForApply).await?;
    }
    Ok(present::apply(&app, &actor.links(&app, &request), &run, &Vec::from_iter(&moments)).document())
}

async fn plan_json(app: Data<App>, Bearer(actor): Bearer, id: Path<PlanId>) -> Result<HttpResponse> {
    let json = super::plan_json(&app, actor.permit(&app, id.run()).await?).await?;
    Ok(json.respond("application/json", &format!("{id}.json")))
}

async fn redacted(app: Data<App>, Bearer(actor): Bearer, id: Path<PlanId>) -> Result<HttpResponse> {
    let json = super::redacted_plan(&app, &actor.permit(&app, id.run()).await?).await?;
    Ok(json.respond("application/json", &format!("{id}-redacted.json")))
}
