//! Narrowing a list of runs.

use sea_orm::sea_query::Expr;
use sea_orm::{ColumnTrait, Condition, EntityTrait, QueryFilter, QuerySelect, QueryTrait};
use strum::VariantArray;
use terrace_model::lifecycle::Status;
use terrace_model::text_enum;

use super::{Column, Origin};
use crate::platform::db::{containing, named, starting};
use crate::{configurations, pools, workspaces};

/// Of a commit's id, in `configurations_by_commit`.
const INDEXED_DIGITS: usize = 7;

text_enum! {
    pub enum Operation { PlanAndApply, PlanOnly, SavePlan, RefreshOnly, Destroy, EmptyApply }
}

text_enum! {
    pub enum Group { Final, NonFinal, Discardable }
}

/// A run must match every field that is set, and any member of a list.
#[derive(Default)]
pub struct Filter {
    /// As text, because clients ask for statuses that Terrace never enters.
    pub statuses: Vec<String>,
    pub group: Option<Group>,
    pub sources: Vec<String>,
    pub operations: Vec<Operation>,
    /// The names of the agent pools that the runs' workspaces use now.
    pub pools: Vec<String>,
    pub number: Option<i64>,
    pub user: Option<String>,
    pub commit: Option<String>,
    /// In the message, the id, the starter's name or the commit.
    pub search: Option<String>,
}

impl Filter {
    /// Whether an index finds the few that have the commit.
    pub(super) fn names_a_commit(&self) -> bool {
        self.commit.as_ref().is_some_and(|start| start.trim().len() >= INDEXED_DIGITS)
    }

    /// Whether it leaves out every run that has ended.
    pub(super) fn wants_unfinished(&self) -> bool {
        let is_final = |name: &String| Group::Final.statuses().any(|status| status.to_string() == *name);
        self.group.is_some_and(|group| group != Group::Final)
            || !self.statuses.is_empty() && !self.statuses.iter().any(is_final)
    }

    pub(super) fn condition(&self) -> Condition {
        let origins =
            Origin::VARIANTS.iter().copied().filter(|origin| self.sources.iter().any(|one| one == origin.source()));
        let operations =
            self.operations.iter().map(|operation| operation.condition()).fold(Condition::any(), Condition::add);
        let anywhere = |text: &String| {
            let texts = [Column::Message, Column::Id, Column::StarterName].map(|column| containing(column, text));
            texts.into_iter().fold(Condition::any().add(of_commit(text)), Condition::add)
        };
        Condition::all()
            .add_option((!self.statuses.is_empty()).then(|| Column::Status.is_in(&self.statuses)))
            .add_option(self.group.map(|group| Column::Status.is_in(group.statuses())))
            .add_option((!self.sources.is_empty()).then(|| Column::Origin.is_in(origins)))
            .add_option((!self.operations.is_empty()).then_some(operations))
            .add_option((!self.pools.is_empty()).then(|| on_pools(&self.pools)))
            .add_option(self.number.map(|number| Column::Number.eq(number)))
            .add_option(self.user.as_ref().map(|name| {
                sea_orm::ExprTrait::and(Column::StarterName.is_not_null(), named(Column::StarterName, name))
            }))
            .add_option(self.commit.as_deref().map(of_commit))
            .add_option(self.search.as_ref().map(anywhere))
    }
}

fn on_pools(names: &[String]) -> Expr {
    let named = pools::entity::Entity::find().filter(pools::entity::Column::Name.is_in(names));
    let named = named.select_only().column(pools::entity::Column::Id).into_query();
    let using = workspaces::entity::Entity::find()
        .filter(sea_orm::ExprTrait::in_subquery(workspaces::execution_of_row(), named));
    let using = using.filter(Expr::cust("workspaces.organization_id = runs.organization_id"));
    Column::WorkspaceId.in_subquery(using.select_only().column(workspaces::entity::Column::Id).into_query())
}

fn of_commit(start: &str) -> Expr {
    use configurations::entity::{Column as Configuration, Entity};
    let start = start.trim().to_lowercase();
    let matching =
        Entity::find().select_only().column(Configuration::Id).filter(starting(Expr::cust("git ->> 'sha'"), &start));
    match start.get(..INDEXED_DIGITS) {
        _ if !start.bytes().all(|digit| digit.is_ascii_hexdigit()) => Expr::cust("1 = 0"),
        Some(digits) => {
            let indexed =
                sea_orm::ExprTrait::eq(Expr::cust(format!("substr(git ->> 'sha', 1, {INDEXED_DIGITS})")), digits);
            let matching = matching.filter(Configuration::Git.is_not_null()).filter(indexed);
            Column::ConfigurationId.in_subquery(matching.into_query())
        }
        None => Expr::exists(matching.filter(Expr::cust("configurations.id = runs.configuration_id")).into_query()),
    }
}

impl Group {
    fn statuses(self) -> impl Iterator<Item = Status> {
        Status::VARIANTS.iter().copied().filter(move |status| match self {
            Self::Final => status.is_final(),
            Self::NonFinal => !status.is_final(),
            Self::Discardable => {
                matches!(
                    status,
                    Status::Fetching
                        | Status::Pending
                        | Status::PostPlanAwaitingDecision
                        | Status::Planned
                        | Status::PlannedAndSaved
                )
            }
        })
    }
}

impl Operation {
    fn condition(self) -> Condition {
        // PostgreSQL reads a JSON boolean as `true`, and SQLite as 1.
        let option = |name| Expr::cust(format!("CAST(options ->> '{name}' AS TEXT) IN ('true', '1')"));
        Condition::any().add(match self {
            Self::PlanOnly => Column::PlanOnly.eq(true),
            Self::SavePlan => Column::SavePlan.eq(true),
            Self::RefreshOnly => option("refresh_only"),
            Self::Destroy => option("destroy"),
            Self::EmptyApply => option("allow_empty_apply"),
            Self::PlanAndApply => {
                let others = Self::VARIANTS.iter().filter(|&&other| other != self).map(|other| other.condition());
                return others.fold(Condition::any(), Condition::add).not();
            }
        })
    }
}
