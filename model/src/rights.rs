//! What admins give to teams, in HCP Terraform's terms, and the grants that follow.

use serde::{Deserialize, Serialize};

use crate::grants::{Grant, Grants};
use crate::{Invalid, text_enum};

text_enum! {
    /// A right throughout an organization.
    pub enum Right {
        ReadWorkspaces,
        ManageWorkspaces,
        ReadProjects,
        ManageProjects,
        ManageVcsSettings,
        ManageAgentPools,
        ManagePolicies,
        ManagePolicyOverrides,
        ManageRunTasks,
        ManageModules,
        ManageMembership,
        ManageTeams,
        ManageOrganizationAccess,
        AccessSecretTeams,
        ReadAuditTrail,
    }
}

impl Right {
    pub fn api_name(self) -> String {
        self.to_string().replace('_', "-")
    }

    pub fn grants(self) -> Grants {
        use Grant::*;
        let (grants, besides): (_, &[_]) = match self {
            Self::ReadWorkspaces | Self::ReadProjects => (Rights::of(Level::Read).on_project(), &[ReadVariableSets]),
            Self::ManageWorkspaces => (Rights::of(Level::Maintain).on_project(), &[]),
            Self::ManageProjects => (Rights::of(Level::Admin).on_project(), &[CreateProjects]),
            Self::ManageVcsSettings => (Grants::default(), &[UseSshKeys, ManageSshKeys, ManageVcs]),
            // A pool is limited by naming workspaces, and its token reaches their states anyway.
            Self::ManageAgentPools => (Self::ReadWorkspaces.grants(), &[ManageAgentPools]),
            // A policy and a task are both given whole plans.
            Self::ManagePolicies => (Self::ReadWorkspaces.grants(), &[ManagePolicies]),
            Self::ManageRunTasks => (Self::ReadWorkspaces.grants(), &[ManageRunTasks]),
            Self::ManagePolicyOverrides => (Rights::default().on_workspace(), &[OverridePolicies]),
            Self::ManageModules => (Grants::default(), &[ManageModules]),
            Self::ManageMembership => (Grants::default(), &[ManageMembers, ManageMembership]),
            Self::ManageTeams => (Self::ManageMembership.grants(), &[ManageTeams, ManageTokens]),
            Self::ManageOrganizationAccess => (Self::ManageTeams.grants(), &[ManageTeamRights]),
            Self::AccessSecretTeams => (Grants::default(), &[SeeSecretTeams]),
            Self::ReadAuditTrail => (Grants::default(), &[ReadAudit]),
        };
        grants | Grants::of(besides)
    }
}

