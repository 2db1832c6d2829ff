//! A plain remote's webhook. Its URL is the secret, and its body is ignored: it only means "poll now".

use actix_web::web::{Data, Path};
use actix_web::{HttpResponse, post};
use futures_util::TryStreamExt;
use sea_orm::{ColumnTrait, EntityTrait, QueryFilter};
use terrace_model::id::WebhookId;

use crate::jsonapi::Body;
use crate::platform::db::Require;
use crate::workspaces::Workspace;
use crate::workspaces::entity::{Column, Entity};
use crate::{App, Error, Result, jobs};

#[post("/webhooks/git/{id}")]
pub async fn receive(app: Data<App>, id: Path<String>, body: Body) -> Result<HttpResponse> {
    let id: WebhookId = id.parse().map_err(|_| Error::NotFound)?;
    let hooked = || Entity::find().filter(Column::WebhookId.eq(id));
    hooked().require(app.db.reader()).await?;
    app.throttles.request(id.to_string())?;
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
