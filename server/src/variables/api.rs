use actix_web::web::{Data, Path, ServiceConfig};
use actix_web::{HttpResponse, delete, get, patch, post};
use serde_json::json;
use terrace_model::id::{VariableId, WorkspaceId, kind};

use super::Shown;
use crate::access::{Action, Actor, Bearer, Permit};
use crate::jsonapi::{Body, Document, Resource};
use crate::{App, Result};

pub fn routes(config: &mut ServiceConfig) {
    config.service((list, create, read, update, remove));
}

type Address = Path<(WorkspaceId, VariableId)>;

async fn permit<A: Action<Target = kind::Variable>>(app: &App, actor: &Actor, at: &Address) -> Result<Permit<A>> {
    actor.permit::<A>(app, at.1).await?.within(at.0)
}

#[get("/workspaces/{id}/vars")]
async fn list(app: Data<App>, Bearer(actor): Bearer, id: Path<WorkspaceId>) -> Result<Document> {
    Ok(Document::all(super::list(&app, &actor.permit(&app, *id).await?).await?.into_iter().map(present).collect()))
}

#[post("/workspaces/{id}/vars")]
async fn create(app: Data<App>, Bearer(actor): Bearer, id: Path<WorkspaceId>, body: Body) -> Result<Document> {
    let permit = actor.permit(&app, *id).await?;
    Ok(Document::created(present(super::create(&app, permit, body.read(&app).await?.attributes).await?)))
}

#[get("/workspaces/{workspace}/vars/{id}")]
async fn read(app: Data<App>, Bearer(actor): Bearer, at: Address) -> Result<Document> {
    Ok(Document::one(present(super::read(&app, &permit(&app, &actor, &at).await?).await?)))
}

#[patch("/workspaces/{workspace}/vars/{id}")]
async fn update(app: Data<App>, Bearer(actor): Bearer, at: Address, body: Body) -> Result<Document> {
    let permit = permit(&app, &actor, &at).await?;
    Ok(Document::one(present(super::update(&app, permit, body.read(&app).await?.attributes).await?)))
}

#[delete("/workspaces/{workspace}/vars/{id}")]
async fn remove(app: Data<App>, Bearer(actor): Bearer, at: Address) -> Result<HttpResponse> {
    super::delete(&app, permit(&app, &actor, &at).await?).await?;
    Ok(HttpResponse::NoContent().finish())
}

fn present(variable: Shown) -> Resource {
    let attributes = json!({
        "key": variable.key,
        "value": variable.value,
        "description": variable.description,
        "category": variable.category,
        "hcl": variable.hcl,
        "sensitive": variable.value.is_none(),
        "apply-only": variable.apply_only,
    });
    Resource::new("vars", variable.id, attributes).with("configurable", "workspaces", variable.workspace)
}