text_enum! {
    #[derive(Default)]
    #[schemars(rename = "AccessLevel")]
    pub enum Level { #[default] Read, Plan, Write, Maintain, Admin, Custom }
}

text_enum! {
    #[derive(Default)]
    #[schemars(rename = "RunsAccess")]
    pub enum Runs { #[default] Read, Plan, Apply }
}

text_enum! {
    #[derive(Default)]
    #[schemars(rename = "VariablesAccess")]
    pub enum Variables { #[default] None, Read, Write }
}

text_enum! {
    #[derive(Default)]
    #[schemars(rename = "StateAccess")]
    pub enum States {
        #[default]
        None,
        #[serde(rename = "read-outputs")]
        #[strum(serialize = "read-outputs")]
        ReadOutputs,
        Read,
        Write,
    }
}

text_enum! {
    #[derive(Default)]
    #[schemars(rename = "SettingsAccess")]
    pub enum Settings { #[default] Read, Update, Delete }
}

text_enum! {
    #[derive(Default)]
    #[schemars(rename = "TeamsAccess")]
    pub enum Teams { #[default] None, Read, Manage }
}

macro_rules! rights {
    ($($part:ident: $type:ty = $name:literal,)*) => {
        /// A team's access to one project or workspace. A workspace has only the first four parts.
        #[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
        #[serde(default)]
        pub struct Rights {
            pub level: Level,
            $(pub $part: $type,)*
        }

        /// `None` keeps a part as it is.
        #[derive(Debug, Default)]
        pub struct Changes {
            pub level: Option<Level>,
            $(pub $part: Option<$type>,)*
        }

        impl Rights {
            pub fn changed(self, changes: &Changes) -> Result<Self, Invalid> {
                let level = changes.level.unwrap_or(self.level);
                let mut rights = if level == Level::Custom { Self { level, ..self } } else { Self::of(level) };
                $(if let Some(given) = changes.$part.filter(|&given| given != rights.$part) {
                    if level != Level::Custom {
                        return Err(fixed_by_level($name, level));
                    }
                    rights.$part = given;
                })*
                Ok(rights)
            }
        }

        impl From<Rights> for Changes {
            fn from(rights: Rights) -> Self {
                let is_custom = rights.level == Level::Custom;
                Self { level: Some(rights.level), $($part: is_custom.then_some(rights.$part),)* }
            }
        }
    };
}

rights! {
    runs: Runs = "Runs",
    variables: Variables = "Variables",
    states: States = "State versions",
    locking: bool = "Locking",
    settings: Settings = "Settings",
    teams: Teams = "Teams",
    variable_sets: Variables = "Variable sets",
    creating: bool = "Create",
    moving: bool = "Move",
    deleting: bool = "Delete",
}

/// In the words that the API's clients expect.
fn fixed_by_level(part: &str, level: Level) -> Invalid {
    let advice = "use the 'custom' access level to set this attribute.";
    Invalid::new("access", format!("{part} is read-only when access level is '{level}'; {advice}"))
}

impl Rights {
    pub fn of(level: Level) -> Self {
        let rights = match level {
            Level::Custom => Self::default(),
            Level::Read => Self { variables: Variables::Read, states: States::Read, ..Self::default() },
            Level::Plan => Self { runs: Runs::Plan, ..Self::of(Level::Read) },
            Level::Write => {
                let (runs, variables, states) = (Runs::Apply, Variables::Write, States::Write);
                Self { runs, variables, states, locking: true, ..Self::default() }
            }
            Level::Maintain => {
                Self { creating: true, deleting: true, variable_sets: Variables::Write, ..Self::of(Level::Write) }
            }
            Level::Admin => {
                Self { settings: Settings::Delete, teams: Teams::Manage, moving: true, ..Self::of(Level::Maintain) }
            }
        };
        Self { level, ..rights }
    }

    pub fn on_workspace(self) -> Grants {
        use Grant::*;
        let is_admin = matches!(self.level, Level::Maintain | Level::Admin);
        Grants::of(&[SeeProject, SeeWorkspace, ReadRuns, Comment])
            .and(self.runs >= Runs::Plan, &[Plan])
            .and(self.runs == Runs::Apply, &[Apply])
            .and(self.variables >= Variables::Read, &[ReadVariables])
            .and(self.variables == Variables::Write, &[WriteVariables])
            .and(self.states >= States::ReadOutputs, &[ReadOutputs])
            .and(self.states >= States::Read, &[ReadRemoteState, ReadState])
            .and(self.states == States::Write, &[WriteState])
            .and(self.locking, &[Lock])
            .and(is_admin, &[ManageWorkspace, DeleteWorkspace, ForceRuns, UseSshKeys])
    }

    pub fn on_project(self) -> Grants {
        use Grant::*;
        self.on_workspace()
            .and(self.settings >= Settings::Update, &[UpdateProject])
            .and(self.settings == Settings::Delete, &[DeleteProject])
            .and(self.teams >= Teams::Read, &[ReadProjectAccess])
            .and(self.teams == Teams::Manage, &[ManageProjectAccess])
            .and(self.variable_sets >= Variables::Read, &[ReadVariableSets])
            .and(self.variable_sets == Variables::Write, &[ManageVariableSets])
            .and(self.creating, &[CreateWorkspaces])
            .and(self.moving, &[MoveWorkspaces])
            .and(self.deleting, &[DeleteWorkspace])
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_level_has_all_that_the_one_below_has_and_more() {
        let grants = [Level::Custom, Level::Read, Level::Plan, Level::Write, Level::Maintain, Level::Admin]
            .map(|level| Rights::of(level).on_project());
        assert!(grants.windows(2).all(|pair| pair[1].may_give(pair[0]) && !pair[0].may_give(pair[1])));
    }

    #[test]
    fn an_admin_who_becomes_custom_is_no_admin() {
        let custom = Changes { level: Some(Level::Custom), ..Changes::default() };
        let grants = Rights::of(Level::Admin).changed(&custom).unwrap().on_workspace();
        assert!(grants.has(Grant::Apply) && !grants.has(Grant::ManageWorkspace) && !grants.has(Grant::DeleteWorkspace));
    }
}
