//! Releases blobs that are past their retention. What a workspace or an unfinished run needs is always kept.

use std::time::Duration;

use sea_orm::sea_query::Expr;
use sea_orm::{ColumnTrait, EntityTrait, QueryFilter, QuerySelect};
use serde_json::json;
use terrace_model::lifecycle::Status;
use terrace_model::wire::Artifact;

use crate::access::Actor;
use crate::platform::blobs::{Slot, entity as blobs};
use crate::platform::db::{Tx, now};
use crate::{App, Result, audit, configurations, logs, states, workspaces};

#[derive(Clone, Copy, PartialEq, strum::Display)]
#[strum(serialize_all = "snake_case")]
enum Kind {
    Logs,
    Plans,
    Archives,
    States,
}

pub async fn enforce(app: &App) -> Result<()> {
    let keep = app.settings.retention;
    let kinds = [
        (Kind::Logs, keep.logs),
        (Kind::Plans, keep.plans),
        (Kind::Archives, keep.archives),
        (Kind::States, keep.states),
    ];
    for (kind, age) in kinds {
        if let Some(age) = age {
            while release_some(app, kind, age).await? {}
        }
    }
    Ok(())
}

impl Kind {
    fn roles(self) -> Vec<String> {
        match self {
            Self::Logs => logs::roles(),
            Self::Plans => [
                Artifact::PlanJson,
                Artifact::Summary,
                Artifact::Diffs,
                Artifact::Graph,
                Artifact::RedactedPlan,
                Artifact::Lint,
            ]
            .map(|one| one.to_string())
            .into(),
            Self::Archives => vec![configurations::entity::ARCHIVE.to_owned()],
            Self::States => vec![states::entity::RAW.to_owned(), states::entity::RENDERED.to_owned()],
        }
    }

    /// Matches the blobs that nothing needs.
    fn unneeded(self) -> Expr {
        let unfinished = Status::unfinished().map(|status| format!("'{status}'"));
        let live = format!("(runs.status IN ({}) OR runs.unsaved)", unfinished.collect::<Vec<_>>().join(", "));
        let current =
            |column| format!("SELECT 1 FROM workspaces WHERE workspaces.id = blobs.keeper AND {column} = blobs.owner");
        let needs = match self {
            Self::Logs | Self::Plans => vec![format!("SELECT 1 FROM runs WHERE runs.id = blobs.owner AND {live}")],
            Self::Archives => {
                vec![
                    current("configuration_id"),
                    // For an expiry's destroy, and for a promotion.
                    current("(SELECT configuration_id FROM runs WHERE runs.id = effective_run_id)"),
                    format!("SELECT 1 FROM runs WHERE configuration_id = blobs.owner AND {live}"),
                ]
            }
            Self::States => vec![
                current("state_id"),
                "SELECT 1 FROM jobs WHERE jobs.workspace_id = blobs.keeper".to_owned(),
                "SELECT 1 FROM state_versions WHERE state_versions.id = blobs.owner AND number IS NULL".to_owned(),
            ],
        };
        Expr::cust(needs.iter().map(|need| format!("NOT EXISTS ({need})")).collect::<Vec<_>>().join(" AND "))
    }
}

/// Releases some of one workspace's blobs, and says whether there were any.
async fn release_some(app: &App, kind: Kind, age: Duration) -> Result<bool> {
    use blobs::{Column, Entity};
    let old = Entity::find().filter(Column::Released.eq(false)).filter(Column::Role.is_in(kind.roles()));
    let old = old.filter(Column::CreatedAt.lt(now() - age)).filter(kind.unneeded());
    let Some(first) = old.clone().one(app.db.reader()).await? else { return Ok(false) };
    let tx = app.db.begin().await?;
    // With the workspace locked, no run can come to need them.
    let workspace = workspaces::lock(&tx, first.keeper.parse().map_err(anyhow::Error::from)?).await?;
    let rows = old.filter(Column::Keeper.eq(&first.keeper)).limit(200).all(tx.db()).await?;
    // Another server may have been quicker.
    if rows.is_empty() {
        return Ok(true);
    }
    for row in &rows {
        Slot::new(&row.owner, &row.role).clear(&tx).await?;
    }
    let owners: Vec<_> = rows.into_iter().map(|row| row.owner).collect();
    mark(&tx, kind, &owners).await?;
    let (action, organization) = (format!("retention.{kind}"), Some(workspace.organization_id));
    audit::record_event(&tx, &Actor::System, organization, &action, workspace.id, json!({"of": owners})).await?;
    tx.commit().await.map(|()| true)
}

async fn mark(tx: &Tx, kind: Kind, owners: &[String]) -> Result<()> {
    if kind == Kind::Archives {
        use configurations::entity::{Column, Entity, Status};
        let archiving = Entity::update_many().col_expr(Column::Status, Expr::value(Status::Archived));
        archiving.filter(Column::Id.is_in(owners)).exec(tx.db()).await?;
    } else if kind == Kind::States {
        use states::entity::{Column, Entity, Status};
        let expiring = Entity::update_many().col_expr(Column::Status, Expr::value(Status::Expired));
        expiring.filter(Column::Id.is_in(owners)).exec(tx.db()).await?;
        states::output::Entity::delete_many()
            .filter(states::output::Column::StateId.is_in(owners))
            .exec(tx.db())
            .await?;
    }
    Ok(())
}
