//! Keeps each pull request as it is at its service.

use std::collections::BTreeMap;

use chrono::SubsecRound;
use sea_orm::{ColumnTrait, Condition, QueryFilter};
use terrace_model::forge::{self, PullState};
use terrace_model::git;
use terrace_model::id::{PullId, RepositoryId};

use super::{Column, Pull, plans};
use crate::platform::Json;
use crate::platform::bus::Topic;
use crate::platform::db::{Tx, now};
use crate::repositories::{self, Repository};
use crate::vcs::client::{self, Client};
use crate::vcs::errands::{self, Kind};
use crate::vcs::trouble::{self, Outcome};
use crate::vcs::{deliveries, survey};
use crate::{App, Result, jobs};

pub async fn read(client: &Client<'_>, repository: &Repository, number: i64) -> Outcome<()> {
    let (app, path) = (client.app, repository.path(client.forge) + &client.forge.pull_path(number));
    let trouble = match client.get(&path).await.map(|pull| client.forge.pull(&pull)) {
        Ok(facts) if facts.number == number => return Ok(store(app, repository, facts).await?),
        Ok(_) => client::unexpected(&client.connection, &path),
        Err(trouble) => trouble,
    };
    let known = super::numbered(repository.id, number).one(app.db.reader()).await?.map(|pull| pull.facts.0);
    if trouble.kind == trouble::Kind::Missing
        && survey::identify(client, repository.clone()).await?.name == repository.name
    {
        let Some(deleted) = known.filter(|known| known.state == PullState::Open) else { return Ok(()) };
        return Ok(store(app, repository, forge::Pull { state: PullState::Closed, ..deleted }).await?);
    }
    // No plan waits for the API. A webhook's word will do, since git must agree with it.
    let heard = deliveries::last_word(app.db.reader(), repository.id, number).await?;
    if let Some(heard) = heard.filter(|heard| known.is_none_or(|known| heard.updated_at >= known.updated_at)) {
        store(app, repository, heard).await?;
    }
    Err(trouble)
}

async fn store(app: &App, repository: &Repository, facts: forge::Pull) -> Result<()> {
    let tx = app.db.begin().await?;
    repositories::lock(&tx, repository.id).await?;
    let known = tx.lock_all(super::numbered(repository.id, facts.number)).await?.pop();
    let is_open = facts.state == PullState::Open && !facts.sha.is_empty();
    let has_moved = known.as_ref().is_none_or(|known| !known.facts.asks_the_same(&facts));
    let Some(mut pull) = known.or_else(|| is_open.then(|| blank(repository, facts.number))) else { return Ok(()) };
    let merged_as = facts.merged_as.as_deref().map(|sha| git::abbreviated(sha).to_owned());
    let has_news = has_moved || merged_as != pull.merged_as;
    (pull.state, pull.merged_as, pull.facts) = (facts.state, merged_as, Json(facts));
    if has_moved {
        (pull.version, pull.is_due, pull.updated_at) = (pull.version + 1, false, now());
    }
    if has_moved && is_open {
        make_due(&tx, &mut pull).await?;
    }
    tx.put(std::slice::from_ref(&pull)).await?;
    if has_moved && !is_open {
        crate::previews::want(&tx, pull.id, [].into_iter()).await?;
    }
    if pull.is_due {
        jobs::request_checkout(&tx, repository.id).await?;
    } else if has_news {
        errands::request(&tx, repository.id, Kind::Report, pull.number).await?;
    }
    tx.notify(Topic::Organization(pull.organization_id));
    tx.commit().await?;
    plans::withdraw_outdated(app, pull.id).await
}

/// The caller saves it, and sees to a checkout.
pub(super) async fn make_due(tx: &Tx, pull: &mut Pull) -> Result<()> {
    (pull.version, pull.is_due, pull.tries, pull.problem) = (pull.version + 1, true, 0, None);
    plans::forget_unsuccessful(tx, pull.id).await
}

/// The caller sees to a checkout, or to a reading, which asks for one.
pub async fn judge_again(tx: &Tx, repository: RepositoryId, number: i64) -> Result<()> {
    let open = super::numbered(repository, number).filter(Column::State.eq(PullState::Open));
    let Some(mut pull) = tx.lock_all(open).await?.pop() else { return Ok(()) };
    make_due(tx, &mut pull).await?;
    tx.save(&pull).await
}

/// Asks for a reading of each that a lost webhook would have told of. Those from before the connection are left alone.
pub async fn compare(app: &App, repository: &Repository, open: Vec<forge::Pull>) -> Result<()> {
    let either = Condition::any()
        .add(Column::State.eq(PullState::Open))
        .add(Column::Number.is_in(open.iter().map(|one| one.number)));
    let known = super::within(repository.id).filter(either).all(app.db.reader()).await?;
    let mut known: BTreeMap<_, _> = known.into_iter().map(|pull| (pull.number, pull.facts.0)).collect();
    let differs = |listed: &&forge::Pull| match known.remove(&listed.number) {
        Some(known) => !known.asks_the_same(listed),
        None => listed.updated_at >= repository.created_at.trunc_subsecs(0),
    };
    let changed: Vec<_> = open.iter().filter(differs).map(|pull| pull.number).collect();
    for number in changed.into_iter().chain(known.into_keys()) {
        errands::request_alone(app, repository.id, Kind::Read, number).await?;
    }
    Ok(())
}

fn blank(repository: &Repository, number: i64) -> Pull {
    Pull {
        id: PullId::generate(),
        organization_id: repository.organization_id,
        repository_id: repository.id,
        number,
        facts: Json(Default::default()),
        state: PullState::Open,
        merged_as: None,
        version: 0,
        is_due: false,
        tries: 0,
        judged_sha: None,
        behind: 0,
        problem: None,
        told: Json(Default::default()),
        updated_at: now(),
    }
}
