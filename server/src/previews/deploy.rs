//! Brings each preview to what is wanted of it: made, updated, or expired so that it is destroyed and deleted.

use sea_orm::sea_query::Expr;
use sea_orm::{ColumnTrait, ConnectionTrait, EntityTrait, PaginatorTrait, QueryFilter, QueryOrder};
use serde_json::json;
use terrace_model::expiry::Expiry;
use terrace_model::git::{self, Commit};
use terrace_model::id::RunId;

use super::{Column, Entity, Preview, Standing, copy};
use crate::access::actions::{ConfirmRun, CreateWorkspace};
use crate::access::{Action, Actor, Clearance};
use crate::configurations::entity::{Status, archive};
use crate::configurations::{self, Configuration};
use crate::platform::Json;
use crate::platform::blobs::Blob;
use crate::platform::bus::Topic;
use crate::platform::db::{Require, Tx, named, now};
use crate::runs::queue::Queue;
use crate::runs::{self, NewRun, Origin};
use crate::vcs::pulls::{self, Pull};
use crate::vcs::{connections, deliveries, errands};
use crate::workspaces::{self, Workspace};
use crate::{App, Result, accounts, audit, background, organizations, repositories};

/// Those that wait come in the order of their pull requests' arrival.
pub async fn tend_due(app: &App) -> Result<()> {
    let is_due = "workspace_id IS NULL OR COALESCE(wanted_id, '') <> COALESCE(deployed_id, '') \
        OR standing = 'live' AND (pull_id IS NULL OR template_id IS NULL)";
    let unended = Entity::find().filter(Column::Standing.is_in([Standing::Waiting, Standing::Live, Standing::Closing]));
    let mut full = Vec::new();
    for found in unended.filter(Expr::cust(is_due)).order_by_asc(Column::CreatedAt).all(app.db.reader()).await? {
        if found.standing == Standing::Waiting
            && found.wanted_id.is_some()
            && !found.name.is_empty()
            && full.contains(&found.template_id)
        {
            continue;
        }
        let tended = Box::pin(tend(app, &found)).await;
        full.extend(matches!(tended, Ok(Standing::Waiting)).then_some(found.template_id));
        background::report_one("tending", found.id, tended.map(drop));
    }
    Ok(())
}

async fn tend(app: &App, found: &Preview) -> Result<Standing> {
    use workspaces::entity::{Column as Place, Entity as Places};
    let (mut tx, both) =
        (app.db.begin().await?, Place::Id.is_in(found.template_id.into_iter().chain(found.workspace_id)));
    let both = tx.lock_all(Places::find().filter(both).order_by_asc(Place::Id)).await?;
    let [template, own] =
        [found.template_id, found.workspace_id].map(|id| both.iter().find(|one| Some(one.id) == id).cloned());
    let mut preview = tx.lock(Entity::find_by_id(found.id)).await?;
    // It is looked at again in a moment.
    if preview != *found {
        return Ok(Standing::Live);
    }
    let pull =
        pulls::entity::Entity::find().filter(pulls::entity::Column::Id.is_in(preview.pull_id)).one(tx.db()).await?;
    match (preview.wanted_id, template.as_ref().zip(pull.as_ref()), own) {
        (Some(plan), Some((template, pull)), own) if preview.deployed_id != Some(plan) => {
            tx = deploy(app, tx, &mut preview, (template, pull, plan), own).await?
        }
        (.., Some(mut own)) => {
            // The destroy needs today's credentials.
            if let Some(template) = &template {
                copy::attachments(&tx, template.id, own.id).await?;
                own.execution = template.execution;
            }
            own.expire(Expiry { at: Some(now()), deletes: true, ..Expiry::default() });
            tx.save(&own).await?;
            (preview.wanted_id, preview.deployed_id, preview.standing) = (None, None, Standing::Closing);
        }
        (.., None) => {
            preview.standing =
                if preview.standing == Standing::Waiting { Standing::Skipped } else { Standing::Destroyed }
        }
    }
    if preview != *found {
        tx.save(&preview).await?;
        preview.template_id.into_iter().for_each(|template| tx.notify(Topic::Workspace(template)));
        if let Some(pull) = pull {
            errands::request(&tx, pull.repository_id, errands::Kind::Report, pull.number).await?;
        }
    }
    tx.commit().await.map(|()| preview.standing)
}

