//! What surrounds a page: the top bar, and in a workspace its header and tabs.

use terrace_model::engine::ExecutionMode;
use terrace_server::access::actions::{ForceUnlockWorkspace, LockWorkspace, StartRun};
use terrace_server::accounts::sign_in;
use terrace_server::projects::Project;
use terrace_server::workspaces::Workspace;
use terrace_server::{locks, projects};

use crate::failure::Reply;
use crate::request::{Here, Member, Visitor};

#[derive(Default)]
pub struct Frame {
    pub title: String,
    pub user: Option<String>,
    pub csrf: String,
    pub organization: Option<String>,
    /// The organization's tab that the page is under.
    pub tab: &'static str,
}

pub struct Header {
    pub workspace: Workspace,
    pub project: Project,
    pub mode: ExecutionMode,
    pub path: String,
    pub tab: &'static str,
    /// The person who holds the lock.
    pub holder: Option<String>,
    pub holds_lock: bool,
    pub may_lock: bool,
    pub may_force_unlock: bool,
    pub may_start_runs: bool,
}

impl Frame {
    /// Where the organization's pages are.
    pub fn home(&self) -> String {
        format!("/app/{}", self.organization.as_deref().unwrap_or_default())
    }

    pub fn signed_out(title: &str) -> Self {
        Self { title: title.to_owned(), ..Self::default() }
    }
}

impl Visitor {
    pub fn frame(&self, title: impl Into<String>, organization: Option<&str>) -> Frame {
        Frame {
            title: title.into(),
            user: Some(self.person.name.clone()),
            csrf: sign_in::form_token(&self.app, &self.cookie),
            organization: organization.map(str::to_owned),
            tab: "",
        }
    }
}

impl Member {
    pub fn frame(&self, tab: &'static str, title: &str) -> Frame {
        Frame { tab, ..self.visitor.frame(title, Some(&self.permit.organization().name)) }
    }
}

impl Here {
    pub async fn frame(&self, tab: &'static str, title: &str) -> Reply<(Frame, Header)> {
        let (permit, workspace) = (&self.permit, self.permit.workspace());
        let project = projects::of_workspace(self.app(), permit).await?;
        let mode = workspace.mode_in(&project, permit.organization());
        let header = Header {
            project,
            mode,
            workspace: workspace.clone(),
            path: self.path(),
            tab,
            holder: locks::holder(self.app(), permit).await?,
            holds_lock: workspace.locked_by_user_id == Some(self.visitor.person.id),
            may_lock: permit.may::<LockWorkspace>(),
            may_force_unlock: permit.may::<ForceUnlockWorkspace>(),
            may_start_runs: permit.may::<StartRun>() && mode == ExecutionMode::Remote,
        };
        Ok((self.visitor.frame(format!("{title} · {}", workspace.name), Some(&permit.organization().name)), header))
    }
}
