//! What surrounds a page: the top bar, and in a workspace its header and tabs.

use terrace_model::approval::Rule;
use terrace_model::execution::Execution;
use terrace_server::access::Powers;
use terrace_server::access::actions::*;
use terrace_server::accounts::sign_in;
use terrace_server::projects::Project;
use terrace_server::repositories::{self, Remote};
use terrace_server::variables::effective;
use terrace_server::workspaces::Workspace;
use terrace_server::{locks, projects};

use crate::failure::Reply;
use crate::request::{Here, Member, Visitor};

#[derive(Default)]
pub struct Frame {
    pub title: String,
    pub user: Option<String>,
    pub is_site_admin: bool,
    /// Throughout the organization.
    pub powers: Powers,
    pub csrf: String,
    pub organization: Option<String>,
    /// The organization's tab that the page is under.
    pub tab: &'static str,
}

pub struct Header {
    pub workspace: Workspace,
    pub project: Project,
    pub mode: Execution,
    pub remote: Option<Remote>,
    /// The variables that the configuration needs and nothing gives.
    pub lacking: Vec<String>,
    /// Those that were imported without their values.
    pub unfilled: Vec<String>,
    pub path: String,
    pub tab: &'static str,
    /// The person who holds the lock.
    pub holder: Option<String>,
    pub holds_lock: bool,
    pub may_lock: bool,
    pub may_force_unlock: bool,
    pub may_start_runs: bool,
    pub powers: Powers,
}

impl Frame {
    /// Where the organization's pages are, or else the site admin's.
    pub fn home(&self) -> String {
        format!("/app/{}", self.organization.as_deref().unwrap_or("admin"))
    }

    /// Those of the organization's that the person may open.
    pub fn tabs(&self) -> Vec<(&'static str, &'static str)> {
        if self.organization.is_none() {
            return crate::admin::TABS.into();
        }
        let tabs = [
            (true, "workspaces", "Workspaces"),
            (true, "projects", "Projects"),
            (true, "resources", "Resources"),
            (true, "health", "Health"),
            (true, "modules", "Modules"),
            (true, "variable-sets", "Variable sets"),
            (true, "teams", "Teams"),
            (true, "members", "Members"),
            (self.powers.may::<ListPolicies>(), "policies", "Policies"),
            (self.powers.may::<CreateTask>(), "run-tasks", "Run tasks"),
            (self.powers.may::<CreateConnection>(), "vcs", "VCS"),
            (self.powers.may::<CreatePool>(), "agents", "Agents"),
            (self.powers.may::<ListSshKeys>(), "ssh-keys", "SSH keys"),
            (self.powers.may::<ReadAudit>(), "audit", "Audit trail"),
            (self.powers.may::<UpdateOrganization>(), "settings", "Settings"),
        ];
        offered(tabs).collect()
    }

    pub fn signed_out(title: &str) -> Self {
        Self { title: title.to_owned(), ..Self::default() }
    }
}

impl Header {
    pub fn tabs(&self) -> impl Iterator<Item = (&'static str, &'static str)> {
        let tabs = [
            (true, "", "Overview"),
            (true, "/runs", "Runs"),
            (self.remote.is_some(), "/commits", "Commits"),
            (self.may_read_states(), "/states", "States"),
            (self.powers.may::<ListVariables>(), "/variables", "Variables"),
            (true, "/health", "Health"),
            (true, "/automation", "Automation"),
            (true, "/environments", "Environments"),
            (self.is_admin(), "/notifications", "Notifications"),
            (true, "/cli", "CLI"),
            (self.is_admin(), "/access", "Access"),
            (self.is_admin() || self.powers.may::<DeleteWorkspace>(), "/settings", "Settings"),
        ];
        offered(tabs)
    }

    pub fn is_admin(&self) -> bool {
        self.powers.may::<UpdateWorkspace>()
    }

    pub fn may_read_states(&self) -> bool {
        self.powers.may::<ListStates>()
    }

    pub fn may_edit_states(&self) -> bool {
        self.powers.may::<EditState>()
    }

    /// All edits but a rollback need a worker.
    pub fn may_edit_resources(&self) -> bool {
        self.may_edit_states() && self.may_start_runs
    }

    pub fn has_expired(&self) -> bool {
        self.workspace.expiry.has_passed(chrono::Utc::now())
    }

    pub fn may_extend(&self) -> bool {
        self.powers.may::<ExtendWorkspace>()
    }

    pub fn may_force_delete(&self) -> bool {
        self.powers.may::<ForceDeleteWorkspace>()
    }

    pub fn vcs_problem(&self) -> Option<&String> {
        self.remote.as_ref()?.problem_in(&self.workspace)
    }

    pub fn rule(&self) -> &Rule {
        self.workspace.rule_in(&self.project)
    }
}

fn offered<T, const N: usize>(tabs: [(bool, T, T); N]) -> impl Iterator<Item = (T, T)> {
    tabs.into_iter().filter_map(|(is_offered, path, label)| is_offered.then_some((path, label)))
}

impl Visitor {
    pub fn frame(&self, title: impl Into<String>, organization: Option<&str>) -> Frame {
        Frame {
            title: title.into(),
            user: Some(self.person.name.clone()),
            csrf: sign_in::form_token(&self.app, &self.cookie),
            organization: organization.map(str::to_owned),
            tab: "",
            is_site_admin: self.person.site_admin,
            powers: Powers::default(),
        }
    }
}

impl Member {
    pub fn frame(&self, tab: &'static str, title: &str) -> Frame {
        Frame { tab, powers: self.permit.powers(), ..self.visitor.frame(title, Some(&self.permit.organization().name)) }
    }
}

impl Here {
    pub async fn frame(&self, tab: &'static str, title: &str) -> Reply<(Frame, Header)> {
        let (permit, workspace) = (&self.permit, self.permit.workspace());
        let project = projects::of_workspace(self.app(), permit).await?;
        let mode = workspace.execution_in(&project, permit.organization());
        let (lacking, unfilled) = match permit.also() {
            Ok(permit) if !mode.is_local() => {
                (effective::lacking(self.app(), &permit).await?, effective::unfilled(self.app(), &permit).await?)
            }
            _ => Default::default(),
        };
        let header = Header {
            project,
            mode,
            remote: repositories::of(self.app(), permit, std::slice::from_ref(workspace)).await?.into_values().next(),
            lacking,
            unfilled,
            workspace: workspace.clone(),
            path: self.path(),
            tab,
            holder: locks::holder(self.app(), permit).await?,
            holds_lock: workspace.locked_by_user_id == Some(self.visitor.person.id),
            powers: permit.powers(),
            may_lock: permit.may::<LockWorkspace>(),
            may_force_unlock: permit.may::<ForceUnlockWorkspace>(),
            may_start_runs: permit.may::<StartRun>() && !mode.is_local(),
        };
        Ok((self.visitor.frame(format!("{title} · {}", workspace.name), Some(&permit.organization().name)), header))
    }
}
