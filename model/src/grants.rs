//! What a caller may do to one account, organization or workspace.

use strum::VariantArray;

use crate::lifecycle::Phase;

#[derive(Debug, Clone, Copy, PartialEq, Eq, VariantArray)]
pub enum Grant {
    AdministerSite,
    ManageAccount,
    SeeOrganization,
    ManageOrganization,
    ListWorkspaces,
    CreateWorkspaces,
    ManageProjects,
    ManageVariableSets,
    ManageSshKeys,
    SeeWorkspace,
    ManageWorkspace,
    Lock,
    ReadRuns,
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

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Grants(u32);

impl Grants {
    fn of(grants: &[Grant]) -> Self {
        Self(grants.iter().fold(0, |bits, &grant| bits | 1 << grant as u32))
    }

    pub fn all() -> Self {
        Self::of(Grant::VARIANTS)
    }

    /// What a person may do to their own account.
    pub fn holder() -> Self {
        Self::of(&[Grant::ManageAccount])
    }

    /// What a job's token may do in its own workspace.
    pub fn job(phase: Phase) -> Self {
        use Grant::*;
        match phase {
            Phase::Plan => Self::of(&[SeeWorkspace, Lock, ReadOutputs, ReadRemoteState, ReadState]),
            Phase::Apply => Self::of(&[SeeWorkspace, Lock, ReadOutputs, ReadRemoteState, ReadState, WriteState]),
        }
    }

    /// What a job's token may do in a workspace that shares its state with the job's.
    pub fn consumer() -> Self {
        Self::of(&[Grant::SeeWorkspace, Grant::ReadOutputs, Grant::ReadRemoteState])
    }

    /// An organization's token sets things up. As in HCP Terraform, it starts no run and writes no state.
    pub fn organization_token() -> Self {
        use Grant::*;
        Self(Self::all().0 & !Self::of(&[AdministerSite, ManageOrganization, Plan, Apply, ForceRuns, WriteState]).0)
    }

    /// What a job's token may do in its workspace's organization.
    pub fn visitor() -> Self {
        Self::of(&[Grant::SeeOrganization])
    }

    pub fn has(self, grant: Grant) -> bool {
        self.0 & 1 << grant as u32 != 0
    }
}
