//! Every organization.

use std::collections::HashMap;

use sea_orm::{ColumnTrait, EntityTrait, QueryFilter, QuerySelect};
use terrace_model::id::OrganizationId;

use crate::access::Permit;
use crate::access::actions::AdministerSite;
use crate::organizations::{self, Organization};
use crate::platform::db::{Require, named};
use crate::platform::paging::{Page, PageRequest};
use crate::teams::roster;
use crate::{App, Error, Result, accounts, members, workspaces};

pub struct Summary {
    pub organization: Organization,
    /// Their email addresses.
    pub owners: Vec<String>,
    pub workspaces: i64,
}

pub async fn list(app: &App, _: &Permit<AdministerSite>, search: &str, page: PageRequest) -> Result<Page<Summary>> {
    use workspaces::entity::{Column, Entity};
    let (db, page) = (app.db.reader(), page.fetch(app.db.reader(), organizations::matching(search)).await?);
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
    use organizations::entity::{Column, Entity};
    let id = Entity::find().filter(named(Column::Name, name)).require(app.db.reader()).await?.id;
    let tx = app.db.begin().await?;
    let admin = accounts::lock(&tx, permit.actor().user_id().ok_or(Error::Forbidden)?).await?;
    organizations::add_owner(&tx, permit.actor(), &organizations::lock(&tx, id).await?, &admin).await?;
    tx.commit().await
}
