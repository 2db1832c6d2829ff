//! Policy sets. A set has policies that were written here, files that were uploaded or come from a repository, or both.

pub(crate) mod api;
pub(crate) mod entity;

pub use entity::Model as PolicySet;
use sea_orm::{ColumnTrait, EntityTrait, QueryFilter, QueryOrder, Select};
use serde_json::{Value, json};
use terrace_model::id::{OrganizationId, PolicySetId};
use terrace_model::names;
use terrace_model::policy::Bundle;

use self::entity::{Column, Entity};
use super::{follow, links, name_taken, versions};
use crate::access::actions::{CreatePolicySet, DeletePolicySet, ListPolicies, ReadPolicySet, UpdatePolicySet};
use crate::access::{InOrganization, Permit};
use crate::organizations::{self, Organization};
use crate::platform::db::{Require, Tx, containing, now};
use crate::platform::paging::{Page, PageRequest};
use crate::repositories::{self, Remote};
use crate::vcs::picker::Hosted;
use crate::workspaces::RemoteChanges;
use crate::{App, Result, audit};

/// `None` keeps a field as it is.
#[derive(Default)]
pub struct Changes {
    pub name: Option<String>,
    pub description: Option<String>,
    pub is_global: Option<bool>,
    pub is_overridable: Option<bool>,
    pub directory: Option<String>,
    /// `Some(None)` disconnects the repository.
    pub remote: Option<Option<RemoteChanges>>,
    pub links: Vec<links::Edit>,
}

impl Changes {
    async fn locate(&self, app: &App, set: &PolicySet) -> Result<Option<Hosted>> {
        match &self.remote {
            Some(Some(remote)) => remote.locate(app, set.organization_id, set.repository_id).await,
            _ => Ok(None),
        }
    }

    /// The set's row exists.
    async fn apply(self, app: &App, tx: &Tx, old: PolicySet, hosted: Option<Hosted>) -> Result<PolicySet> {
        let mut set = PolicySet {
            name: names::slug("name", self.name.as_ref().unwrap_or(&old.name))?,
            description: names::paragraph("description", self.description.as_ref().unwrap_or(&old.description), 2000)?,
            is_global: self.is_global.unwrap_or(old.is_global),
            is_overridable: self.is_overridable.unwrap_or(old.is_overridable),
            updated_at: now(),
            ..old
        };
        follow::change(app, tx, &mut set, self.remote, self.directory, hosted).await?;
        tx.save(&set).await.map_err(|error| name_taken(error, &set.name))?;
        for edit in self.links {
            links::edit(tx, &set, edit).await?;
        }
        Ok(set)
    }
}

pub async fn create(app: &App, permit: Permit<CreatePolicySet>, changes: Changes) -> Result<PolicySet> {
    let blank = PolicySet {
        id: PolicySetId::generate(),
        organization_id: permit.target(),
        name: String::new(),
        description: String::new(),
        is_global: false,
        is_overridable: false,
        repository_id: None,
        branch: String::new(),
        directory: String::new(),
        last_commit: None,
        problem: None,
        current_version_id: None,
        newest_version_id: None,
        created_at: now(),
        updated_at: now(),
    };
    let (hosted, tx) = (changes.locate(app, &blank).await?, app.db.begin().await?);
    tx.save(&Organization { has_had_policies: true, ..organizations::lock(&tx, permit.target()).await? }).await?;
    tx.insert(&blank).await?;
    let set = changes.apply(app, &tx, blank, hosted).await?;
    audit::record(&tx, &permit, details(&tx, &set).await?).await?;
    tx.commit().await.map(|()| set)
}

pub async fn update(app: &App, permit: Permit<UpdatePolicySet>, changes: Changes) -> Result<PolicySet> {
    let (hosted, tx) = (changes.locate(app, &read(app, &permit.also()?).await?).await?, app.db.begin().await?);
    let old = lock(&tx, permit.target()).await?;
    let before = details(&tx, &old).await?;
    let set = changes.apply(app, &tx, old, hosted).await?;
    audit::record(&tx, &permit, audit::change(before, details(&tx, &set).await?)).await?;
    tx.commit().await.map(|()| set)
}

pub async fn delete(app: &App, permit: Permit<DeletePolicySet>) -> Result<()> {
    let tx = app.db.begin().await?;
    let set = lock(&tx, permit.target()).await?;
    audit::record(&tx, &permit, details(&tx, &set).await?).await?;
    Entity::delete_by_id(set.id).exec(tx.db()).await?;
    tx.commit().await
}

pub async fn read(app: &App, permit: &Permit<ReadPolicySet>) -> Result<PolicySet> {
    Entity::find_by_id(permit.target()).require(app.db.reader()).await
}

pub async fn list(
    app: &App,
    permit: &Permit<ListPolicies>,
    search: &str,
    page: PageRequest,
) -> Result<Page<PolicySet>> {
    page.fetch(app.db.reader(), within(permit.target()).filter(containing(Column::Name, search))).await
}

/// Of a set that the permit led to.
pub async fn remote<A: InOrganization>(app: &App, permit: &Permit<A>, set: &PolicySet) -> Result<Option<Remote>> {
    Ok(repositories::by_ids(app, permit, set.repository_id).await?.into_values().next())
}

/// All that the set evaluates, or why that is not known.
pub(super) async fn bundles(app: &App, set: &PolicySet) -> Result<Result<Vec<Bundle>, String>> {
    let files = versions::current(app.db.reader(), set).await?.and_then(|version| version.bundle);
    if set.repository_id.is_some() && files.is_none() {
        let why = set.problem.as_deref().unwrap_or("Start the run again in a moment.");
        return Ok(Err(format!("The set's policies have not been read from its repository. {why}")));
    }
    if files.is_none()
        && let Some(why) = versions::refusal(app.db.reader(), set).await?
    {
        return Ok(Err(format!("The set has had no upload that was good. {why}")));
    }
    let ids = links::of(app.db.reader(), set.id).await?.policies;
    let written = super::within(set.organization_id).filter(super::Column::Id.is_in(ids)).all(app.db.reader()).await?;
    Ok(Ok(written.iter().map(super::Policy::bundle).chain(files.map(|bundle| bundle.0)).collect()))
}

pub(super) async fn lock(tx: &Tx, id: PolicySetId) -> Result<PolicySet> {
    tx.lock(Entity::find_by_id(id)).await
}

pub(super) fn within(organization: OrganizationId) -> Select<Entity> {
    Entity::find().filter(Column::OrganizationId.eq(organization)).order_by_asc(Column::Name)
}

async fn details(tx: &Tx, set: &PolicySet) -> Result<Value> {
    Ok(json!({
        "policy_set": set.id,
        "name": set.name,
        "description": set.description,
        "global": set.is_global,
        "overridable": set.is_overridable,
        "repository": set.repository_id,
        "branch": set.branch,
        "directory": set.directory,
        "links": links::of(tx.db(), set.id).await?,
    }))
}
