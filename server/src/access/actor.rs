//! Who is asking.

use std::net::IpAddr;

use terrace_model::id::{OrganizationId, RunId, StateId, TeamId, TokenId, UserId, WorkspaceId};
use terrace_model::lifecycle::Phase;

use crate::accounts::{AccountKind, User};

#[derive(Debug, Clone)]
pub enum Actor {
    User(Person),
    Job(JobAccess),
    /// Terrace itself, or someone at the server's command line, who holds its key anyway.
    System,
}

/// A person, or the account behind a team's or an organization's tokens.
#[derive(Debug, Clone)]
pub struct Person {
    pub id: UserId,
    pub kind: AccountKind,
    pub name: String,
    pub email: String,
    pub site_admin: bool,
    pub suspended: bool,
    pub service_of: Option<OrganizationId>,
    pub team: Option<TeamId>,
    /// The API token that the request came with.
    pub token: Option<TokenId>,
    /// The person who answers for what is done: themselves, or whoever made the token.
    pub sponsor: Option<UserId>,
    pub address: Option<IpAddr>,
}

/// An engine, running one phase of one run.
#[derive(Debug, Clone)]
pub struct JobAccess {
    pub(crate) run: RunId,
    pub(crate) phase: Phase,
    pub(crate) organization: OrganizationId,
    pub(crate) workspace: WorkspaceId,
    /// The state that was current when the plan started.
    pub(crate) planned_state: Option<StateId>,
}

impl From<User> for Person {
    fn from(user: User) -> Self {
        let User { id, kind, name, email, site_admin, suspended, service_of, team_id: team, .. } = user;
        let sponsor = service_of.is_none().then_some(id);
        Self { id, kind, name, email, site_admin, suspended, service_of, team, token: None, sponsor, address: None }
    }
}

impl Person {
    pub fn is_human(&self) -> bool {
        self.kind == AccountKind::Person
    }
}

impl Actor {
    pub(crate) fn at(user: User, address: Option<IpAddr>) -> Self {
        Self::User(Person { address, ..user.into() })
    }

    pub fn user_id(&self) -> Option<UserId> {
        self.person().map(|person| person.id)
    }

    pub(crate) fn sponsor(&self) -> Option<UserId> {
        self.person()?.sponsor
    }

    pub fn person(&self) -> Option<&Person> {
        match self {
            Self::User(person) => Some(person),
            Self::Job(_) | Self::System => None,
        }
    }

    pub(crate) fn job(&self) -> Option<&JobAccess> {
        match self {
            Self::Job(job) => Some(job),
            Self::User(_) | Self::System => None,
        }
    }

    pub(crate) fn name(&self) -> String {
        match self {
            Self::User(person) => person.name.clone(),
            Self::Job(job) => job.run.to_string(),
            Self::System => "(system)".to_owned(),
        }
    }
}
