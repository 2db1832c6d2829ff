//! Finding workspaces.

use sea_orm::{ColumnTrait, EntityTrait, PaginatorTrait, QueryFilter, QueryOrder, QuerySelect, QueryTrait, Select};
use terrace_model::id::{ProjectId, WorkspaceId};

use super::{Column, Entity, Workspace, few_seen, seen};
use crate::access::actions::Browse;
use crate::access::{InOrganization, Permit};
use crate::platform::db::{containing, lower, matching};
use crate::platform::paging::{Page, PageRequest};
use crate::tags::Wanted;
use crate::{App, Error, Result};

/// A workspace must match all that is set.
#[derive(Default)]
pub struct Filter {
    pub search: String,
    /// A name in which `*` stands for anything.
    pub pattern: Option<String>,
    pub project: Option<ProjectId>,
    pub tags: Vec<Wanted>,
    pub without_tags: Vec<Wanted>,
    pub run_statuses: Vec<String>,
    pub order: Order,
}

#[derive(Default, Clone, Copy, strum::EnumString)]
pub enum Order {
    #[default]
    #[strum(serialize = "name")]
    Name,
    #[strum(serialize = "-name")]
    NameDescending,
    #[strum(serialize = "current-run.created-at", serialize = "latest-change-at")]
    OldestRun,
    #[strum(serialize = "-current-run.created-at", serialize = "-latest-change-at")]
    NewestRun,
}

impl Order {
    fn sort(self, all: Select<Entity>) -> Select<Entity> {
        let by_run =
            |order| all.clone().order_by_asc(Column::CurrentSince.is_null()).order_by(Column::CurrentSince, order);
        match self {
            Self::Name => all.order_by_asc(lower(Column::Name)),
            Self::NameDescending => all.order_by_desc(lower(Column::Name)),
            Self::OldestRun => by_run(sea_orm::Order::Asc).order_by_asc(lower(Column::Name)),
            Self::NewestRun => by_run(sea_orm::Order::Desc).order_by_asc(lower(Column::Name)),
        }
    }
}

impl Filter {
    fn narrow(&self, select: Select<Entity>) -> Select<Entity> {
        let select = select
            .apply_if(Some(self.search.trim()).filter(|text| !text.is_empty()), |all, text| {
                all.filter(containing(Column::Name, text))
            })
            .apply_if(self.pattern.as_ref(), |all, pattern| all.filter(matching(Column::Name, pattern)))
            .apply_if(self.project, |all, project| all.filter(Column::ProjectId.eq(project)))
            .apply_if(Some(&self.run_statuses).filter(|any| !any.is_empty()), |all, any| {
                all.filter(Column::CurrentStatus.is_in(any)).filter(Column::CurrentStatus.is_not_null())
            });
        let tags = self.tags.iter().map(Wanted::on_workspace);
        tags.chain(self.without_tags.iter().map(|tag| tag.on_workspace().not())).fold(select, QueryFilter::filter)
    }
}

pub async fn list(app: &App, permit: &Permit<Browse>, filter: &Filter, page: PageRequest) -> Result<Page<Workspace>> {
    let (db, found) = (app.db.reader(), filter.order.sort(filter.narrow(seen(permit))));
    let ids = found.select_only().column(Column::Id).offset(page.offset()).limit(page.size).into_query();
    let rows = filter.order.sort(Entity::find().filter(Column::Id.in_subquery(ids)));
    // A member's teams imply the organization, and naming it would make SQLite read all of its workspaces.
    let counted = match permit.clearance().workspaces() {
        all if all.is_empty() => seen(permit),
        some => Entity::find().filter(some),
    };
    let counted = filter.narrow(counted);
    // A search reads every name, and mostly finds too few to need a count.
    if filter.pattern.is_some() || !filter.search.is_empty() {
        return page.with_count(db, rows.all(db).await?, counted).await;
    }
    let (items, total) = tokio::try_join!(rows.all(db), counted.count(db))?;
    Ok(Page { items, request: page, total })
}

/// Those that the actor may see, by name.
pub async fn by_ids<A: InOrganization>(
    app: &App,
    permit: &Permit<A>,
    ids: impl IntoIterator<Item = WorkspaceId>,
) -> Result<Vec<Workspace>> {
    let found = few_seen(permit).filter(Column::Id.is_in(ids));
    Ok(found.order_by_asc(lower(Column::Name)).all(app.db.reader()).await?)
}

/// Reads names as a person types them, with commas, spaces or lines between.
pub async fn ids_named<A: InOrganization>(
    app: &App,
    permit: &Permit<A>,
    field: &'static str,
    text: &str,
) -> Result<Vec<WorkspaceId>> {
    let text = terrace_model::names::paragraph(field, text, 50_000)?.to_lowercase();
    let names: Vec<_> = text.split(|c: char| c == ',' || c.is_whitespace()).filter(|name| !name.is_empty()).collect();
    let named = seen(permit);
    let found = named
        .filter(sea_orm::ExprTrait::is_in(lower(Column::Name), names.iter().copied()))
        .all(app.db.reader())
        .await?;
    let id_of = |name: &&str| {
        let workspace = found.iter().find(|workspace| workspace.name.eq_ignore_ascii_case(name));
        workspace
            .map(|workspace| workspace.id)
            .ok_or_else(|| Error::invalid(field, format!("There is no workspace named {name}.")))
    };
    names.iter().map(id_of).collect()
}