async fn deploy(
    app: &App,
    tx: Tx,
    preview: &mut Preview,
    (template, pull, plan): (&Workspace, &Pull, RunId),
    own: Option<Workspace>,
) -> Result<Tx> {
    preview.name =
        own.as_ref().map_or_else(|| format!("{:.60}-pr-{}", template.name, pull.number), |own| own.name.clone());
    let existing = Entity::find().filter(Column::TemplateId.eq(template.id)).filter(Column::WorkspaceId.is_not_null());
    if own.is_none()
        && existing.count(tx.db()).await? >= template.previews.as_ref().map_or(0, |terms| terms.limit.into())
    {
        preview.standing = Standing::Waiting;
        return Ok(tx);
    }
    (preview.deployed_id, preview.standing) =
        (Some(plan), if own.is_some() { Standing::Live } else { Standing::Skipped });
    let (commit, files) = match ingredients(&tx, template, plan, own.is_none().then_some(&preview.name)).await? {
        Ok(found) => found,
        Err(problem) => {
            preview.problem = Some(problem);
            return Ok(tx);
        }
    };
    let own = match own {
        Some(own) => own,
        None => create(&tx, template, pull, preview.name.clone()).await?,
    };
    copy::attachments(&tx, template.id, own.id).await?;
    let (author, is_trusted) = author(tx.db(), template, pull, &commit).await?;
    let mut queue = Queue::holding(app, tx, own);
    queue.workspace = copy::settings(template, queue.workspace.clone());
    if queue.workspace.expiry.has_passed(now()) {
        queue.workspace.expire(Expiry::default());
    }
    let (message, blank) = (commit.summary.clone(), Configuration::new(queue.workspace.id, Status::Uploaded));
    let configuration = Configuration { git: Some(Json(commit)), ..blank };
    queue.tx.insert(&configuration).await?;
    // As with a promotion, it becomes the workspace's own only when it is released.
    archive(configuration.id).attach(&queue.tx, &files, queue.workspace.id).await?;
    let auto_apply = Some(is_trusted && !template.restored);
    let run = queue.add(&author, &configuration, NewRun { message, auto_apply, ..Origin::Preview.into() }).await?;
    (preview.workspace_id, preview.run_id, preview.standing, preview.problem) =
        (Some(run.workspace_id), Some(run.id), Standing::Live, None);
    Ok(queue.close().await?.0)
}

/// The inner error says why there can be no run.
async fn ingredients(
    tx: &Tx,
    template: &Workspace,
    plan: RunId,
    new_name: Option<&String>,
) -> Result<Result<(Commit, Blob), String>> {
    use workspaces::entity::{Column, Entity};
    let others = Entity::find().filter(Column::OrganizationId.eq(template.organization_id));
    if let Some(name) = new_name
        && others.filter(named(Column::Name, name)).one(tx.db()).await?.is_some()
    {
        return Ok(Err(format!("Another workspace is called {name}.")));
    } else if workspaces::execution(tx.db(), template).await?.is_local() {
        return Ok(Err("The template's runs are local.".to_owned()));
    }
    let id = runs::entity::Entity::find_by_id(plan).require(tx.db()).await?.configuration_id;
    let commit = configurations::entity::Entity::find_by_id(id).require(tx.db()).await?.git.map(|commit| commit.0);
    Ok(commit
        .zip(archive(id).find(tx.db()).await?)
        .ok_or_else(|| "The commit's files are no longer kept. Push again.".to_owned()))
}

async fn create(tx: &Tx, template: &Workspace, pull: &Pull, name: String) -> Result<Workspace> {
    let organization = organizations::entity::Entity::find_by_id(template.organization_id).require(tx.db()).await?;
    let description =
        format!("A preview of pull request #{}, from {}. It goes when that closes.", pull.number, template.name);
    let blank = Workspace { name, description, ..workspaces::blank(&organization, workspaces::Origin::Preview) };
    let workspace = copy::settings(template, blank);
    tx.insert(&workspace).await?;
    let details = json!({"name": workspace.name, "template": template.id, "pull_request": pull.facts.url});
    audit::record_event(tx, &Actor::System, Some(organization.id), CreateWorkspace::NAME, workspace.id, details)
        .await?;
    Ok(workspace)
}

/// Who the run is from, and whether it needs no confirmation: the author may apply, is known to have pushed the head,
/// and nobody else has pushed to the pull request.
async fn author(
    db: &impl ConnectionTrait,
    template: &Workspace,
    pull: &Pull,
    commit: &Commit,
) -> Result<(Actor, bool)> {
    let Some(connection) = repositories::find(db, pull.repository_id).await?.connection_id else {
        return Ok((Actor::System, false));
    };
    let linked = connections::linked_users(db, connection, [&pull.facts.author_id]).await?.pop();
    let (author, organization) =
        (accounts::actor_in(db, linked).await?, organizations::entity::Entity::find_by_id(template.organization_id));
    let clearance = Clearance::of(db, &author, &organization.require(db).await?).await?;
    let Some(clearance) = clearance.filter(|_| linked.is_some()) else { return Ok((Actor::System, false)) };
    let powers = clearance.in_workspaces(db, std::slice::from_ref(template)).await?.in_workspace(template);
    let pushes = deliveries::pushes(db, pull.repository_id, &commit.unapplied.commits).await?;
    let is_known = pushes.iter().any(|push| push.pushed.as_deref() == Some(git::abbreviated(&commit.sha)));
    let is_own = is_known && pushes.iter().all(|push| push.notice.sender_id == pull.facts.author_id);
    Ok((author, is_own && powers.may::<ConfirmRun>()))
}
