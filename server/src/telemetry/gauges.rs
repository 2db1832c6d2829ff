//! How things stand, read at each scrape. All servers give the same figures for the queue.

use std::sync::atomic::AtomicU64;

use futures_util::future::join_all;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::{ConstGauge, Gauge};
use prometheus_client::registry::Registry;
use sea_orm::{ColumnTrait, EntityTrait, PaginatorTrait, QueryFilter, QueryOrder, QuerySelect};
use strum::VariantArray;
use terrace_model::id::PoolId;
use terrace_model::wire::JobKind;

use super::metrics::seconds_since;
use crate::background::report;
use crate::health::Dependency;
use crate::platform::outbox::entity as outbox;
use crate::workers::{lanes, presence};
use crate::{App, Result, jobs};

type Gauges = Family<Vec<(&'static str, String)>, Gauge<f64, AtomicU64>>;

/// Without the database, only the dependencies are there: a zero would tell a scaler that the queue is empty.
pub async fn read(app: &App) -> Registry {
    let mut all = Registry::with_prefix("terrace");
    let up = family(&mut all, "dependency_up", "Whether this server reaches it");
    let answers = join_all(Dependency::VARIANTS.iter().map(async |&one| (one, one.answers(app).await))).await;
    for &(dependency, does) in &answers {
        up.get_or_create(&vec![("name", dependency.to_string())]).set(f64::from(u8::from(does)));
    }
    if answers.contains(&(Dependency::Database, true)) {
        report("reading the queue", queue(app, &mut all).await);
        report("reading the outbox", backlog(app, &mut all).await);
    }
    all
}

fn family(all: &mut Registry, name: &str, help: &str) -> Gauges {
    let gauges = Gauges::default();
    all.register(name, help, gauges.clone());
    gauges
}

fn pool_label(pool: Option<PoolId>) -> (&'static str, String) {
    ("pool", pool.map_or("shared".to_owned(), |id| id.to_string()))
}

async fn queue(app: &App, all: &mut Registry) -> Result<()> {
    use jobs::{Column, Entity};
    let db = app.db.reader();
    let (mut lanes, limited) = lanes::waiting(db, JobKind::VARIANTS).await?;
    let mut load = lanes::load(db, limited).await?;
    let oldest = Entity::find().filter(Column::Id.is_in(lanes::heads(&lanes))).all(db).await?;
    let running = jobs::running().select_only().columns([Column::PoolId, Column::Kind]).expr(Column::Id.count());
    let running: Vec<(Option<PoolId>, JobKind, i64)> =
        running.group_by(Column::PoolId).group_by(Column::Kind).into_tuple().all(db).await?;
    let online = presence::count_online(db).await?;

    let [depth, held, age, busy] = [
        ("queue_depth", "Jobs that a free worker could take now"),
        ("jobs_held_back", "Jobs that wait because their organization is at its limit"),
        ("queue_oldest_seconds", "How long the oldest waiting job has waited"),
        ("jobs_running", "Jobs that have a worker"),
    ]
    .map(|(name, help)| family(all, name, help));
    let labels = |pool, kind: JobKind| vec![pool_label(pool), ("kind", kind.to_string())];
    for (gauges, &kind) in JobKind::VARIANTS.iter().flat_map(|kind| [&depth, &held, &age, &busy].map(|one| (one, kind)))
    {
        gauges.get_or_create(&labels(None, kind)).set(0.0);
    }
    lanes.sort_by_key(|lane| (lane.priority, lane.oldest));
    for lane in lanes {
        let ready = load.room(&lane);
        load.add(lane.organization, lane.kind, ready);
        depth.get_or_create(&labels(lane.pool, lane.kind)).inc_by(ready as f64);
        held.get_or_create(&labels(lane.pool, lane.kind)).inc_by((lane.length - ready) as f64);
    }
    for job in oldest {
        let gauge = age.get_or_create(&labels(job.pool_id, job.kind));
        gauge.set(gauge.get().max(seconds_since(job.queued_at)));
    }
    for (pool, kind, count) in running {
        busy.get_or_create(&labels(pool, kind)).set(count as f64);
    }
    let workers = family(all, "workers_online", "Workers and agents that are connected");
    for (pool, count) in [(None, 0)].into_iter().chain(online) {
        workers.get_or_create(&vec![pool_label(pool)]).set(count as f64);
    }
    Ok(())
}

async fn backlog(app: &App, all: &mut Registry) -> Result<()> {
    let (db, events) = (app.db.reader(), outbox::Entity::find());
    let (count, oldest) = (events.clone().count(db).await?, events.order_by_asc(outbox::Column::Id).one(db).await?);
    all.register("outbox_depth", "Events that have not been handled", ConstGauge::new(count as i64));
    let lag = ConstGauge::new(oldest.map_or(0.0, |event| seconds_since(event.created_at)));
    all.register("outbox_lag_seconds", "The age of the oldest event that has not been handled", lag);
    Ok(())
}
