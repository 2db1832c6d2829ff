//! Configuration versions that are uploaded. Those that come from a commit are made in `vcs`.

pub(crate) mod api;
pub(crate) mod entity;

use bytes::Bytes;
pub use entity::Model as Configuration;
use futures_util::Stream;
use sea_orm::{ColumnTrait, EntityTrait, QueryFilter, QueryOrder};
use serde_json::json;

use self::entity::{Column, Entity, Status, archive};
use crate::access::Permit;
use crate::access::actions::*;
use crate::platform::Download;
use crate::platform::blobs::Blob;
use crate::platform::db::Require;
use crate::platform::paging::{Page, PageRequest};
use crate::runs::queue::Queue;
use crate::runs::{NewRun, Origin};
use crate::{App, Error, Result, audit};

pub struct NewConfiguration {
    pub speculative: bool,
    pub auto_queue_runs: bool,
}

pub async fn create(app: &App, permit: Permit<CreateConfiguration>, new: NewConfiguration) -> Result<Configuration> {
    let configuration = Configuration {
        speculative: new.speculative,
        auto_queue_runs: new.auto_queue_runs,
        creator_id: permit.actor().user_id(),
        ..Configuration::new(permit.target(), Status::Pending)
    };
    let tx = app.db.begin().await?;
    tx.insert(&configuration).await?;
    audit::record(&tx, &permit, json!({"configuration": configuration.id})).await?;
    tx.commit().await?;
    Ok(configuration)
}

/// The archive is not opened here: it is untrusted, and the worker that unpacks it says what is wrong with it.
pub async fn upload(
    app: &App,
    permit: Permit<UploadConfiguration>,
    bytes: impl Stream<Item = Result<Bytes>>,
) -> Result<()> {
    let blob = app.blobs.store(bytes).await?;
    app.blobs.unless_unused(&blob, accept(app, &permit, &blob).await).await
}

/// Says whether the blob was kept. It is not if this repeats an upload whose answer was lost.
async fn accept(app: &App, permit: &Permit<UploadConfiguration>, blob: &Blob) -> Result<bool> {
    let mut queue = Queue::open(app, permit.workspace().id).await?;
    let mut configuration = Entity::find_by_id(permit.target()).require(queue.tx.db()).await?;
    if configuration.status != Status::Pending {
        return match archive(configuration.id).find(queue.tx.db()).await? {
            Some(earlier) if earlier.sha256 == blob.sha256 => Ok(false),
            _ => Err(Error::conflict("This configuration version already has its archive. Create a new one.")),
        };
    }
    queue.fill(&mut configuration, blob).await?;
    audit::record(&queue.tx, permit, json!({"size": blob.size, "sha256": blob.sha256})).await?;
    if configuration.auto_queue_runs {
        let auto_apply = (!permit.may::<ConfirmRun>()).then_some(false);
        queue.add(permit.actor(), &configuration, NewRun { auto_apply, ..NewRun::from(Origin::Upload) }).await?;
    }
    queue.commit().await.map(|_| true)
}

pub async fn list(app: &App, permit: &Permit<ListConfigurations>, page: PageRequest) -> Result<Page<Configuration>> {
    let own = Entity::find().filter(Column::WorkspaceId.eq(permit.target()));
    page.fetch(app.db.reader(), own.order_by_desc(Column::CreatedAt)).await
}

pub async fn read(app: &App, permit: &Permit<ReadConfiguration>) -> Result<Configuration> {
    Entity::find_by_id(permit.target()).require(app.db.reader()).await
}

pub async fn download(app: &App, permit: Permit<DownloadConfiguration>) -> Result<Download> {
    let blob = archive(permit.target()).require(app.db.reader()).await?;
    audit::record_read(app, &permit).await?;
    app.blobs.download(&blob).await
}
