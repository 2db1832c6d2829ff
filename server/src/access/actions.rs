//! Everything that can be permitted: its target, the grant that it needs, and its name in the audit trail.

use terrace_model::grants::Grant;
use terrace_model::id::kind;

use super::Action;

macro_rules! actions {
    ($($action:ident: $target:ident, $needs:ident, $name:literal $(, $hides:ident)?;)*) => {
        $(pub enum $action {}

        impl Action for $action {
            type Target = kind::$target;
            const NEEDS: Grant = Grant::$needs;
            const NAME: &str = $name;
            const HIDES: bool = !stringify!($($hides)?).is_empty();
        })*
    };
}

actions! {
    AdministerSite: Site, AdministerSite, "site.read";
    UpdateSignIn: Site, AdministerSite, "sign_in.update";
    CreateWorkerToken: Site, AdministerSite, "worker_token.create";
    RevokeWorkerToken: Site, AdministerSite, "worker_token.revoke";
    RotateIdentityKey: Site, AdministerSite, "identity_key.rotate";
    TrimIdentityKeys: Site, AdministerSite, "identity_key.trim";
    CreateUser: User, AdministerSite, "user.create", hidden;
    ManageUser: User, AdministerSite, "user.update", hidden;

    ReadAccount: User, ManageAccount, "account.read", hidden;
    UpdateAccount: User, ManageAccount, "account.update", hidden;
    CreateToken: User, ManageAccount, "token.create", hidden;
    ReadToken: Token, ManageTokens, "token.read", hidden;
    RevokeToken: Token, ManageTokens, "token.revoke", hidden;
    CreateOrganization: User, ManageAccount, "organization.create", hidden;

    ReadOrganization: Organization, SeeOrganization, "organization.read";
    UpdateOrganization: Organization, ManageOrganization, "organization.update";
    DeleteOrganization: Organization, ManageOrganization, "organization.delete";
    ManageOrganizationToken: Organization, ManageOrganization, "organization.token";
    ReadAudit: Organization, ReadAudit, "audit.read";
    Browse: Organization, Browse, "organization.browse";

    Invite: Organization, ManageMembers, "member.invite";
    ReadMembership: Membership, Browse, "member.read";
    RenewInvitation: Membership, ManageMembers, "member.invite_again";
    ReadReach: Membership, ManageMembership, "member.read_access";
    RemoveMember: Membership, ManageMembership, "member.remove";
    CreateTeam: Organization, ManageTeams, "team.create";
    ListTeamTokens: Organization, ManageTeams, "team.list_tokens";
    ReadTeam: Team, Browse, "team.read";
    UpdateTeam: Team, ManageTeams, "team.update";
    ChangeTeamRights: Team, ManageTeamRights, "team.update";
    DeleteTeam: Team, ManageTeams, "team.delete";
    ChangeRoster: Team, ManageMembers, "team.members";
    ManageTeamTokens: Team, ManageTokens, "team.token";

    CreateProject: Organization, CreateProjects, "project.create";
    ReadProject: Project, SeeProject, "project.read";
    UpdateProject: Project, UpdateProject, "project.update";
    DeleteProject: Project, DeleteProject, "project.delete";
    SetProjectApprovals: Project, ManageWorkspace, "project.approvals";
    ReadProjectAccess: Project, ReadProjectAccess, "access.read";
    ManageProjectAccess: Project, ManageProjectAccess, "access.update";
    CreateWorkspace: Project, CreateWorkspaces, "workspace.create";
    ReceiveWorkspace: Project, MoveWorkspaces, "workspace.update";

    DeleteTags: Organization, ManageWorkspace, "tag.delete";
    SpreadTag: Tag, ManageWorkspace, "tag.add_workspaces", hidden;

    ListSshKeys: Organization, UseSshKeys, "ssh_key.list";
    CreateSshKey: Organization, ManageSshKeys, "ssh_key.create";
    ReadSshKey: SshKey, UseSshKeys, "ssh_key.read";
    UpdateSshKey: SshKey, ManageSshKeys, "ssh_key.update";
    DeleteSshKey: SshKey, ManageSshKeys, "ssh_key.delete";

    CreatePool: Organization, ManageAgentPools, "agent_pool.create";
    ReadPool: Pool, Browse, "agent_pool.read";
    UpdatePool: Pool, ManageAgentPools, "agent_pool.update";
    DeletePool: Pool, ManageAgentPools, "agent_pool.delete";
    InspectPool: Pool, ManageAgentPools, "agent_pool.inspect";
    CreatePoolToken: Pool, ManageAgentPools, "agent_pool.token";
    ReadAgent: Agent, ManageAgentPools, "agent.read";
    DeleteAgent: Agent, ManageAgentPools, "agent.delete";

    ListPolicies: Organization, ManagePolicies, "policy.list";
    CreatePolicy: Organization, ManagePolicies, "policy.create";
    TryPolicies: Organization, ManagePolicies, "policy.try";
    ReadPolicy: Policy, ManagePolicies, "policy.read";
    UpdatePolicy: Policy, ManagePolicies, "policy.update";
    DeletePolicy: Policy, ManagePolicies, "policy.delete";
    CreatePolicySet: Organization, ManagePolicies, "policy_set.create";
    ReadPolicySet: PolicySet, ManagePolicies, "policy_set.read";
    UpdatePolicySet: PolicySet, ManagePolicies, "policy_set.update";
    DeletePolicySet: PolicySet, ManagePolicies, "policy_set.delete";
    CreatePolicyVersion: PolicySet, ManagePolicies, "policy_set.create_version";
    ReadPolicyVersion: PolicyVersion, ManagePolicies, "policy_set.read_version";
    UploadPolicyVersion: PolicyVersion, ManagePolicies, "policy_set.upload";

    CreateTask: Organization, ManageRunTasks, "run_task.create";
    ReadTask: Task, Browse, "run_task.read";
    UpdateTask: Task, ManageRunTasks, "run_task.update";
    DeleteTask: Task, ManageRunTasks, "run_task.delete";
    AttachTask: Workspace, ManageWorkspace, "run_task.attach";
    ReadAttachment: Attachment, ReadRuns, "run_task.read_attachment";
    UpdateAttachment: Attachment, ManageWorkspace, "run_task.update_attachment";
    DetachTask: Attachment, ManageWorkspace, "run_task.detach";

    CreateModule: Organization, ManageModules, "module.create";
    // A run's token may, as well as every member.
    InstallModule: Module, SeeOrganization, "module.install";
    ReadModule: Module, Browse, "module.read";
    UpdateModule: Module, ManageModules, "module.update";
    DeleteModule: Module, ManageModules, "module.delete";
    OfferModule: Module, ManageModules, "module.offer";
    CreateModuleVersion: Module, ManageModules, "module.create_version";
    PublishModuleVersion: ModuleVersion, ManageModules, "module.publish";
    DeprecateModuleVersion: Module, ManageModules, "module.deprecate";
    DeleteModuleVersion: Module, ManageModules, "module.delete_version";
    UpgradeWorkspace: Workspace, Plan, "workspace.upgrade";
    ExtendWorkspace: Workspace, Apply, "workspace.extend";
    SetPromotionSource: Workspace, ManageWorkspace, "promotion.update";
    Promote: Workspace, Plan, "promotion.promote";

    ReadStage: Stage, ReadRuns, "task_stage.read";
    ReadCheck: Check, ReadRuns, "task_result.read";
    OverridePolicies: Run, OverridePolicies, "run.override";

    Assess: Workspace, Plan, "assessment.start";
    CreateSchedule: Workspace, ManageWorkspace, "schedule.create";
    ReadSchedule: Schedule, ReadRuns, "schedule.read";
    UpdateSchedule: Schedule, ManageWorkspace, "schedule.update";
    DeleteSchedule: Schedule, ManageWorkspace, "schedule.delete";
    CreateRunTrigger: Workspace, ManageWorkspace, "run_trigger.create";
    ReadRunTrigger: RunTrigger, ReadRuns, "run_trigger.read";
    DeleteRunTrigger: RunTrigger, ManageWorkspace, "run_trigger.delete";

    SubscribeWorkspace: Workspace, ManageWorkspace, "notification.create";
    SubscribeTeam: Team, ManageTeams, "notification.create";
    ReadNotification: Notification, ManageWorkspace, "notification.read";
    UpdateNotification: Notification, ManageWorkspace, "notification.update";
    VerifyNotification: Notification, ManageWorkspace, "notification.verify";
    DeleteNotification: Notification, ManageWorkspace, "notification.delete";

    CreateConnection: Organization, ManageVcs, "vcs_connection.create";
    ReadConnection: Connection, Browse, "vcs_connection.read";
    UpdateConnection: Connection, ManageVcs, "vcs_connection.update";
    DeleteConnection: Connection, ManageVcs, "vcs_connection.delete";
    InspectConnection: Connection, ManageVcs, "vcs_connection.inspect";
    ReadDelivery: Delivery, ManageVcs, "vcs_delivery.read";
    Redeliver: Delivery, ManageVcs, "vcs_delivery.redeliver";
    // Its plans decide who sees it.
    ReadPull: Pull, Browse, "pull_request.read", hidden;
    AllowPull: Workspace, Apply, "pull_request.allow";

    ListProjectVariableSets: Project, ReadVariableSets, "variable_set.list";
    CreateVariableSet: Organization, ManageVariableSets, "variable_set.create";
    CreateProjectVariableSet: Project, ManageVariableSets, "variable_set.create";
    ReadVariableSet: VariableSet, ReadVariableSets, "variable_set.read";
    UpdateVariableSet: VariableSet, ManageVariableSets, "variable_set.update";
    DeleteVariableSet: VariableSet, ManageVariableSets, "variable_set.delete";

    ReadWorkspace: Workspace, SeeWorkspace, "workspace.read";
    UpdateWorkspace: Workspace, ManageWorkspace, "workspace.update";
    MoveWorkspace: Workspace, MoveWorkspaces, "workspace.update";
    DeleteWorkspace: Workspace, DeleteWorkspace, "workspace.delete";
    ForceDeleteWorkspace: Workspace, ForceDelete, "workspace.delete";
    ManageWorkspaceAccess: Workspace, ManageWorkspace, "access.update";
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
    // The rule decides whose word counts.
    ReviewRun: Run, ReadRuns, "run.approve";
    CommentOnRun: Run, Comment, "run.comment";
    ReadRunEvent: RunEvent, ReadRuns, "run_event.read";
    // It holds every secret in clear, those that never reach the state too.
    DownloadPlanJson: Run, ManageWorkspace, "plan.download";
    ListMissingResources: Run, ReadState, "run.list_missing";

    ListStates: Workspace, ReadState, "state.list";
    ReadCurrentState: Workspace, ReadRemoteState, "state.read";
    WriteState: Workspace, WriteState, "state.create";
    EditState: Workspace, WriteState, "state.edit";
    ReadState: State, ReadState, "state.read";
    DownloadState: State, ReadState, "state.download";
    DownloadStateOutputs: State, ReadRemoteState, "state.share";
    ListOutputs: Workspace, ReadOutputs, "output.list";
    RevealOutput: Output, ReadOutputs, "output.reveal";
}
