//! Policies in Rego. One that is written here does nothing until a policy set has it.

pub(crate) mod api;
pub(crate) mod entity;
pub(crate) mod evaluator;
pub(crate) mod follow;
mod input;
pub(crate) mod judge;
pub mod links;
pub mod sets;
pub mod starters;
pub mod trial;
pub mod versions;
pub(crate) mod versions_api;

pub use entity::Model as Policy;
use sea_orm::{ColumnTrait, EntityTrait, QueryFilter, QueryOrder, Select};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};
use terrace_model::gates::Level;
use terrace_model::id::{OrganizationId, PolicyId};
use terrace_model::{names, policy};

use self::entity::{Column, Entity};
use crate::access::Permit;
use crate::access::actions::{CreatePolicy, DeletePolicy, ListPolicies, ReadPolicy, UpdatePolicy};
use crate::platform::db::{Require, containing, now};
use crate::platform::paging::{Page, PageRequest};
use crate::{App, Error, Result, audit};

/// `None` keeps a field as it is.
#[derive(Default)]
pub struct Changes {
    pub name: Option<String>,
    pub description: Option<String>,
    pub query: Option<String>,
    pub level: Option<Level>,
    pub text: Option<String>,
}

impl Changes {
    /// It starts a process, so it comes before any transaction.
    async fn check_text(&self, app: &App, old: &Policy) -> Result<()> {
        if self.text.as_ref().is_some_and(|text| !names::trim(text).is_empty()) {
            let parsing = evaluator::inspect(app, self.applied_to(app, old.clone())?.bundle()).await?;
            parsing.map_err(|problem| Error::invalid("text", problem))?;
        }
        Ok(())
    }

    fn applied_to(&self, app: &App, old: Policy) -> Result<Policy> {
        let text = self.text.as_ref().unwrap_or(&old.text);
        app.settings.limits.policies().check(text.len() as u64)?;
        if text.contains('\0') {
            return Err(Error::invalid("text", "The policy has a NUL character. Save it as UTF-8."));
        }
        Ok(Policy {
            name: names::slug("name", self.name.as_ref().unwrap_or(&old.name))?,
            description: names::paragraph("description", self.description.as_ref().unwrap_or(&old.description), 2000)?,
            query: policy::query(self.query.as_ref().unwrap_or(&old.query))?,
            level: self.level.unwrap_or(old.level),
            text: if names::trim(text).is_empty() { String::new() } else { policy::tidy(text) },
            updated_at: now(),
            ..old
        })
    }

    /// A policy that is not stored.
    async fn draft(&self, app: &App, organization_id: OrganizationId) -> Result<Policy> {
        let (name, description, query, level, text) = Default::default();
        let blank = Policy {
            id: PolicyId::generate(),
            organization_id,
            name,
            description,
            query,
            level,
            text,
            updated_at: now(),
        };
        self.check_text(app, &blank).await?;
        self.applied_to(app, blank)
    }
}

pub async fn create(app: &App, permit: Permit<CreatePolicy>, changes: Changes) -> Result<Policy> {
    let policy = changes.draft(app, permit.target()).await?;
    let tx = app.db.begin().await?;
    tx.insert(&policy).await.map_err(|error| name_taken(error, &policy.name))?;
    audit::record(&tx, &permit, details(&policy)).await?;
    tx.commit().await.map(|()| policy)
}

pub async fn update(app: &App, permit: Permit<UpdatePolicy>, changes: Changes) -> Result<Policy> {
    changes.check_text(app, &read(app, &permit.also()?).await?).await?;
    let tx = app.db.begin().await?;
    let before = tx.lock(Entity::find_by_id(permit.target())).await?;
    let policy = changes.applied_to(app, before.clone())?;
    tx.save(&policy).await.map_err(|error| name_taken(error, &policy.name))?;
    audit::record(&tx, &permit, audit::change(details(&before), details(&policy))).await?;
    tx.commit().await.map(|()| policy)
}

/// It leaves its sets too.
pub async fn delete(app: &App, permit: Permit<DeletePolicy>) -> Result<()> {
    let tx = app.db.begin().await?;
    let policy = tx.lock(Entity::find_by_id(permit.target())).await?;
    Entity::delete_by_id(policy.id).exec(tx.db()).await?;
    audit::record(&tx, &permit, details(&policy)).await?;
    tx.commit().await
}

pub async fn read(app: &App, permit: &Permit<ReadPolicy>) -> Result<Policy> {
    Entity::find_by_id(permit.target()).require(app.db.reader()).await
}

pub async fn list(app: &App, permit: &Permit<ListPolicies>, search: &str, page: PageRequest) -> Result<Page<Policy>> {
    page.fetch(app.db.reader(), within(permit.target()).filter(containing(Column::Name, search))).await
}

pub async fn all(app: &App, permit: &Permit<ListPolicies>) -> Result<Vec<Policy>> {
    Ok(within(permit.target()).all(app.db.reader()).await?)
}

fn within(organization: OrganizationId) -> Select<Entity> {
    Entity::find().filter(Column::OrganizationId.eq(organization)).order_by_asc(Column::Name)
}

fn name_taken(error: Error, name: &str) -> Error {
    error.if_taken("name", format!("The name {name} has already been taken."))
}

fn details(policy: &Policy) -> Value {
    let Policy { id, name, description, query, level, text, .. } = policy;
    let sha256 = hex::encode(Sha256::digest(text));
    json!({"policy": id, "name": name, "description": description, "query": query, "level": level, "sha256": sha256})
}
