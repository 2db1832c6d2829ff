//! Everything that can be permitted: its target, the grant that it needs, and its name in the audit trail.

use terrace_model::grants::Grant;
use terrace_model::id::kind;

use super::Action;

macro_rules! actions {
    ($($action:ident: $target:ident, $needs:ident, $name:literal;)*) => {
        $(pub enum $action {}

        impl Action for $action {
            type Target = kind::$target;
            const NEEDS: Grant = Grant::$needs;
            const NAME: &str = $name;
        })*
    };
}

actions! {
    CreateUser: User, AdministerSite, "user.create";
    CreateWorkerToken: Token, AdministerSite, "worker_token.create";

    ReadAccount: User, ManageAccount, "account.read";
    CreateToken: User, ManageAccount, "token.create";
    ReadToken: Token, ManageAccount, "token.read";
    RevokeToken: Token, ManageAccount, "token.revoke";
    CreateOrganization: User, ManageAccount, "organization.create";

    ReadOrganization: Organization, SeeOrganization, "organization.read";
    UpdateOrganization: Organization, ManageOrganization, "organization.update";
    DeleteOrganization: Organization, ManageOrganization, "organization.delete";
    ManageOrganizationToken: Organization, ManageOrganization, "organization.token";
    ListOrganizationRuns: Organization, ReadRuns, "run.list";
    ListWorkspaces: Organization, ListWorkspaces, "workspace.list";
    CreateWorkspace: Organization, CreateWorkspaces, "workspace.create";

    CreateProject: Organization, ManageProjects, "project.create";
    ReadProject: Project, ListWorkspaces, "project.read";
    UpdateProject: Project, ManageProjects, "project.update";
    DeleteProject: Project, ManageProjects, "project.delete";

    DeleteTags: Organization, ManageWorkspace, "tag.delete";
    SpreadTag: Tag, ManageWorkspace, "tag.add_workspaces";

    ListSshKeys: Organization, ManageWorkspace, "ssh_key.list";
    CreateSshKey: Organization, ManageSshKeys, "ssh_key.create";
    ReadSshKey: SshKey, ManageWorkspace, "ssh_key.read";
    UpdateSshKey: SshKey, ManageSshKeys, "ssh_key.update";
    DeleteSshKey: SshKey, ManageSshKeys, "ssh_key.delete";

    ListVariableSets: Organization, ReadVariables, "variable_set.list";
    ListProjectVariableSets: Project, ReadVariables, "variable_set.list";
    CreateVariableSet: Organization, ManageVariableSets, "variable_set.create";
    ReadVariableSet: VariableSet, ReadVariables, "variable_set.read";
    UpdateVariableSet: VariableSet, ManageVariableSets, "variable_set.update";
    DeleteVariableSet: VariableSet, ManageVariableSets, "variable_set.delete";

    ReadWorkspace: Workspace, SeeWorkspace, "workspace.read";
    UpdateWorkspace: Workspace, ManageWorkspace, "workspace.update";
    DeleteWorkspace: Workspace, ManageWorkspace, "workspace.delete";
    ListConsumers: Workspace, ReadRuns, "state_consumer.list";
    LockWorkspace: Workspace, Lock, "workspace.lock";
    UnlockWorkspace: Workspace, Lock, "workspace.unlock";
    ForceUnlockWorkspace: Workspace, ManageWorkspace, "workspace.force_unlock";

    ListVariables: Workspace, ReadVariables, "variable.list";
    WriteVariables: Workspace, WriteVariables, "variable.write";

    ListConfigurations: Workspace, ReadRuns, "configuration.list";
    CreateConfiguration: Workspace, Plan, "configuration.create";
    ReadConfiguration: Configuration, ReadRuns, "configuration.read";
    UploadConfiguration: Configuration, Plan, "configuration.upload";
    ArchiveConfiguration: Configuration, ManageWorkspace, "configuration.archive";
    // An archive can hold `.tfvars` files and state backups.
    DownloadConfiguration: Configuration, ReadState, "configuration.download";

    ListRuns: Workspace, ReadRuns, "run.list";
    StartRun: Workspace, Plan, "run.create";
    ReadRun: Run, ReadRuns, "run.read";
    ConfirmRun: Run, Apply, "run.confirm";
    DiscardRun: Run, Apply, "run.discard";
    CancelRun: Run, Apply, "run.cancel";
    ForceCancelRun: Run, ForceRuns, "run.force_cancel";
    ForceExecuteRun: Run, ForceRuns, "run.force_execute";
    CommentOnRun: Run, Plan, "run.comment";
    ReadRunEvent: RunEvent, ReadRuns, "run_event.read";
    // It holds every secret in clear.
    DownloadPlanJson: Run, ReadState, "plan.download";
    ListMissingResources: Run, ReadState, "run.list_missing";

    ListStates: Workspace, ReadState, "state.list";
    ReadCurrentState: Workspace, ReadRemoteState, "state.read";
    WriteState: Workspace, WriteState, "state.create";
    ReadState: State, ReadState, "state.read";
    DownloadState: State, ReadState, "state.download";
    DownloadStateOutputs: State, ReadRemoteState, "state.share";
    ListOutputs: Workspace, ReadOutputs, "output.list";
    RevealOutput: Output, ReadOutputs, "output.reveal";
}
