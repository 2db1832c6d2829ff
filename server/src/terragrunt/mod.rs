//! Terragrunt: a workspace for each unit, and which workspace answers for which directory.

pub(crate) mod api;

use std::collections::BTreeMap;

use sea_orm::{ColumnTrait, Condition, ConnectionTrait, EntityTrait, QueryFilter};
use terrace_model::engine::Engine;
use terrace_model::terragrunt::{self, Unit};
use terrace_model::{git, names};

use crate::access::Permit;
use crate::access::actions::{CreateWorkspace, UpdateWorkspace};
use crate::platform::db::{is, named};
use crate::run_triggers::{self, Direction};
use crate::vcs::outlines;
use crate::vcs::picker::{self, Picker};
use crate::workspaces::entity::{Column, Entity};
use crate::workspaces::{self, Changes, Origin, RemoteChanges, Workspace, sharing};
use crate::{App, Error, Result, previews, repositories};

#[derive(Default)]
pub struct Discovery {
    pub identifier: String,
    pub branch: String,
    /// Each workspace is called this, and then its unit's directory.
    pub prefix: String,
    pub engine: Option<Engine>,
}

/// The names of the units' workspaces whose outputs the reader's runs can have, by directory.
/// Its own project outweighs others, and there one that names the reader outweighs one that shares widely.
/// Two of a kind cancel out.
pub(crate) async fn readable_by(db: &impl ConnectionTrait, reader: &Workspace) -> Result<BTreeMap<String, String>> {
    let units = Entity::find()
        .filter(Column::OrganizationId.eq(reader.organization_id))
        .filter(Column::UsesTerragrunt.eq(true));
    let (repository, branch) = previews::source_of(db, reader).await?;
    let beside = Condition::all().add(is(Column::RepositoryId, repository)).add(Column::Branch.eq(branch));
    let (open, naming, own) =
        (sharing::open_to(reader), sharing::naming(reader), Column::ProjectId.eq(reader.project_id));
    let mut all = BTreeMap::new();
    for rank in [
        beside.clone().add(Condition::any().add(open.clone()).add(naming.clone())),
        beside.add(open).add(own.clone()),
        naming.add(own),
    ] {
        let mut found = BTreeMap::new();
        for unit in units.clone().filter(rank).all(db).await? {
            let name = unit.state_id.map(|_| unit.name);
            found
                .entry(names::working_directory(&unit.working_directory)?)
                .and_modify(|known| *known = None)
                .or_insert(name);
        }
        all.extend(found);
    }
    Ok(all.into_iter().filter_map(|(directory, name)| Some((directory, name?))).collect())
}

/// Gives each unit that lacks one a workspace, with its state sharing and run triggers, and plans those that follow none.
/// Returns them all, in the order of their dependencies. Repeating it adds only what is missing.
pub async fn discover(
    app: &App,
    picker: &Picker,
    permit: Permit<CreateWorkspace>,
    origin: Origin,
    asked: Discovery,
) -> Result<Vec<Workspace>> {
    if !permit.may::<UpdateWorkspace>() || permit.organization().id != picker.connection().organization_id {
        return Err(Error::Denied("Only an admin of the project's workspaces may link them to each other.".to_owned()));
    }
    let (units, mut all) = (units(app, picker, &asked).await?, Vec::<Workspace>::new());
    for (unit, place) in units.iter().zip(places(app, picker, &permit, &asked, &units).await?) {
        let workspace = match place {
            Ok(known) => known,
            Err(name) => workspaces::create(app, permit.also()?, origin, settings(picker, &asked, unit, name)).await?,
        };
        for (earlier, source) in units.iter().zip(&all).filter(|(earlier, _)| unit.follows.contains(&earlier.path)) {
            link(app, &permit, source, &workspace, unit.reads.contains(&earlier.path)).await?;
        }
        all.push(workspace);
    }
    Ok(all)
}

