//! What a run was made from, and its plan, as downloads.

use actix_web::get;
use actix_web::web::Path;
use terrace_model::id::{ConfigurationId, RunId};
use terrace_server::{configurations, runs};

use crate::failure::Reply;
use crate::request::{Here, Item};

#[get("/app/{organization}/workspaces/{workspace}/configuration-versions/{id}")]
pub async fn configuration(here: Here, item: Path<Item<ConfigurationId>>) -> Reply {
    let archive = configurations::download(here.app(), here.child(item.id).await?).await?;
    Ok(archive.respond("application/gzip", &format!("{}.tar.gz", item.id)))
}

#[get("/app/{organization}/workspaces/{workspace}/runs/{id}/plan.json")]
pub async fn plan(here: Here, item: Path<Item<RunId>>) -> Reply {
    let json = runs::plan_json(here.app(), here.child(item.id).await?).await?;
    Ok(json.respond("application/json", &format!("{}.json", item.id)))
}
