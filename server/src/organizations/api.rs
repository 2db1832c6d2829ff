use actix_web::web::{Data, Path, ServiceConfig};
use actix_web::{get, post};
use serde::Deserialize;
use serde_json::json;

use super::Organization;
use crate::access::Bearer;
use crate::access::actions::{CreateWorkspace, ReadOrganization};
use crate::jsonapi::{Body, Document, Query, Resource};
use crate::{App, Error, Result};

pub fn routes(config: &mut ServiceConfig) {
    config.service((list, create, read, entitlements, list_projects));
}

#[get("/organizations")]
async fn list(app: Data<App>, Bearer(actor): Bearer, query: Query) -> Result<Document> {
    let permit = actor.permit(&app, actor.user_id().ok_or(Error::NotFound)?).await?;
    // Whoever is listed an organization is one of its owners.
    Ok(Document::page(super::list(&app, &permit, query.page()?).await?.map(|own| present(&own, true))))
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct NewOrganization {
    name: String,
    email: String,
}

#[post("/organizations")]
async fn create(app: Data<App>, Bearer(actor): Bearer, body: Body) -> Result<Document> {
    let permit = actor.permit(&app, actor.user_id().ok_or(Error::NotFound)?).await?;
    let new: NewOrganization = body.read(&app).await?.attributes;
    Ok(Document::created(present(&super::create(&app, permit, &new.name, &new.email).await?, true)))
}

#[get("/organizations/{name}")]
async fn read(app: Data<App>, Bearer(actor): Bearer, name: Path<String>) -> Result<Document> {
    let permit = actor.permit_organization::<ReadOrganization>(&app, &name).await?;
    Ok(Document::one(present(permit.organization(), permit.may::<CreateWorkspace>())))
}

#[get("/organizations/{name}/entitlement-set")]
async fn entitlements(app: Data<App>, Bearer(actor): Bearer, name: Path<String>) -> Result<Document> {
    let permit = actor.permit_organization::<ReadOrganization>(&app, &name).await?;
    let attributes = json!({"operations": true, "state-storage": true, "vcs-integrations": true});
    Ok(Document::one(Resource::new("entitlement-sets", permit.target(), attributes)))
}

#[get("/organizations/{name}/projects")]
async fn list_projects(app: Data<App>, Bearer(actor): Bearer, name: Path<String>, query: Query) -> Result<Document> {
    let permit = actor.permit_organization(&app, &name).await?;
    let projects = super::projects(&app, &permit, query.list("filter[names]")?, query.page()?).await?;
    Ok(Document::page(projects.map(|project| {
        let resource = Resource::new("projects", project.id, json!({"name": project.name}));
        resource.with("organization", "organizations", &permit.organization().name)
    })))
}

pub fn present(organization: &Organization, may_create_workspaces: bool) -> Resource {
    let attributes = json!({
        "name": organization.name,
        "email": organization.email,
        "external-id": organization.id,
        "created-at": organization.created_at,
        "permissions": {"can-create-workspace": may_create_workspaces},
    });
    Resource::new("organizations", &organization.name, attributes)
        .with("default-project", "projects", organization.default_project_id)
        .addressable()
}
