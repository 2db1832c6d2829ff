//! Reading the audit trail.

use std::collections::{BTreeSet, HashMap};

use chrono::{DateTime, NaiveDate, NaiveTime, Utc};
use sea_orm::sea_query::Expr;
use sea_orm::{ColumnTrait, Condition, EntityTrait, QueryFilter, QueryOrder, QuerySelect, QueryTrait, Select};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use terrace_model::id::{Kind, OrganizationId, TokenId, UserId, WorkspaceId, kind};

use super::entity::{Column, Entity, Model};
use crate::access::actions::{AdministerSite, ReadAudit};
use crate::access::{Actor, Permit};
use crate::platform::db::{named, starting};
use crate::platform::paging::{Page, PageRequest};
use crate::{App, Error, Result, accounts, organizations, projects, teams, variables, workspaces};

/// Proof that an actor may read one organization's events, or all of the site's.
pub struct Trail {
    pub(super) organization: Option<OrganizationId>,
    pub(super) reader: Actor,
}

impl From<Permit<ReadAudit>> for Trail {
    fn from(permit: Permit<ReadAudit>) -> Self {
        Self { organization: Some(permit.target()), reader: permit.actor().clone() }
    }
}

impl From<Permit<AdministerSite>> for Trail {
    fn from(permit: Permit<AdministerSite>) -> Self {
        Self { organization: None, reader: permit.actor().clone() }
    }
}

/// As typed. What is empty narrows nothing.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Filter {
    pub actor: String,
    /// Its start: `run`, or `run.approve`.
    pub action: String,
    /// A workspace's name, or any id.
    pub about: String,
    /// A time, or a day in UTC.
    pub since: String,
    pub until: String,
}

#[derive(Serialize)]
pub struct Event {
    pub id: i64,
    pub at: DateTime<Utc>,
    pub organization: Option<String>,
    pub actor: String,
    pub actor_id: Option<UserId>,
    pub token_id: Option<TokenId>,
    pub address: Option<String>,
    pub action: String,
    pub target: String,
    pub details: Value,
    pub workspace: Option<String>,
    /// The present names of the ids in it.
    pub names: HashMap<String, String>,
}

/// One line of an event's details, for a person.
pub struct Change {
    pub field: String,
    pub before: Option<String>,
    pub after: String,
}

impl Trail {
    /// Newest first.
    pub(super) async fn select(&self, app: &App, filter: &Filter) -> Result<Select<Entity>> {
        let given = |text: &str| Some(text.trim().to_owned()).filter(|text| !text.is_empty());
        let about = match given(&filter.about) {
            Some(text) => Some(self.about(app, text).await?),
            None => None,
        };
        let since = given(&filter.since).map(|text| moment("since", &text, 0)).transpose()?;
        let until = given(&filter.until).map(|text| moment("until", &text, 1)).transpose()?;
        let wanted = Condition::all()
            .add_option(self.organization.map(|id| Column::OrganizationId.eq(id)))
            .add_option(given(&filter.actor).map(|name| named(Column::ActorName, &name)))
            .add_option(given(&filter.action).map(|start| starting(Expr::col(Column::Action), &start)))
            .add_option(about)
            .add_option(since.map(|at| Column::At.gt(at)))
            .add_option(until.map(|at| Column::At.lte(at)));
        Ok(Entity::find().filter(wanted).order_by_desc(Column::Id))
    }

    /// On one column, so that its index gives the events in order.
    async fn about(&self, app: &App, text: String) -> Result<Expr> {
        use workspaces::entity::{Column as Workspace, Entity};
        let called = Entity::find().filter(named(Workspace::Name, &text)).select_only().column(Workspace::Id);
        let called = called.apply_if(self.organization, |all, own| all.filter(Workspace::OrganizationId.eq(own)));
        let mut ids: Vec<WorkspaceId> = called.into_tuple().all(app.db.reader()).await?;
        ids.extend(text.parse::<WorkspaceId>());
        Ok(if ids.is_empty() { Column::Target.eq(text) } else { Column::WorkspaceId.is_in(ids) })
    }
}

/// A day means its start, `days_later` days on.
fn moment(field: &'static str, text: &str, days_later: u64) -> Result<DateTime<Utc>> {
    let day = || text.parse::<NaiveDate>().ok()?.checked_add_days(chrono::Days::new(days_later));
    let at = text.parse().ok().or_else(|| Some(day()?.and_time(NaiveTime::MIN).and_utc()));
    at.filter(|at: &DateTime<Utc>| (1..10_000).contains(&chrono::Datelike::year(at)))
        .ok_or_else(|| Error::invalid(field, format!("`{field}` must look like 2026-01-31 or 2026-01-31T12:00:00Z.")))
}

