//! The access that teams are given to single projects and workspaces.

pub(crate) mod api;
pub(crate) mod entity;
pub mod explain;

pub use entity::Model as Access;
use sea_orm::{ColumnTrait, Condition, EntityTrait, QueryFilter, QueryOrder, QuerySelect, QueryTrait, Select};
use serde_json::json;
use terrace_model::id::{AccessId, ProjectId, TeamId, WorkspaceId};
use terrace_model::rights::{Changes, Level, Rights};

use self::entity::{Column, Entity};
use crate::access::actions::{Browse, ManageProjectAccess, ManageWorkspaceAccess, ReadProjectAccess};
use crate::access::{Actor, Permit, Powers};
use crate::platform::Json;
use crate::platform::bus::Topic;
use crate::platform::db::{Require, Tx};
use crate::platform::paging::{Page, PageRequest};
use crate::{App, Error, Result, audit};

/// Proof that an actor may see who has access to one project or workspace.
pub struct Door {
    project: ProjectId,
    workspace: Option<WorkspaceId>,
    viewer: Permit<Browse>,
    powers: Powers,
    pub may_change: bool,
}

impl Door {
    pub fn of_workspace(permit: &Permit<ManageWorkspaceAccess>) -> Result<Self> {
        let (project, workspace) = (permit.workspace().project_id, Some(permit.target()));
        Ok(Self { project, workspace, viewer: permit.on_organization()?, powers: permit.powers(), may_change: true })
    }

    pub fn of_project(permit: &Permit<ReadProjectAccess>) -> Result<Self> {
        let (viewer, may_change) = (permit.on_organization()?, permit.may::<ManageProjectAccess>());
        Ok(Self { project: permit.target(), workspace: None, viewer, powers: permit.powers(), may_change })
    }

    async fn behind(app: &App, actor: &Actor, id: AccessId) -> Result<Self> {
        let row = Entity::find_by_id(id).require(app.db.reader()).await?;
        match (row.workspace_id, row.project_id) {
            (Some(workspace), _) => Self::of_workspace(&actor.permit(app, workspace).await?),
            (None, project) => Self::of_project(&actor.permit(app, project.ok_or(Error::NotFound)?).await?),
        }
    }

    fn own(&self) -> Condition {
        Condition::all().add(self.workspace.map_or(Column::ProjectId.eq(self.project), |id| Column::WorkspaceId.eq(id)))
    }

    /// Those of teams that the actor may see.
    fn rows(&self) -> Select<Entity> {
        let teams = super::seen(&self.viewer).select_only().column(super::Column::Id).into_query();
        Entity::find().filter(self.own()).filter(Column::TeamId.in_subquery(teams)).order_by_asc(Column::Id)
    }

    async fn begin(&self, app: &App) -> Result<Tx> {
        self.may_change.then_some(()).ok_or(Error::Forbidden)?;
        app.db.begin().await
    }

    /// Refuses a change of what the actor could not give.
    async fn record(&self, tx: &Tx, action: &str, before: Option<&Access>, after: Option<&Access>) -> Result<()> {
        if !before.iter().chain(&after).all(|row| self.powers.0.may_give(row.grants())) {
            return Err(Error::Denied("You may not give or take access that you do not have yourself.".to_owned()));
        }
        // Any other level says all there is to say.
        let shown = |row: &Access| {
            if row.rights.level == Level::Custom { json!(row.rights) } else { json!({"level": row.rights.level}) }
        };
        let details = json!({"team": before.or(after).map(|row| row.team_id), "before": before.map(shown), "after": after.map(shown)});
        let place = self.workspace.map_or(self.project.to_string(), |id| id.to_string());
        tx.notify(Topic::Access);
        audit::record_event(tx, self.viewer.actor(), Some(self.viewer.target()), action, place, details).await
    }
}

async fn list(app: &App, door: &Door, page: PageRequest) -> Result<Page<Access>> {
    page.fetch(app.db.reader(), door.rows()).await
}

pub async fn read(app: &App, door: &Door, id: AccessId) -> Result<Access> {
    door.rows().filter(Column::Id.eq(id)).require(app.db.reader()).await
}

pub async fn add(app: &App, door: &Door, team_id: TeamId, changes: &Changes) -> Result<Access> {
    let tx = door.begin(app).await?;
    let team = super::seen(&door.viewer).filter(super::Column::Id.eq(team_id)).one(tx.db()).await?;
    let team = team.ok_or_else(|| Error::unknown("team", team_id))?;
    changes.level.ok_or_else(|| Error::invalid("access", "The `access` level is required."))?;
    let (rights, project_id) =
        (Json(Rights::default().changed(changes)?), door.workspace.is_none().then_some(door.project));
    let row = Access { id: AccessId::generate(), team_id, workspace_id: door.workspace, project_id, rights };
    tx.insert(&row)
        .await
        .map_err(|error| error.if_taken("team", format!("The team {} already has access.", team.name)))?;
    door.record(&tx, "access.create", None, Some(&row)).await?;
    tx.commit().await.map(|()| row)
}

pub async fn update(app: &App, door: &Door, id: AccessId, changes: &Changes) -> Result<Access> {
    let tx = door.begin(app).await?;
    let before = tx.lock(door.rows().filter(Column::Id.eq(id))).await?;
    let row = Access { rights: Json(before.rights.changed(changes)?), ..before.clone() };
    tx.save(&row).await?;
    door.record(&tx, "access.update", Some(&before), Some(&row)).await?;
    tx.commit().await.map(|()| row)
}

pub async fn remove(app: &App, door: &Door, id: AccessId) -> Result<()> {
    let tx = door.begin(app).await?;
    let row = tx.lock(door.rows().filter(Column::Id.eq(id))).await?;
    Entity::delete_by_id(id).exec(tx.db()).await?;
    door.record(&tx, "access.delete", Some(&row), None).await?;
    tx.commit().await
}
