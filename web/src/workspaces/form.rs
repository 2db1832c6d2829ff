//! The fields of a workspace, for creating one and for changing it.

use serde::Deserialize;
use terrace_model::engine::Engine;
use terrace_model::execution::Execution;
use terrace_model::id::{ProjectId, SshKeyId};
use terrace_model::tags::Tag;
use terrace_model::triggers;
use terrace_server::access::actions::*;
use terrace_server::access::{InOrganization, Permit, Territory};
use terrace_server::pools::{self, Pool};
use terrace_server::projects::{self, Project};
use terrace_server::repositories::Remote;
use terrace_server::ssh_keys::{self, SshKey};
use terrace_server::vcs::connections::{self, Connection};
use terrace_server::workspaces::{self, Changes, RemoteChanges, Sharing, Workspace, sharing};
use terrace_server::{App, Error, Result, tags};

use crate::request::or_none;
use crate::vcs::source::Source;

/// What the form's menus offer.
pub struct Choices {
    pub projects: Vec<Project>,
    pub keys: Vec<SshKey>,
    pub pools: Vec<Pool>,
    pub connections: Vec<Connection>,
}

impl Choices {
    pub async fn for_new(app: &App, permit: &Permit<ReadOrganization>) -> Result<Self> {
        let (mut choices, powers) = Self::all(app, permit).await?;
        choices.projects.retain(|project| powers.in_project(project.id).may::<CreateWorkspace>());
        if choices.projects.is_empty() { Err(Error::Forbidden) } else { Ok(choices) }
    }

    pub async fn for_existing(app: &App, permit: &Permit<ReadWorkspace>) -> Result<Self> {
        let (mut choices, powers) = Self::all(app, permit).await?;
        let may_move =
            |to: &Project| permit.may::<MoveWorkspace>() && powers.in_project(to.id).may::<ReceiveWorkspace>();
        choices.projects.retain(|project| project.id == permit.workspace().project_id || may_move(project));
        Ok(choices)
    }

    async fn all<A: InOrganization>(app: &App, permit: &Permit<A>) -> Result<(Self, Territory)> {
        let choices = Self {
            projects: projects::all(app, permit).await?,
            pools: pools::all(app, permit).await?,
            keys: ssh_keys::all(app, permit).await?,
            connections: connections::list(app, &permit.on_organization()?).await?,
        };
        Ok((choices, permit.powers_in_projects(app).await?))
    }
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Fields {
    pub name: String,
    pub description: String,
    pub engine: Engine,
    pub version: String,
    pub working_directory: String,
    pub auto_apply: bool,
    pub uses_terragrunt: bool,
    #[serde(flatten)]
    pub source: Source,
    pub tag_pattern: String,
    pub always: bool,
    pub prefixes: String,
    pub patterns: String,
    pub skip_pulls: bool,
    pub keep_older: bool,
    pub branch: String,
    pub submodules: bool,
    pub plan_now: bool,
    pub project: Option<ProjectId>,
    pub tags: String,
    #[serde(deserialize_with = "or_none")]
    pub mode: Option<Execution>,
    pub forbid_destroy: bool,
    pub text_output: bool,
    #[serde(deserialize_with = "or_none")]
    pub module_key: Option<SshKeyId>,
    pub sharing: Sharing,
    pub consumers: String,
}

impl Fields {
    pub fn of(workspace: &Workspace, remote: Option<&Remote>, tags: String, consumers: String) -> Self {
        Self {
            tags,
            consumers,
            project: Some(workspace.project_id),
            mode: workspace.execution,
            forbid_destroy: !workspace.allow_destroy,
            text_output: !workspace.structured_output,
            module_key: workspace.ssh_key_id,
            sharing: workspace.sharing,
            name: workspace.name.clone(),
            description: workspace.description.clone(),
            engine: workspace.engine,
            version: workspace.engine_version.clone(),
            working_directory: workspace.working_directory.clone(),
            auto_apply: workspace.auto_apply,
            uses_terragrunt: workspace.uses_terragrunt,
            source: remote.map(Source::from).unwrap_or_default(),
            tag_pattern: workspace.tag_pattern.clone(),
            always: workspace.triggers.always,
            prefixes: workspace.triggers.prefixes.join("\n"),
            patterns: workspace.triggers.patterns.join("\n"),
            skip_pulls: !workspace.plans_pulls,
            keep_older: !workspace.supersedes,
            branch: workspace.branch.clone(),
            submodules: workspace.submodules,
            plan_now: workspace.queue_all_runs,
        }
    }

    pub fn has_own_triggers(&self) -> bool {
        let texts = [&self.prefixes, &self.patterns, &self.tag_pattern];
        self.always || self.skip_pulls || self.keep_older || texts.iter().any(|text| !text.trim().is_empty())
    }

    pub async fn changes<A: InOrganization>(&self, app: &App, permit: &Permit<A>) -> Result<Changes> {
        let consumers = workspaces::ids_named(app, permit, "consumers", &self.consumers).await?;
        let remote = self.source.changes().map(|remote| RemoteChanges {
            tag_pattern: Some(self.tag_pattern.clone()),
            branch: Some(self.branch.clone()),
            submodules: Some(self.submodules),
            ..remote
        });
        Ok(Changes {
            name: Some(self.name.clone()),
            description: Some(self.description.clone()),
            engine: Some(self.engine),
            engine_version: Some(self.version.clone()),
            working_directory: Some(self.working_directory.clone()),
            auto_apply: Some(self.auto_apply),
            uses_terragrunt: Some(self.uses_terragrunt),
            queue_all_runs: Some(self.plan_now),
            remote: Some(remote),
            triggers: triggers::Changes {
                always: Some(self.always),
                prefixes: lines(&self.prefixes),
                patterns: lines(&self.patterns),
            },
            plans_pulls: Some(!self.skip_pulls),
            supersedes: Some(!self.keep_older),
            project: self.project,
            tags: vec![tags::Edit::Replace(Tag::list(&self.tags)?)],
            execution: Some(self.mode),
            allow_destroy: Some(!self.forbid_destroy),
            structured_output: Some(!self.text_output),
            ssh_key: Some(self.module_key),
            sharing: Some(self.sharing),
            consumers: Some(sharing::Edit::Replace(consumers)),
            ..Default::default()
        })
    }
}

fn lines(text: &str) -> Option<Vec<String>> {
    Some(text.lines().map(str::to_owned).collect())
}