pub async fn list(app: &App, trail: &Trail, filter: &Filter, page: PageRequest) -> Result<Page<Event>> {
    let Page { items, request, total } =
        page.fetch_uncounted(app.db.reader(), trail.select(app, filter).await?).await?;
    Ok(Page { items: describe(app, items).await?, request, total })
}

pub(super) async fn describe(app: &App, mut rows: Vec<Model>) -> Result<Vec<Event>> {
    for row in &mut rows {
        if let Some(sealed) = &row.sealed_details {
            row.details = app.keys.open_json(sealed)?;
        }
    }
    let mentions: Vec<_> = rows.iter().map(ids_in).collect();
    let names = names_of(app, &mentions.iter().flatten().collect()).await?;
    let describe = |(row, ids): (Model, &Vec<String>)| {
        let name = |id: String| names.get(&id).cloned().unwrap_or(id);
        Event {
            organization: row.organization_id.map(|id| name(id.to_string())),
            workspace: row.workspace_id.map(|id| name(id.to_string())),
            names: ids.iter().filter_map(|id| Some((id.clone(), names.get(id)?.clone()))).collect(),
            id: row.id,
            at: row.at,
            actor: row.actor_name,
            actor_id: row.actor_id,
            token_id: row.token_id,
            address: row.address,
            action: row.action,
            target: row.target,
            details: row.details,
        }
    };
    Ok(rows.into_iter().zip(&mentions).map(describe).collect())
}

fn ids_in(row: &Model) -> Vec<String> {
    let places = [row.organization_id.map(|id| id.to_string()), row.workspace_id.map(|id| id.to_string())];
    // A variable's value may be the id of something that the reader may not know of.
    let details = if row.sealed_details.is_some() { String::new() } else { row.details.to_string() };
    let quoted = details.split('"').filter(|text| text.len() < 32 && text.contains('-')).take(20).map(str::to_owned);
    places.into_iter().flatten().chain([row.target.clone()]).chain(quoted).collect()
}

async fn names_of(app: &App, ids: &BTreeSet<&String>) -> Result<HashMap<String, String>> {
    let mut names = HashMap::new();
    macro_rules! look_up {
        ($($kind:ident in $($table:ident)::+),*) => {$({
            use $($table)::+::{Column, Entity};
            let own = Column::Id.is_in(ids.iter().copied().filter(|id| id.starts_with(kind::$kind::PREFIX)));
            let pairs = Entity::find().filter(own).select_only().columns([Column::Id, Column::Name]);
            names.extend(pairs.into_tuple::<(String, String)>().all(app.db.reader()).await?);
        })*};
    }
    look_up!(Organization in organizations::entity, Project in projects::entity, Workspace in workspaces::entity);
    look_up!(Team in teams, User in accounts::entity, VariableSet in variables::sets::entity);
    Ok(names)
}

impl Event {
    pub fn target_name(&self) -> &str {
        self.names.get(&self.target).unwrap_or(&self.target)
    }

    /// What differs between `before` and `after`, and then its other details.
    pub fn changes(&self) -> Vec<Change> {
        let (before, after, mut lines) = (&self.details["before"], &self.details["after"], Vec::new());
        let mut add = |field: &str, before: Option<&Value>, after: &Value| {
            let (before, after) = (before.map(|value| self.spell(value)), self.spell(after));
            lines.push(Change { field: field.replace('_', " "), before, after });
        };
        for (field, value) in self.details.as_object().into_iter().flatten() {
            let is_shown_anyway = ["before", "after", "workspace", "hashes"].contains(&field.as_str());
            (!is_shown_anyway && !value.is_null()).then(|| add(field, None, value));
        }
        match (before.as_object(), after.as_object()) {
            (Some(old), Some(new)) => {
                let fields: BTreeSet<_> =
                    old.keys().chain(new.keys()).filter(|&key| before[key] != after[key]).collect();
                fields.into_iter().for_each(|field| add(field, Some(&before[field]), &after[field]));
            }
            (Some(only), None) | (None, Some(only)) => only.iter().for_each(|(field, value)| add(field, None, value)),
            (None, None) if before != after => add("value", Some(before), after),
            (None, None) => {}
        }
        lines
    }

    fn spell(&self, value: &Value) -> String {
        let parts: Vec<_> = match value {
            Value::String(text) if !text.is_empty() => return self.names.get(text).unwrap_or(text).clone(),
            Value::Bool(_) | Value::Number(_) => return value.to_string(),
            Value::Array(items) => items.iter().map(|item| self.spell(item)).collect(),
            Value::Object(fields) => {
                fields.iter().map(|(key, inner)| format!("{key}: {}", self.spell(inner))).collect()
            }
            Value::Null | Value::String(_) => Vec::new(),
        };
        if parts.is_empty() { "(none)".to_owned() } else { parts.join(", ") }
    }
}
