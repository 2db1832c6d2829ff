//! Access, as people read it.

use strum::VariantArray;
use terrace_model::rights::{Level, Right};
use terrace_server::access::Powers;
use terrace_server::access::actions::*;
use terrace_server::teams::Team;
use terrace_server::teams::access::explain::{Place, Way};

pub fn right(right: &Right) -> (&'static str, &'static str) {
    match right {
        Right::ReadWorkspaces => ("Read all workspaces", "Their runs, variables and states."),
        Right::ManageWorkspaces => ("Manage all workspaces", "Admin in each. Create them, and variable sets."),
        Right::ReadProjects => ("Read all projects", "With their workspaces."),
        Right::ManageProjects => ("Manage all projects", "Admin in each, and create them."),
        Right::ManageVcsSettings => ("Manage VCS settings", "Connections and SSH keys."),
        Right::ManagePolicies => {
            ("Manage policies", "A policy is given whole plans, secrets included. Also read all workspaces.")
        }
        Right::ManagePolicyOverrides => {
            ("Override policies", "Let a plan go on although a mandatory policy failed. Also read all runs.")
        }
        Right::ManageRunTasks => {
            ("Manage run tasks", "A task is given whole plans, secrets included. Also read all workspaces.")
        }
        Right::ManageModules => ("Manage modules", "Publish them. Their code runs in every workspace that calls them."),
        Right::ManageAgentPools => (
            "Manage agent pools",
            "With their tokens, which reach the secrets of their runs. Also read all workspaces.",
        ),
        Right::ManageMembership => ("Manage members", "Invite, remove, and put anyone in a team, even themselves."),
        Right::ManageTeams => ("Manage teams", "With their members and tokens."),
        Right::ManageOrganizationAccess => ("Manage teams' rights", "Only those that they have themselves."),
        Right::AccessSecretTeams => ("See secret teams", ""),
        Right::ReadAuditTrail => ("Read the audit trail", "Of every workspace."),
    }
}

pub fn wide_rights(team: &Team) -> String {
    match team.rights.len() {
        0 => "No organization-wide rights".to_owned(),
        all if all == Right::VARIANTS.len() => "Every organization-wide right".to_owned(),
        _ => team.rights.iter().map(|one| right(one).0).collect::<Vec<_>>().join(" · "),
    }
}

pub fn level(level: &Level) -> &'static str {
    match level {
        Level::Read => "Read: runs, variables and states",
        Level::Plan => "Plan: also start plans",
        Level::Write => "Write: also apply, and edit variables",
        Level::Maintain => "Maintain: admin of its workspaces",
        Level::Admin => "Admin: also settings and access",
        Level::Custom => "Custom: as chosen below",
    }
}

pub fn place(place: &Place) -> String {
    match place {
        Place::Organization => "Every workspace".to_owned(),
        Place::Project(_, name) => format!("Every workspace in {name}"),
        Place::Workspace(name) => name.clone(),
    }
}

/// Within the organization.
pub fn path(place: &Place) -> String {
    match place {
        Place::Organization => "/workspaces".to_owned(),
        Place::Project(id, _) => format!("/workspaces?project={id}"),
        Place::Workspace(name) => format!("/workspaces/{name}"),
    }
}

pub fn team(way: &Way) -> &str {
    way.team.as_ref().map_or("a secret team", |team| &team.name)
}

pub fn may_apply(powers: &Powers) -> bool {
    powers.may::<ConfirmRun>()
}

pub fn abilities(powers: &Powers) -> String {
    let first = |choices: &[(bool, &'static str)]| choices.iter().find_map(|&(may, words)| may.then_some(words));
    let parts = [
        first(&[(powers.may::<ConfirmRun>(), "Applies"), (powers.may::<StartRun>(), "Plans"), (true, "Reads runs")]),
        first(&[
            (powers.may::<WriteVariables>(), "edits variables"),
            (powers.may::<ListVariables>(), "reads variables"),
        ]),
        first(&[
            (powers.may::<WriteState>(), "writes state"),
            (powers.may::<ReadState>(), "reads state"),
            (powers.may::<ListOutputs>(), "reads outputs"),
        ]),
        first(&[(powers.may::<UpdateWorkspace>(), "changes settings"), (powers.may::<LockWorkspace>(), "locks")]),
    ];
    parts.into_iter().flatten().collect::<Vec<_>>().join(", ")
}
