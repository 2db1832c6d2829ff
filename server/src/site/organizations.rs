//! Every organization.

use std::collections::HashMap;

use sea_orm::{ColumnTrait, EntityTrait, QueryFilter, QuerySelect};
use serde_json::json;
use terrace_model::id::OrganizationId;

use crate::access::Permit;
use crate::access::actions::AdministerSite;
use crate::organizations::{self, Organization};
use crate::platform::bus::Topic;
use crate::platform::db::{Require, named};
use crate::platform::paging::{Page, PageRequest};
use crate::teams::roster;
use crate::{App, Error, Result, accounts, audit, members, workspaces};

const HIGHEST_LIMIT: i64 = 100_000;

pub struct Summary {
    pub organization: Organization,
    /// Their email addresses.
    pub owners: Vec<String>,
    pub workspaces: i64,
}

pub async fn list(app: &App, _: &Permit<AdministerSite>, search: &str, page: PageRequest) -> Result<Page<Summary>> {
    summarize(app, page.fetch(app.db.reader(), organizations::matching(search)).await?).await
}

pub async fn read(app: &App, _: &Permit<AdministerSite>, name: &str) -> Result<Summary> {
    let page = PageRequest::new(None, None).of(vec![by_name(app, name).await?]);
    summarize(app, page).await?.items.pop().ok_or(Error::NotFound)
}

async fn summarize(app: &App, page: Page<Organization>) -> Result<Page<Summary>> {
    use workspaces::entity::{Column, Entity};
    let db = app.db.reader();
    let seated = members::Column::Id.in_subquery(roster::members_of(page.items.iter().map(|one| one.owners_team_id)));
    let owners = members::Entity::find().filter(seated).filter(members::Column::UserId.is_not_null()).all(db).await?;
    let counts = Entity::find().filter(Column::OrganizationId.is_in(page.items.iter().map(|one| one.id)));
    let counts = counts.select_only().column(Column::OrganizationId).column_as(Column::Id.count(), "count");
    let counts: HashMap<OrganizationId, i64> =
        counts.group_by(Column::OrganizationId).into_tuple().all(db).await?.into_iter().collect();
    Ok(page.map(|organization| Summary {
        owners: owners
            .iter()
            .filter(|one| one.organization_id == organization.id)
            .map(|one| one.email.clone())
            .collect(),
        workspaces: counts.get(&organization.id).copied().unwrap_or(0),
        organization,
    }))
}

/// For one whose owners have gone. Its own audit trail shows it.
pub async fn become_owner(app: &App, permit: Permit<AdministerSite>, name: &str) -> Result<()> {
    let id = by_name(app, name).await?.id;
    let tx = app.db.begin().await?;
    let admin = accounts::lock(&tx, permit.actor().user_id().ok_or(Error::Forbidden)?).await?;
    organizations::add_owner(&tx, permit.actor(), &organizations::lock(&tx, id).await?, &admin).await?;
    tx.commit().await
}

/// Jobs that already run go on. The organization's own audit trail shows it.
pub async fn limit(app: &App, permit: &Permit<AdministerSite>, name: &str, limit: Option<i64>) -> Result<()> {
    if limit.is_some_and(|limit| !(1..=HIGHEST_LIMIT).contains(&limit)) {
        let message = format!("The concurrency-limit must be between 1 and {HIGHEST_LIMIT}, or empty for none.");
        return Err(Error::invalid("concurrency-limit", message));
    }
    let (id, tx) = (by_name(app, name).await?.id, app.db.begin().await?);
    let before = organizations::lock(&tx, id).await?;
    let change =
        audit::change(json!({"concurrency_limit": before.concurrency_limit}), json!({"concurrency_limit": limit}));
    tx.save(&Organization { concurrency_limit: limit.map(|limit| limit as i32), ..before }).await?;
    audit::record_event(&tx, permit.actor(), Some(id), "organization.limit", id, change).await?;
    tx.notify(Topic::Jobs);
    tx.commit().await
}

async fn by_name(app: &App, name: &str) -> Result<Organization> {
    use organizations::entity::{Column, Entity};
    Entity::find().filter(named(Column::Name, name)).require(app.db.reader()).await
}
