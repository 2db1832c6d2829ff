//! What a caller may do to one account, organization or workspace.

use strum::VariantArray;

use crate::lifecycle::Phase;

#[derive(Debug, Clone, Copy, PartialEq, Eq, VariantArray)]
pub enum Grant {
    AdministerSite,
    ManageAccount,
    SeeOrganization,
    ListWorkspaces,
    CreateWorkspaces,
    SeeWorkspace,
    ManageWorkspace,
    Lock,
    ReadRuns,
    Plan,
    Apply,
    ReadVariables,
    WriteVariables,
    ReadOutputs,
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
            Phase::Plan => Self::of(&[SeeWorkspace, Lock, ReadOutputs, ReadState]),
            Phase::Apply => Self::of(&[SeeWorkspace, Lock, ReadOutputs, ReadState, WriteState]),
        }
    }

    /// What a job's token may do in its workspace's organization.
    pub fn visitor() -> Self {
        Self::of(&[Grant::SeeOrganization])
    }

    pub fn has(self, grant: Grant) -> bool {
        self.0 & 1 << grant as u32 != 0
    }
}
