//! What a caller may do in one place. A grant in an organization holds in its projects, and one in a project in its
//! workspaces.

use std::ops::BitOr;

use strum::VariantArray;

use crate::lifecycle::Phase;

#[derive(Debug, Clone, Copy, PartialEq, Eq, VariantArray)]
pub enum Grant {
    AdministerSite,
    ManageAccount,
    ManageTokens,
    SeeOrganization,
    /// Read the organization's lists, each narrowed to what the caller may see.
    Browse,
    ManageOrganization,
    ReadAudit,
    CreateProjects,
    UseSshKeys,
    ManageSshKeys,
    ManageVcs,
    ManageAgentPools,
    ManagePolicies,
    OverridePolicies,
    ManageRunTasks,
    ManageModules,
    SeeSecretTeams,
    ManageMembers,
    /// See what a member can reach, and end the membership.
    ManageMembership,
    ManageTeams,
    ManageTeamRights,
    /// Give others rights that the caller lacks.
    Delegate,
    SeeProject,
    UpdateProject,
    DeleteProject,
    ReadProjectAccess,
    ManageProjectAccess,
    CreateWorkspaces,
    MoveWorkspaces,
    ReadVariableSets,
    ManageVariableSets,
    SeeWorkspace,
    ManageWorkspace,
    DeleteWorkspace,
    /// Deleting goes ahead even while there are resources.
    ForceDelete,
    Lock,
    ReadRuns,
    Comment,
    Plan,
    Apply,
    ForceRuns,
    ReadVariables,
    WriteVariables,
    ReadOutputs,
    ReadRemoteState,
    ReadState,
    WriteState,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Grants(u64);

impl Grants {
    pub fn of(grants: &[Grant]) -> Self {
        Self(grants.iter().fold(0, |bits, &grant| bits | 1 << grant as u32))
    }

    pub fn all() -> Self {
        Self::of(Grant::VARIANTS)
    }

    /// What a person may do to their own account.
    pub fn holder() -> Self {
        Self::of(&[Grant::ManageAccount, Grant::ManageTokens])
    }

    /// What belonging to an organization gives by itself.
    pub fn member() -> Self {
        Self::of(&[Grant::SeeOrganization, Grant::Browse])
    }

    /// What a job's token may do in its own workspace.
    pub fn job(phase: Phase) -> Self {
        use Grant::*;
        Self::of(&[SeeWorkspace, Lock, ReadOutputs, ReadRemoteState, ReadState])
            .and(phase == Phase::Apply, &[WriteState])
    }

    /// What a job's token may do in a workspace that shares its state with the job's.
    pub fn consumer() -> Self {
        Self::of(&[Grant::SeeWorkspace, Grant::ReadOutputs, Grant::ReadRemoteState])
    }

    /// An organization's token sets things up. As in HCP Terraform, it starts no run and writes no state.
    pub fn organization_token() -> Self {
        use Grant::*;
        Self::all().without(&[
            AdministerSite,
            ManageOrganization,
            Comment,
            Plan,
            Apply,
            ForceRuns,
            OverridePolicies,
            WriteState,
        ])
    }

    pub fn and(self, condition: bool, more: &[Grant]) -> Self {
        if condition { self | Self::of(more) } else { self }
    }

    pub fn without(self, grants: &[Grant]) -> Self {
        Self(self.0 & !Self::of(grants).0)
    }

    pub fn has(self, grant: Grant) -> bool {
        self.0 & 1 << grant as u32 != 0
    }

    /// Nobody gives what they do not have, or they could give it to themselves.
    pub fn may_give(self, given: Self) -> bool {
        self.has(Grant::Delegate) || self | given == self
    }
}

impl BitOr for Grants {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}

impl FromIterator<Self> for Grants {
    fn from_iter<I: IntoIterator<Item = Self>>(all: I) -> Self {
        all.into_iter().fold(Self::default(), BitOr::bitor)
    }
}
