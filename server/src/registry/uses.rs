//! Which workspaces use which version: those that the last run of each applied, or found nothing to change with.

use std::collections::{BTreeMap, BTreeSet};

use sea_orm::{ColumnTrait, ConnectionTrait, EntityTrait, QueryFilter, QueryOrder, QuerySelect, QueryTrait};
use terrace_model::id::{ModuleVersionId, OrganizationId};
use terrace_model::registry::Installed;

use self::entity::{Column, Entity, Model};
use super::versions::{self, Deprecation, Version};
use crate::access::Permit;
use crate::access::actions::ReadModule;
use crate::platform::db::{Require, named};
use crate::runs::Run;
use crate::workspaces::{self, Workspace};
use crate::{App, Result, organizations};

pub(crate) mod entity {
    use sea_orm::entity::prelude::*;
    use terrace_model::id::{ModuleVersionId, WorkspaceId};

    #[derive(Debug, Clone, DeriveEntityModel)]
    #[sea_orm(table_name = "module_uses")]
    pub struct Model {
        #[sea_orm(primary_key, auto_increment = false)]
        pub workspace_id: WorkspaceId,
        #[sea_orm(primary_key, auto_increment = false)]
        pub version_id: ModuleVersionId,
    }

    crate::plain_entity!();
}

/// The names of the workspaces that the reader may see, by version.
pub async fn list(app: &App, permit: &Permit<ReadModule>) -> Result<BTreeMap<ModuleVersionId, Vec<String>>> {
    use workspaces::entity::Column as Place;
    let own = versions::entity::Entity::find().filter(versions::entity::Column::ModuleId.eq(permit.target()));
    let own = own.select_only().column(versions::entity::Column::Id).into_query();
    let used = Entity::belongs_to(workspaces::entity::Entity).from(Column::WorkspaceId).to(Place::Id);
    let seen = workspaces::few_seen(permit).join_rev(sea_orm::JoinType::InnerJoin, used.into());
    let pairs = seen.filter(Column::VersionId.in_subquery(own)).order_by_asc(Place::Name).select_only();
    let pairs = pairs.column(Column::VersionId).column(Place::Name).into_tuple::<(ModuleVersionId, String)>();
    let mut all = BTreeMap::<_, Vec<_>>::new();
    for (version, name) in pairs.all(app.db.reader()).await? {
        all.entry(version).or_default().push(name);
    }
    Ok(all)
}

/// For a run that has ended.
pub(crate) async fn note(app: &App, run: &Run) -> Result<()> {
    let (db, own) = (app.db.reader(), Column::WorkspaceId.eq(run.workspace_id));
    let Some(setup) = run.setup.as_ref().filter(|_| run.took_effect()) else { return Ok(()) };
    let found = if run.options.destroy { Vec::new() } else { resolve(db, run.organization_id, &setup.modules).await? };
    let new = BTreeSet::from_iter(found.iter().map(|(_, version)| version.id));
    if new == Entity::find().filter(own.clone()).all(db).await?.iter().map(|old| old.version_id).collect() {
        return Ok(());
    }
    let tx = app.db.begin().await?;
    let is_newest = |workspace: &Workspace| workspace.effective_run_id == Some(run.id);
    if tx.lock_all(workspaces::entity::Entity::find_by_id(run.workspace_id)).await?.iter().any(is_newest) {
        Entity::delete_many().filter(own).exec(tx.db()).await?;
        tx.put(&Vec::from_iter(new.into_iter().map(|version_id| Model { workspace_id: run.workspace_id, version_id })))
            .await?;
    }
    tx.commit().await
}

/// A sentence for each that is deprecated.
pub(crate) async fn warnings(
    db: &impl ConnectionTrait,
    of: OrganizationId,
    used: &BTreeSet<Installed>,
) -> Result<Vec<String>> {
    let warn = |(installed, version): (&Installed, Version)| {
        let Deprecation { reason, link } = version.deprecation?.0;
        let words =
            [format!("Version {} of the module {} is deprecated.", version.number, installed.source), reason, link];
        Some(Vec::from_iter(words.into_iter().filter(|words| !words.is_empty())).join(" "))
    };
    Ok(resolve(db, of, used).await?.into_iter().filter_map(warn).collect())
}

async fn resolve<'a>(
    db: &impl ConnectionTrait,
    organization: OrganizationId,
    used: &'a BTreeSet<Installed>,
) -> Result<Vec<(&'a Installed, Version)>> {
    let (own, mut found) = (Vec::from_iter(used.iter().filter_map(|one| Some((one, one.own()?)))), Vec::new());
    if own.is_empty() {
        return Ok(found);
    }
    let home = organizations::entity::Entity::find_by_id(organization).require(db).await?.name;
    for (installed, [_, name, provider]) in
        own.into_iter().filter(|(_, [namespace, ..])| namespace.eq_ignore_ascii_case(&home))
    {
        let private = super::within(organization).filter(super::Column::PublicNamespace.eq(""));
        let module = private.filter(named(super::Column::Name, name)).filter(super::Column::Provider.eq(provider));
        if let Some(module) = module.one(db).await? {
            found.extend(
                versions::numbered(module.id, &installed.version).one(db).await?.map(|version| (installed, version)),
            );
        }
    }
    Ok(found)
}
