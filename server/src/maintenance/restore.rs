//! Fills an empty installation from a backup, in one transaction.

use std::fs::File;
use std::io::{BufRead, BufReader, Read};
use std::path::Path;

use anyhow::{Context, bail};
use futures_util::TryStreamExt;
use sea_orm::sea_query::{Expr, Query};
use sea_orm::*;
use terrace_migrations::{Migrator, MigratorTrait};
use terrace_model::id::{ObjectId, RunId, WorkspaceId};
use terrace_model::lifecycle::{Event, Status};
use terrace_model::wire::JobKind;

use super::format::{self, Manifest, Record, Totals};
use crate::platform::db::{Require, Tx, allow_pauses, migration_names};
use crate::platform::keys::Keys;
use crate::platform::{Settings, Storage, installation};
use crate::runs::queue::Queue;
use crate::{App, Error, Result, audit, configurations, jobs, runs, workspaces};

/// Returns what was restored, and how many unfinished runs were ended.
pub async fn restore(storage: &Storage, settings: Settings, path: &Path) -> anyhow::Result<(Totals, usize)> {
    let manifest = format::verify(path)?;
    let keys = matching_keys(storage, &manifest)?;
    if !migration_names().starts_with(&manifest.migrations) {
        bail!("A newer Terrace wrote this backup (its schema is {:?}). Upgrade Terrace.", manifest.migrations.last());
    }
    let app = App::unmigrated(storage, keys, settings).await?;
    let tx = app.db.begin().await.map_err(Error::into_cause)?;
    allow_pauses(tx.db()).await?;
    if !Migrator::get_migration_models(tx.db()).await?.is_empty() {
        bail!("The database is already in use. Restore into an empty data directory and an empty database.");
    }
    // The rows go into the schema that they came from, and are then migrated like any others.
    Migrator::up(tx.db(), Some(manifest.migrations.len() as u32)).await?;
    let totals = load(&app, &tx, path).await.context("Cannot restore")?;
    if tx.is_postgres() {
        advance_sequences(&tx).await?;
    }
    Migrator::up(tx.db(), None).await?;
    let ending = async {
        app.blobs.mark(installation::Entity::find().require(tx.db()).await?.marker_id).await?;
        let (tx, ended) = end_unfinished_runs(&app, tx).await?;
        audit::record_for_site(&tx, "site.restore", serde_json::json!({"taken_at": manifest.taken_at})).await?;
        tx.commit().await.map(|()| ended)
    };
    Ok((totals, ending.await.map_err(Error::into_cause)?))
}

fn matching_keys(storage: &Storage, manifest: &Manifest) -> anyhow::Result<Keys> {
    let path = storage.key_path();
    if !path.exists() {
        bail!("The key {} is missing. A backup has no key: put it there, or give --secret-key-file.", path.display());
    }
    let keys = Keys::read(&path).with_context(|| format!("Cannot read the key {}", path.display()))?;
    if keys.open(&hex::decode(&manifest.sealed_probe)?).is_err() {
        bail!("{} is not the key that this backup was encrypted with.", path.display());
    }
    Ok(keys)
}

async fn load(app: &App, tx: &Tx, path: &Path) -> anyhow::Result<Totals> {
    let (mut archive, mut totals) = (tar::Archive::new(BufReader::new(File::open(path)?)), Totals::default());
    for entry in archive.entries()? {
        let entry = entry?;
        let name = String::from_utf8_lossy(&entry.path_bytes()).into_owned();
        match name.split_once('/') {
            Some(("rows", table)) => totals.rows += insert_rows(tx, table, entry).await?,
            Some(("objects", id)) => {
                app.blobs.import(id.parse::<ObjectId>()?, entry).await.map_err(Error::into_cause)?;
                totals.objects += 1;
            }
            _ => {}
        }
    }
    Ok(totals)
}

async fn insert_rows(tx: &Tx, table: &str, lines: impl Read) -> anyhow::Result<u64> {
    let mut count = 0;
    for line in BufReader::new(lines).lines() {
        let (columns, cells): (Vec<_>, Vec<_>) = serde_json::from_str::<Record>(&line?)?.into_iter().unzip();
        let values = cells.into_iter().map(|cell| cell.value().map(Expr::value)).collect::<anyhow::Result<Vec<_>>>()?;
        let mut insert = Query::insert();
        insert.into_table(table.to_owned()).columns(columns).values(values)?;
        tx.db().execute(&insert).await?;
        count += 1;
    }
    Ok(count)
}

async fn advance_sequences(tx: &Tx) -> anyhow::Result<()> {
    let serials = "SELECT format('SELECT setval(pg_get_serial_sequence(%1$L, %2$L), max(%2$I)) FROM %1$I', table_name, column_name) \
        FROM information_schema.columns WHERE table_schema = current_schema() AND column_default LIKE 'nextval%'";
    for row in tx.db().query_all_raw(Statement::from_string(DbBackend::Postgres, serials)).await? {
        tx.db().execute_unprepared(&row.try_get_by_index::<String>(0)?).await?;
    }
    Ok(())
}

/// Any of them may have been applied since the backup was taken, so none may go on and none may be followed.
async fn end_unfinished_runs(app: &App, mut tx: Tx) -> Result<(Tx, usize)> {
    use runs::entity::{Column, Entity};
    stop_jobs(&tx).await?;
    let restored = workspaces::entity::Column::Restored;
    workspaces::entity::Entity::update_many().col_expr(restored, Expr::value(true)).exec(tx.db()).await?;
    let unfinished = Column::Status.is_in(Status::unfinished());
    let ids = Entity::find()
        .filter(unfinished)
        .order_by_asc(Column::Number)
        .select_only()
        .columns([Column::Id, Column::WorkspaceId]);
    let runs: Vec<_> = ids.into_tuple::<(RunId, WorkspaceId)>().stream(tx.db()).await?.try_collect().await?;
    let count = runs.len();
    for (run, workspace) in runs {
        let mut queue = Queue::within(app, tx, workspace).await?;
        let mut run = queue.run(run).await?;
        // The one whose turn it was, or else the oldest.
        if !run.plan_only && !queue.workspace.held && queue.workspace.active_run_id.is_none_or(|id| id == run.id) {
            queue.hold(&mut run);
        }
        let reason = "The server was restored from a backup that was taken before this run ended.";
        queue.end(&mut run, Event::Abandon, reason).await?;
        tx = queue.close_as_is().await?.0;
    }
    Ok((tx, count))
}

/// An apply that had started keeps its row, as a lost one does, in case its worker still has state to deliver.
async fn stop_jobs(tx: &Tx) -> Result<()> {
    use configurations::entity as configuration;
    use jobs::{Column, Entity};
    let others = Condition::any().add(Column::Kind.ne(JobKind::Apply)).add(Column::StartedAt.is_null());
    Entity::delete_many().filter(others).exec(tx.db()).await?;
    let lost = Entity::update_many().col_expr(Column::LeaseExpiresAt, Expr::cust("NULL"));
    lost.col_expr(Column::EngineLock, Expr::value(jobs::EngineLock::Unknown)).exec(tx.db()).await?;
    configuration::Entity::update_many()
        .col_expr(configuration::Column::Status, Expr::value(configuration::Status::Errored))
        .col_expr(configuration::Column::CheckoutJobId, Expr::cust("NULL"))
        .filter(configuration::Column::CheckoutJobId.is_not_null())
        .exec(tx.db())
        .await?;
    Ok(())
}
