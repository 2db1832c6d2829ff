//! Changing the tags of one workspace or project.

use sea_orm::{ColumnTrait, EntityTrait, QueryFilter, QueryOrder};
use serde_json::json;
use terrace_model::id::{OrganizationId, ProjectId, TagId, WorkspaceId};
use terrace_model::tags::{self, Tag};

use super::{Binding, Column, Entity};
use crate::access::{InOrganization, Permit};
use crate::platform::db::Tx;
use crate::{Error, Result, audit};

#[derive(Clone, Copy)]
pub enum Holder {
    Workspace(WorkspaceId),
    Project(ProjectId),
}

pub enum Reference {
    Id(TagId),
    New(Tag),
}

pub enum Edit {
    Replace(Vec<Tag>),
    /// A plain tag leaves the value of its key as it is, since a CLI that asks for `env` is content with `env=prod`.
    Add(Vec<Reference>),
    Remove(Vec<Reference>),
}

/// The caller holds the holder's row.
pub async fn edit<A: InOrganization>(tx: &Tx, permit: &Permit<A>, holder: Holder, edits: Vec<Edit>) -> Result<()> {
    if edits.is_empty() {
        return Ok(());
    }
    let organization_id = permit.organization().id;
    let (own, target, workspace_id, project_id) = match holder {
        Holder::Workspace(id) => (Column::WorkspaceId.eq(id), id.to_string(), Some(id), None),
        Holder::Project(id) => (Column::ProjectId.eq(id), id.to_string(), None, Some(id)),
    };
    let rows = Entity::find().filter(own.clone()).order_by_asc(Column::Id).all(tx.db()).await?;
    let before: Vec<_> = rows.iter().map(Binding::tag).collect();
    let mut after = before.clone();
    for edit in edits {
        apply(tx, organization_id, edit, &mut after).await?;
    }
    if after == before {
        return Ok(());
    }
    Entity::delete_many().filter(own).exec(tx.db()).await?;
    for Tag { key, value } in after.iter().cloned() {
        let tag_id = TagId::derived(organization_id, &key);
        tx.append(&Binding { id: 0, tag_id, organization_id, workspace_id, project_id, key, value }).await?;
    }
    let details = json!({"before": before, "after": after});
    audit::record_event(tx, permit.actor(), Some(organization_id), "tag.update", target, details).await
}

async fn apply(tx: &Tx, organization: OrganizationId, edit: Edit, all: &mut Vec<Tag>) -> Result<()> {
    match edit {
        Edit::Replace(tags) => {
            all.clear();
            tags.into_iter().try_for_each(|tag| add(tag, all))
        }
        Edit::Add(references) => {
            if references.len() > tags::MOST {
                return Err(too_many());
            }
            for reference in references {
                add(reference.resolve(tx, organization).await?, all)?;
            }
            Ok(())
        }
        Edit::Remove(references) => {
            all.retain(|tag| {
                references.iter().all(|gone| gone.id(organization) != TagId::derived(organization, &tag.key))
            });
            Ok(())
        }
    }
}

fn add(tag: Tag, all: &mut Vec<Tag>) -> Result<()> {
    match all.iter().position(|old| old.key == tag.key) {
        Some(_) if tag.value.is_empty() => {}
        Some(at) => all[at] = tag,
        None if all.len() < tags::MOST => all.push(tag),
        None => return Err(too_many()),
    }
    Ok(())
}

fn too_many() -> Error {
    Error::invalid("tags", format!("The tags are over the limit of {}.", tags::MOST))
}

impl Reference {
    fn id(&self, organization: OrganizationId) -> TagId {
        match self {
            Self::Id(id) => *id,
            Self::New(tag) => TagId::derived(organization, &tag.key),
        }
    }

    async fn resolve(self, tx: &Tx, organization: OrganizationId) -> Result<Tag> {
        let id = match self {
            Self::New(tag) => return Ok(tag),
            Self::Id(id) => id,
        };
        let used = Entity::find().filter(Column::TagId.eq(id)).filter(Column::OrganizationId.eq(organization));
        let key = used.one(tx.db()).await?.ok_or_else(|| Error::unknown("tags", id))?.key;
        Ok(Tag { key, value: String::new() })
    }
}
