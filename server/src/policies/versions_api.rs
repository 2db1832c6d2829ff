use actix_web::HttpRequest;
use actix_web::web::{Data, Path};
use chrono::{DateTime, Utc};
use serde::Deserialize;
use terrace_model::id::{PolicySetId, PolicyVersionId, UserId};

use super::versions::{self, Status, Version};
use crate::access::{Actor, Bearer};
use crate::jsonapi::*;
use crate::platform::links::Signed;
use crate::{App, Result, accounts};

pub fn routes(api: &mut Routes) {
    api.post("/policy-sets/{id}/versions", create, "Creates a version, and gives the link to upload its files to");
    api.get("/policy-set-versions/{id}", read, "Reads a version");
    api.put(
        "/signed/policies/{sender}/{subject}/{expires}/{signature}",
        upload,
        "The `upload` link: takes a .tar.gz with policies.hcl",
    );
}

shape! {
    pub PolicySetVersion is "policy-set-versions" from (version: &Version) {
        source: String = if version.commit_sha.is_some() { "vcs" } else { "tfe-api" },
        status: Status = version.status,
        error_message: Option<String> = version.error,
        ingress_attributes: Option<PolicyIngress> = version.commit_sha.as_deref().map(PolicyIngress::of),
        created_at: DateTime<Utc> = version.created_at,
        updated_at: DateTime<Utc> = version.updated_at,
    }

    PolicyIngress from (commit: &str) {
        commit_sha: String = commit,
    }
}

pub fn present(app: &App, actor: &Actor, request: &HttpRequest, version: &Version) -> Resource<PolicySetVersion> {
    let resource =
        Resource::new(version.id, PolicySetVersion::of(version)).with("policy-set", "policy-sets", version.set_id);
    let links = actor.links(app, request);
    let upload = links.signed(&format!("policies/{}", links.reader()), version.id, app.settings.cli_timeout);
    if version.status == Status::Pending { resource.linked("upload", upload) } else { resource }.addressable()
}

async fn create(
    app: Data<App>,
    Bearer(actor): Bearer,
    id: Path<PolicySetId>,
    request: HttpRequest,
) -> Result<Created<PolicySetVersion>> {
    let version = versions::create(&app, actor.permit(&app, *id).await?).await?;
    Ok(present(&app, &actor, &request, &version).created())
}

async fn read(
    app: Data<App>,
    Bearer(actor): Bearer,
    id: Path<PolicyVersionId>,
    request: HttpRequest,
) -> Result<Document<PolicySetVersion>> {
    let version = versions::read(&app, &actor.permit(&app, *id).await?).await?;
    Ok(present(&app, &actor, &request, &version).document())
}

#[derive(Deserialize)]
struct From {
    sender: UserId,
}

async fn upload(app: Data<App>, from: Path<From>, signed: Path<Signed<PolicyVersionId>>, body: Body) -> Result<Stored> {
    let id = signed.verify(&app, &format!("policies/{}", from.sender))?;
    let permit = accounts::actor(&app, Some(from.sender)).await?.permit(&app, id).await?;
    versions::upload(&app, permit, body.bytes(app.settings.limits.policies()).await?).await.map(|()| Empty)
}
