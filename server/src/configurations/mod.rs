//! Configuration versions that are uploaded. Those that come from a commit are made in `vcs`.

pub(crate) mod api;
pub(crate) mod entity;

use bytes::Bytes;
pub use entity::Model as Configuration;
use futures_util::Stream;
use sea_orm::sea_query::Expr;
use sea_orm::{ColumnTrait, EntityTrait, QueryFilter, QueryOrder};
use serde_json::json;
use terrace_model::id::{ConfigurationId, RunId};
use terrace_model::lifecycle;

use self::entity::{Column, Entity, Status, archive};
use crate::access::actions::*;
use crate::access::{Action, Permit};
use crate::platform::Download;
use crate::platform::blobs::Blob;
use crate::platform::client::Backend;
use crate::platform::db::{Require, Tx, now};
use crate::platform::paging::{Page, PageRequest};
use crate::runs::queue::Queue;
use crate::runs::{NewRun, Origin};
use crate::{App, Error, Result, audit, runs, workspaces};

const EXPIRED: &str = "The upload did not come in time. Create a new configuration version.";

pub struct NewConfiguration {
    pub speculative: bool,
    pub provisional: bool,
    pub auto_queue_runs: bool,
    pub backend: Option<Backend>,
}

pub async fn create(app: &App, permit: Permit<CreateConfiguration>, new: NewConfiguration) -> Result<Configuration> {
    workspaces::refuse_if_local(app.db.reader(), permit.workspace()).await?;
    let tx = app.db.begin().await?;
    let configuration = insert(&tx, &permit, new).await?;
    tx.commit().await.map(|()| configuration)
}

async fn insert(tx: &Tx, permit: &Permit<CreateConfiguration>, new: NewConfiguration) -> Result<Configuration> {
    // Otherwise the next run that anyone starts would apply the code of someone who may only plan.
    let provisional = new.provisional || !new.speculative && !permit.may::<ConfirmRun>();
    // Terraform checks this itself, and OpenTofu does not.
    if provisional && !new.speculative && permit.workspace().repository_id.is_some() {
        let message =
            "This workspace applies only what is in its repository, so a plan of local files cannot be saved.";
        return Err(Error::invalid("provisional", message));
    }
    let configuration = Configuration {
        speculative: new.speculative,
        provisional,
        sponsor_id: permit.actor().sponsor(),
        backend: new.backend,
        auto_queue_runs: new.auto_queue_runs,
        creator_id: permit.actor().user_id(),
        ..Configuration::new(permit.target(), Status::Pending)
    };
    tx.insert(&configuration).await?;
    audit::record(tx, permit, json!({"configuration": configuration.id})).await?;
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
            None if configuration.status == Status::Errored => Err(Error::conflict(EXPIRED)),
            _ => Err(Error::conflict("This configuration version already has its archive. Create a new one.")),
        };
    }
    queue.fill(&mut configuration, blob).await?;
    audit::record(&queue.tx, permit, json!({"size": blob.size, "sha256": blob.sha256})).await?;
    if configuration.auto_queue_runs {
        queue.refuse_if_unready().await?;
        let auto_apply = (!permit.may::<ConfirmRun>()).then_some(false);
        queue.add(permit.actor(), &configuration, NewRun { auto_apply, ..NewRun::from(Origin::Upload) }).await?;
    }
    queue.commit().await.map(|_| true)
}

/// For a person's archive. A refusal leaves nothing behind, and the plan waits for a confirmation.
pub async fn upload_and_plan(
    app: &App,
    permit: Permit<CreateConfiguration>,
    bytes: impl Stream<Item = Result<Bytes>>,
) -> Result<RunId> {
    permit.also::<StartRun>()?;
    let blob = app.blobs.store(bytes).await?;
    let planning = async {
        let mut queue = Queue::open(app, permit.target()).await?;
        queue.refuse_if_unready().await?;
        let speculative = queue.workspace.repository_id.is_some();
        let new = NewConfiguration { speculative, provisional: false, auto_queue_runs: false, backend: None };
        let mut configuration = insert(&queue.tx, &permit, new).await?;
        queue.fill(&mut configuration, &blob).await?;
        let details = json!({"configuration": configuration.id, "size": blob.size, "sha256": blob.sha256});
        let (actor, organization) = (permit.actor(), Some(queue.workspace.organization_id));
        audit::record_event(&queue.tx, actor, organization, UploadConfiguration::NAME, permit.target(), details)
            .await?;
        let new = NewRun { auto_apply: Some(false), ..Origin::Browser.into() };
        let run = queue.add(actor, &configuration, new).await?;
        queue.commit().await.map(|_| run.id)
    };
    app.blobs.unless_refused(&blob, planning.await).await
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

/// Deletes the files of a configuration that nothing needs.
pub async fn retire(app: &App, permit: Permit<ArchiveConfiguration>) -> Result<()> {
    let queue = Queue::open(app, permit.workspace().id).await?;
    let configuration = Entity::find_by_id(permit.target()).require(queue.tx.db()).await?;
    let users = runs::entity::Entity::find().filter(runs::entity::Column::ConfigurationId.eq(configuration.id));
    let users = users.filter(runs::entity::Column::Status.is_in(lifecycle::Status::unfinished()));
    let obstacle = if queue.workspace.configuration_id == Some(configuration.id) {
        Some("current".to_owned())
    } else if let Some(run) = users.one(queue.tx.db()).await? {
        Some(if run.is_assessment() { "being assessed".to_owned() } else { format!("in use by run #{}", run.number) })
    } else {
        (configuration.status != Status::Uploaded).then(|| configuration.status.to_string())
    };
    if let Some(obstacle) = obstacle {
        // Clients look for these words.
        return Err(Error::conflict(format!(
            "transition not allowed: configuration could not be archived because it is {obstacle}."
        )));
    }
    archive(configuration.id).clear(&queue.tx).await?;
    queue.tx.save(&Configuration { status: Status::Archived, ..configuration }).await?;
    audit::record(&queue.tx, &permit, json!({})).await?;
    queue.tx.commit().await
}

pub(crate) async fn by_ids(app: &App, ids: impl IntoIterator<Item = ConfigurationId>) -> Result<Vec<Configuration>> {
    Ok(Entity::find().filter(Column::Id.is_in(ids)).all(app.db.reader()).await?)
}

/// Ends those whose upload URL has run out unused.
pub(crate) async fn expire_unfinished(app: &App) -> Result<()> {
    let overdue = sea_orm::Condition::all()
        .add(Column::Status.eq(Status::Pending))
        .add(Column::CreatedAt.lt(now() - app.settings.cli_timeout));
    if Entity::find().filter(overdue.clone()).one(app.db.reader()).await?.is_none() {
        return Ok(());
    }
    let tx = app.db.begin().await?;
    let ending = Entity::update_many().col_expr(Column::Status, Expr::value(Status::Errored));
    ending.col_expr(Column::Error, Expr::value(EXPIRED)).filter(overdue).exec(tx.db()).await?;
    tx.commit().await
}
