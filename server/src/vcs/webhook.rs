//! Where webhooks arrive.

use actix_web::web::{Data, Path};
use actix_web::{HttpRequest, HttpResponse, post};
use futures_util::TryStreamExt;
use sea_orm::{ColumnTrait, EntityTrait, QueryFilter};
use terrace_model::id::WebhookId;

use super::{connections, deliveries};
use crate::jsonapi::Body;
use crate::platform::db::Require;
use crate::workspaces::Workspace;
use crate::workspaces::entity::{Column, Entity};
use crate::{App, Error, Result, jobs};

/// Its URL is the secret, and its body is ignored: it only means "poll now".
#[post("/webhooks/git/{id}")]
pub async fn from_remote(app: Data<App>, id: Path<String>, body: Body) -> Result<HttpResponse> {
    let id: WebhookId = id.parse().map_err(|_| Error::NotFound)?;
    let hooked = || Entity::find().filter(Column::WebhookId.eq(id));
    hooked().require(app.db.reader()).await?;
    app.throttles.request(id.to_string()).await?;
    body.stream(app.settings.limits.webhook())?.try_for_each(async |_| Ok(())).await?;

    let tx = app.db.begin().await?;
    let workspace = tx.lock(hooked()).await?;
    jobs::request_checkout(&tx, workspace.repository_id.ok_or(Error::NotFound)?).await?;
    if workspace.connected_at.is_some() {
        // There was a push, so even the first commit that is found starts a run.
        tx.save(&Workspace { connected_at: None, ..workspace }).await?;
    }
    tx.commit().await?;
    Ok(HttpResponse::Accepted().finish())
}

/// The connection picks the parser, because Gitea sends GitHub's headers too.
/// It is never throttled: GitLab turns off a webhook that is refused.
#[post("/webhooks/vcs/{id}")]
pub async fn from_service(app: Data<App>, id: Path<String>, request: HttpRequest, body: Body) -> Result<HttpResponse> {
    let connection = connections::find(app.db.reader(), id.parse().map_err(|_| Error::NotFound)?).await?;
    let (forge, secret) = (connection.service.forge(), connection.hook_secret(&app)?);
    let header =
        |name: &str| Some(request.headers().get(name)?.to_str().ok()?.to_owned()).filter(|text| !text.is_empty());
    let proof = header(forge.dialect().proof_header).ok_or(Error::Unauthorized)?;
    let (event, key) = (header(forge.dialect().event_header), header(forge.dialect().delivery_header));
    let body = body.bytes(app.settings.limits.webhook()).await?;
    let reading = move || match forge.is_genuine(&proof, &body, &secret) {
        true => deliveries::Received::read(forge, &event.unwrap_or_default(), key, &body),
        false => Err(Error::Unauthorized),
    };
    deliveries::accept(&app, &connection, tokio::task::spawn_blocking(reading).await??).await?;
    Ok(HttpResponse::Accepted().finish())
}