async fn units(app: &App, picker: &Picker, asked: &Discovery) -> Result<Vec<Unit>> {
    let outline = outlines::of(app, picker, &asked.identifier, &asked.branch).await?;
    let outline =
        outline.ok_or_else(|| Error::conflict("A worker is still fetching the repository. Try again in a moment."))?;
    let none = || format!("The branch {} has no {}.", outline.branch, terragrunt::FILE);
    match outline.problem.clone().or_else(|| outline.units.is_empty().then(none)) {
        Some(problem) => Err(Error::invalid("identifier", problem)),
        None => terragrunt::in_order(outline.units).map_err(|circle| Error::invalid("identifier", circle)),
    }
}

/// For each unit its workspace in the project, or else a name that is free. All are checked before any is made.
async fn places(
    app: &App,
    picker: &Picker,
    permit: &Permit<CreateWorkspace>,
    asked: &Discovery,
    units: &[Unit],
) -> Result<Vec<Result<Workspace, String>>> {
    let (db, hosted) = (app.db.reader(), picker::look_up(app, picker.connection().clone(), &asked.identifier).await?);
    let repository = repositories::through(hosted.connection.id)
        .filter(repositories::entity::Column::ExternalId.eq(&hosted.repository.id));
    let followers = Entity::find().filter(Column::RepositoryId.is_in(repository.one(db).await?.map(|one| one.id)));
    let mut known =
        followers.filter(Column::ProjectId.eq(permit.target())).filter(Column::UsesTerragrunt.eq(true)).all(db).await?;
    let or_default =
        |branch: &str| if branch.is_empty() { &hosted.repository.default_branch } else { branch }.to_owned();
    let (branch, mut places) = (or_default(&git::branch(&asked.branch)?), Vec::<Result<_, String>>::new());
    known.retain(|one| or_default(&one.branch) == branch);
    for unit in units {
        if let Some(known) =
            known.iter().find(|one| names::working_directory(&one.working_directory).as_ref() == Ok(&unit.path))
        {
            places.push(Ok(known.clone()));
            continue;
        }
        let joined = format!("{}-{}", names::trim(&asked.prefix), unit.path);
        let name = names::slug(
            "name-prefix",
            joined.replace(|c: char| !c.is_ascii_alphanumeric() && c != '_', "-").trim_matches('-'),
        )?;
        let same = Entity::find()
            .filter(Column::OrganizationId.eq(permit.organization().id))
            .filter(named(Column::Name, &name));
        if same.one(db).await?.is_some()
            || places.iter().any(|place| place.as_ref().is_err_and(|other| other.eq_ignore_ascii_case(&name)))
        {
            return Err(Error::invalid(
                "name-prefix",
                format!("The unit {} would be called {name}, which is taken.", unit.path),
            ));
        }
        places.push(Err(name));
    }
    Ok(places)
}

fn settings(picker: &Picker, asked: &Discovery, unit: &Unit, name: String) -> Changes {
    let remote = RemoteChanges {
        connection: Some(Some(picker.connection().id)),
        identifier: Some(asked.identifier.clone()),
        branch: Some(asked.branch.clone()),
        ..RemoteChanges::default()
    };
    Changes {
        name: Some(name),
        engine: asked.engine,
        uses_terragrunt: Some(true),
        working_directory: Some(unit.path.clone()),
        queue_all_runs: Some(unit.follows.is_empty()),
        remote: Some(Some(remote)),
        ..Changes::default()
    }
}

async fn link(
    app: &App,
    permit: &Permit<CreateWorkspace>,
    source: &Workspace,
    follower: &Workspace,
    reads: bool,
) -> Result<()> {
    let actor = permit.actor();
    if reads {
        let sharing = Changes { consumers: Some(sharing::Edit::Add(vec![follower.id])), ..Changes::default() };
        workspaces::update(app, actor.permit(app, source.id).await?, sharing).await?;
    }
    let triggers = run_triggers::list(app, &actor.permit(app, follower.id).await?, Direction::Inbound).await?;
    if triggers.iter().all(|known| known.trigger.source_id != source.id) {
        run_triggers::create(app, actor.permit(app, follower.id).await?, source.id, reads).await?;
    }
    Ok(())
}
