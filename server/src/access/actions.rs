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
    RevokeToken: Token, ManageAccount, "token.revoke";
    CreateOrganization: User, ManageAccount, "organization.create";

    ReadOrganization: Organization, SeeOrganization, "organization.read";
    ListWorkspaces: Organization, ListWorkspaces, "workspace.list";
    CreateWorkspace: Organization, CreateWorkspaces, "workspace.create";

    ReadWorkspace: Workspace, SeeWorkspace, "workspace.read";
    UpdateWorkspace: Workspace, ManageWorkspace, "workspace.update";
    DeleteWorkspace: Workspace, ManageWorkspace, "workspace.delete";
    LockWorkspace: Workspace, Lock, "workspace.lock";
    UnlockWorkspace: Workspace, Lock, "workspace.unlock";
    ForceUnlockWorkspace: Workspace, ManageWorkspace, "workspace.force_unlock";

    ListVariables: Workspace, ReadVariables, "variable.list";
    CreateVariable: Workspace, WriteVariables, "variable.create";
    ReadVariable: Variable, ReadVariables, "variable.read";
    UpdateVariable: Variable, WriteVariables, "variable.update";
    DeleteVariable: Variable, WriteVariables, "variable.delete";

    ListConfigurations: Workspace, ReadRuns, "configuration.list";
    CreateConfiguration: Workspace, Plan, "configuration.create";
    ReadConfiguration: Configuration, ReadRuns, "configuration.read";
    UploadConfiguration: Configuration, Plan, "configuration.upload";
    // An archive can hold `.tfvars` files and state backups.
    DownloadConfiguration: Configuration, ReadState, "configuration.download";

    ListRuns: Workspace, ReadRuns, "run.list";
    StartRun: Workspace, Plan, "run.create";
    ReadRun: Run, ReadRuns, "run.read";
    ConfirmRun: Run, Apply, "run.confirm";
    DiscardRun: Run, Apply, "run.discard";
    CancelRun: Run, Apply, "run.cancel";
    ForceCancelRun: Run, ManageWorkspace, "run.force_cancel";
    // It holds every secret in clear.
    DownloadPlanJson: Run, ReadState, "plan.download";
    ListMissingResources: Run, ReadState, "run.list_missing";

    ListStates: Workspace, ReadState, "state.list";
    WriteState: Workspace, WriteState, "state.create";
    ReadState: State, ReadState, "state.read";
    DownloadState: State, ReadState, "state.download";
    ListOutputs: Workspace, ReadOutputs, "output.list";
    RevealOutput: Output, ReadOutputs, "output.reveal";
}
