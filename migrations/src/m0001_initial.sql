-- Columns named sealed_* are encrypted with the main key.

CREATE TABLE installation (
    id INTEGER PRIMARY KEY CHECK (id = 1),
    sealed_probe BYTEA NOT NULL,
    marker_id TEXT NOT NULL,
    keep_objects_until TIMESTAMPTZ
);

CREATE TABLE organizations (
    id TEXT PRIMARY KEY,
    name TEXT NOT NULL,
    email TEXT NOT NULL,
    default_project_id TEXT NOT NULL,
    owners_team_id TEXT NOT NULL,
    execution TEXT NOT NULL,
    concurrency_limit INTEGER,
    engine TEXT NOT NULL,
    allows_user_tokens BOOLEAN NOT NULL,
    allows_force_delete BOOLEAN NOT NULL,
    has_had_policies BOOLEAN NOT NULL,
    created_at TIMESTAMPTZ NOT NULL
);
CREATE UNIQUE INDEX organizations_by_name ON organizations (lower(name));

CREATE TABLE agent_pools (
    id TEXT PRIMARY KEY,
    organization_id TEXT NOT NULL REFERENCES organizations ON DELETE CASCADE,
    name TEXT NOT NULL,
    serves_all BOOLEAN NOT NULL,
    created_at TIMESTAMPTZ NOT NULL
);
CREATE UNIQUE INDEX agent_pools_by_name ON agent_pools (organization_id, lower(name));

CREATE TABLE sign_in_policy (
    id INTEGER PRIMARY KEY CHECK (id = 1),
    allows_passwords BOOLEAN NOT NULL,
    anyone_creates_organizations BOOLEAN NOT NULL,
    domains JSONB NOT NULL
);

CREATE TABLE sign_in_providers (
    id TEXT PRIMARY KEY,
    name TEXT NOT NULL UNIQUE,
    kind TEXT NOT NULL,
    label TEXT NOT NULL,
    url TEXT NOT NULL,
    client_id TEXT NOT NULL,
    sealed_secret BYTEA NOT NULL,
    scopes TEXT NOT NULL,
    groups_claim TEXT NOT NULL,
    required_group TEXT NOT NULL,
    is_open BOOLEAN NOT NULL
);

CREATE TABLE teams (
    id TEXT PRIMARY KEY,
    organization_id TEXT NOT NULL REFERENCES organizations ON DELETE CASCADE,
    name TEXT NOT NULL,
    visibility TEXT NOT NULL,
    rights JSONB NOT NULL,
    sso_group TEXT NOT NULL,
    members_manage_tokens BOOLEAN NOT NULL
);
CREATE UNIQUE INDEX teams_by_name ON teams (organization_id, lower(name));
CREATE INDEX teams_by_group ON teams (lower(sso_group));

-- A row with service_of stands behind tokens, and is no person.
CREATE TABLE users (
    id TEXT PRIMARY KEY,
    kind TEXT NOT NULL,
    name TEXT NOT NULL,
    email TEXT NOT NULL,
    password_hash TEXT NOT NULL,
    site_admin BOOLEAN NOT NULL,
    suspended BOOLEAN NOT NULL,
    service_of TEXT REFERENCES organizations ON DELETE CASCADE,
    team_id TEXT REFERENCES teams ON DELETE SET NULL,
    created_at TIMESTAMPTZ NOT NULL
);
CREATE UNIQUE INDEX users_by_name ON users (lower(name)) WHERE service_of IS NULL;
CREATE UNIQUE INDEX users_by_email ON users (lower(email)) WHERE service_of IS NULL;
CREATE INDEX users_by_service ON users (service_of) WHERE service_of IS NOT NULL;

CREATE TABLE known_emails (
    user_id TEXT NOT NULL REFERENCES users ON DELETE CASCADE,
    email TEXT NOT NULL,
    PRIMARY KEY (user_id, email)
);
CREATE INDEX known_emails_by_email ON known_emails (email);

CREATE TABLE identities (
    issuer TEXT NOT NULL,
    subject TEXT NOT NULL,
    user_id TEXT NOT NULL REFERENCES users ON DELETE CASCADE,
    login TEXT NOT NULL,
    PRIMARY KEY (issuer, subject),
    UNIQUE (user_id, issuer)
);

CREATE TABLE tokens (
    id TEXT PRIMARY KEY,
    kind TEXT NOT NULL,
    digest TEXT NOT NULL UNIQUE,
    user_id TEXT REFERENCES users ON DELETE CASCADE,
    pool_id TEXT REFERENCES agent_pools ON DELETE CASCADE,
    creator_id TEXT,
    description TEXT,
    created_at TIMESTAMPTZ NOT NULL,
    expires_at TIMESTAMPTZ,
    last_used_at TIMESTAMPTZ
);
CREATE INDEX tokens_by_user ON tokens (user_id, kind, created_at);
CREATE INDEX tokens_by_pool ON tokens (pool_id) WHERE pool_id IS NOT NULL;

-- Until it is accepted, an invitation has no user.
CREATE TABLE memberships (
    id TEXT PRIMARY KEY,
    organization_id TEXT NOT NULL REFERENCES organizations ON DELETE CASCADE,
    user_id TEXT REFERENCES users ON DELETE CASCADE,
    email TEXT NOT NULL,
    invitation_digest TEXT UNIQUE,
    inviter_id TEXT,
    expires_at TIMESTAMPTZ,
    UNIQUE (user_id, organization_id)
);
CREATE INDEX memberships_by_organization ON memberships (organization_id, lower(email));
CREATE INDEX memberships_by_email ON memberships (lower(email));

CREATE TABLE team_members (
    membership_id TEXT NOT NULL REFERENCES memberships ON DELETE CASCADE,
    team_id TEXT NOT NULL REFERENCES teams ON DELETE CASCADE,
    provider_id TEXT REFERENCES sign_in_providers ON DELETE SET NULL,
    PRIMARY KEY (membership_id, team_id)
);
CREATE INDEX team_members_by_team ON team_members (team_id);

CREATE TABLE projects (
    id TEXT PRIMARY KEY,
    organization_id TEXT NOT NULL REFERENCES organizations ON DELETE CASCADE,
    name TEXT NOT NULL,
    description TEXT NOT NULL,
    execution TEXT,
    approvals JSONB NOT NULL,
    idle_limit TEXT,
    created_at TIMESTAMPTZ NOT NULL
);
CREATE UNIQUE INDEX projects_by_name ON projects (organization_id, lower(name));

CREATE TABLE ssh_keys (
    id TEXT PRIMARY KEY,
    organization_id TEXT NOT NULL REFERENCES organizations ON DELETE CASCADE,
    name TEXT NOT NULL,
    sealed_key BYTEA NOT NULL,
    is_usable BOOLEAN NOT NULL,
    known_hosts TEXT NOT NULL,
    created_at TIMESTAMPTZ NOT NULL,
    UNIQUE (organization_id, name)
);

CREATE TABLE vcs_connections (
    id TEXT PRIMARY KEY,
    organization_id TEXT NOT NULL REFERENCES organizations,
    name TEXT NOT NULL,
    service TEXT NOT NULL,
    http_url TEXT NOT NULL,
    api_url TEXT NOT NULL,
    method TEXT NOT NULL,
    key TEXT NOT NULL,
    sealed_secret BYTEA,
    sealed_grant BYTEA,
    username TEXT NOT NULL,
    installation TEXT NOT NULL,
    account TEXT NOT NULL,
    sealed_hook_secret BYTEA NOT NULL,
    base_url TEXT NOT NULL,
    pool_id TEXT REFERENCES agent_pools,
    problem TEXT,
    granted_at TIMESTAMPTZ,
    refreshing_until TIMESTAMPTZ,
    paused_until TIMESTAMPTZ,
    created_at TIMESTAMPTZ NOT NULL
);
CREATE INDEX vcs_connections_by_organization ON vcs_connections (organization_id);

CREATE TABLE repositories (
    id TEXT PRIMARY KEY,
    organization_id TEXT NOT NULL REFERENCES organizations,
    url TEXT NOT NULL,
    sealed_credential BYTEA NOT NULL,
    connection_id TEXT REFERENCES vcs_connections,
    pool_id TEXT REFERENCES agent_pools,
    external_id TEXT NOT NULL,
    name TEXT NOT NULL,
    default_branch TEXT NOT NULL,
    hook_id TEXT,
    hook_problem TEXT,
    tags JSONB NOT NULL,
    polled_at TIMESTAMPTZ NOT NULL,
    surveyed_at TIMESTAMPTZ NOT NULL,
    heard_at TIMESTAMPTZ,
    created_at TIMESTAMPTZ NOT NULL,
    UNIQUE (connection_id, external_id)
);
CREATE INDEX repositories_by_url ON repositories (organization_id, url);
CREATE INDEX repositories_by_poll ON repositories (polled_at);

CREATE TABLE workspaces (
    id TEXT PRIMARY KEY,
    organization_id TEXT NOT NULL REFERENCES organizations,
    project_id TEXT NOT NULL REFERENCES projects,
    name TEXT NOT NULL,
    description TEXT NOT NULL,
    engine TEXT NOT NULL,
    engine_version TEXT NOT NULL,
    working_directory TEXT NOT NULL,
    auto_apply BOOLEAN NOT NULL,
    queue_all_runs BOOLEAN NOT NULL,
    execution TEXT,
    allow_destroy BOOLEAN NOT NULL,
    structured_output BOOLEAN NOT NULL,
    sharing TEXT NOT NULL,
    approvals JSONB,
    ssh_key_id TEXT REFERENCES ssh_keys ON DELETE SET NULL,
    origin TEXT NOT NULL,
    source_name TEXT NOT NULL,
    source_url TEXT NOT NULL,
    repository_id TEXT REFERENCES repositories,
    branch TEXT NOT NULL,
    submodules BOOLEAN NOT NULL,
    tag_pattern TEXT NOT NULL,
    triggers JSONB NOT NULL,
    plans_pulls BOOLEAN NOT NULL,
    supersedes BOOLEAN NOT NULL,
    auto_applies_triggered BOOLEAN NOT NULL,
    notifies BOOLEAN NOT NULL,
    assessment_due_at TIMESTAMPTZ,
    needed_variables JSONB,
    uses_terragrunt BOOLEAN NOT NULL,
    expiry JSONB NOT NULL,
    expiry_due_at TIMESTAMPTZ,
    previews JSONB,
    promotion_source_id TEXT,
    webhook_id TEXT NOT NULL UNIQUE,
    connected_at TIMESTAMPTZ,
    last_commit TEXT,
    baseline TEXT NOT NULL,
    checkout_error TEXT,
    locked_by_user_id TEXT REFERENCES users,
    locked_by_run_id TEXT,
    lock_reason TEXT NOT NULL,
    active_run_id TEXT,
    held BOOLEAN NOT NULL,
    restored BOOLEAN NOT NULL,
    latest_run_id TEXT,
    current_status TEXT,
    current_since TIMESTAMPTZ,
    effective_run_id TEXT,
    configuration_id TEXT,
    state_id TEXT,
    run_count BIGINT NOT NULL,
    state_count BIGINT NOT NULL,
    resource_count BIGINT NOT NULL,
    created_at TIMESTAMPTZ NOT NULL,
    updated_at TIMESTAMPTZ NOT NULL,
    CHECK (locked_by_user_id IS NULL OR locked_by_run_id IS NULL)
);
CREATE INDEX workspaces_by_expiry ON workspaces (expiry_due_at) WHERE expiry_due_at IS NOT NULL;
CREATE UNIQUE INDEX workspaces_by_promotion_source ON workspaces (promotion_source_id) WHERE promotion_source_id IS NOT NULL;
CREATE UNIQUE INDEX workspaces_by_name ON workspaces (organization_id, lower(name));
-- A page of what a member sees is found in this index alone.
CREATE INDEX workspaces_in_order ON workspaces (organization_id, lower(name), project_id, id, name);
CREATE INDEX workspaces_by_status ON workspaces (organization_id, current_status, lower(name)) WHERE current_status IS NOT NULL;
CREATE INDEX workspaces_by_oldest_run ON workspaces (organization_id, (current_since IS NULL), current_since, lower(name));
CREATE INDEX workspaces_by_newest_run ON workspaces (organization_id, (current_since IS NULL), current_since DESC, lower(name));
CREATE INDEX workspaces_by_repository ON workspaces (repository_id);
CREATE INDEX workspaces_by_project ON workspaces (project_id, id);
CREATE INDEX workspaces_in_trouble ON workspaces (organization_id) WHERE held OR checkout_error IS NOT NULL;
CREATE INDEX workspaces_unassessed ON workspaces (organization_id, assessment_due_at) WHERE assessment_due_at IS NULL;
CREATE INDEX workspaces_to_assess ON workspaces (assessment_due_at) WHERE assessment_due_at IS NOT NULL;
CREATE INDEX workspaces_by_ssh_key ON workspaces (ssh_key_id) WHERE ssh_key_id IS NOT NULL;

CREATE TABLE team_access (
    id TEXT PRIMARY KEY,
    team_id TEXT NOT NULL REFERENCES teams ON DELETE CASCADE,
    workspace_id TEXT REFERENCES workspaces ON DELETE CASCADE,
    project_id TEXT REFERENCES projects ON DELETE CASCADE,
    rights JSONB NOT NULL,
    UNIQUE (workspace_id, team_id),
    UNIQUE (project_id, team_id),
    CHECK ((workspace_id IS NULL) <> (project_id IS NULL))
);
CREATE INDEX team_access_by_team ON team_access (team_id, project_id, workspace_id);

CREATE TABLE agent_pool_scopes (
    id BIGSERIAL PRIMARY KEY,
    pool_id TEXT NOT NULL REFERENCES agent_pools ON DELETE CASCADE,
    workspace_id TEXT REFERENCES workspaces ON DELETE CASCADE,
    project_id TEXT REFERENCES projects ON DELETE CASCADE,
    is_excluded BOOLEAN NOT NULL,
    UNIQUE (workspace_id, pool_id, is_excluded),
    UNIQUE (project_id, pool_id),
    CHECK ((workspace_id IS NULL) <> (project_id IS NULL))
);
CREATE INDEX agent_pool_scopes_by_pool ON agent_pool_scopes (pool_id);

CREATE TABLE state_consumers (
    workspace_id TEXT NOT NULL REFERENCES workspaces ON DELETE CASCADE,
    consumer_id TEXT NOT NULL REFERENCES workspaces ON DELETE CASCADE,
    PRIMARY KEY (workspace_id, consumer_id)
);
CREATE INDEX state_consumers_by_consumer ON state_consumers (consumer_id);

CREATE TABLE tags (
    id BIGSERIAL PRIMARY KEY,
    tag_id TEXT NOT NULL,
    organization_id TEXT NOT NULL REFERENCES organizations ON DELETE CASCADE,
    workspace_id TEXT REFERENCES workspaces ON DELETE CASCADE,
    project_id TEXT REFERENCES projects ON DELETE CASCADE,
    key TEXT NOT NULL,
    value TEXT NOT NULL,
    UNIQUE (workspace_id, key),
    UNIQUE (project_id, key),
    CHECK ((workspace_id IS NULL) <> (project_id IS NULL))
);
CREATE INDEX tags_by_tag ON tags (tag_id);
CREATE INDEX tags_by_organization ON tags (organization_id, key);

CREATE TABLE variable_sets (
    id TEXT PRIMARY KEY,
    organization_id TEXT NOT NULL REFERENCES organizations ON DELETE CASCADE,
    project_id TEXT REFERENCES projects,
    name TEXT NOT NULL,
    description TEXT NOT NULL,
    is_global BOOLEAN NOT NULL,
    priority BOOLEAN NOT NULL,
    updated_at TIMESTAMPTZ NOT NULL,
    UNIQUE (organization_id, name)
);

CREATE TABLE variable_set_uses (
    id BIGSERIAL PRIMARY KEY,
    set_id TEXT NOT NULL REFERENCES variable_sets ON DELETE CASCADE,
    workspace_id TEXT REFERENCES workspaces ON DELETE CASCADE,
    project_id TEXT REFERENCES projects ON DELETE CASCADE,
    UNIQUE (workspace_id, set_id),
    UNIQUE (project_id, set_id),
    CHECK ((workspace_id IS NULL) <> (project_id IS NULL))
);
CREATE INDEX variable_set_uses_by_set ON variable_set_uses (set_id);

CREATE TABLE variables (
    id TEXT PRIMARY KEY,
    workspace_id TEXT REFERENCES workspaces ON DELETE CASCADE,
    set_id TEXT REFERENCES variable_sets ON DELETE CASCADE,
    version BIGINT NOT NULL,
    category TEXT NOT NULL,
    key TEXT NOT NULL,
    sealed_value BYTEA NOT NULL,
    description TEXT NOT NULL,
    hcl BOOLEAN NOT NULL,
    sensitive BOOLEAN NOT NULL,
    apply_only BOOLEAN NOT NULL,
    value_missing BOOLEAN NOT NULL,
    created_at TIMESTAMPTZ NOT NULL,
    UNIQUE (workspace_id, category, key),
    UNIQUE (set_id, category, key),
    CHECK ((workspace_id IS NULL) <> (set_id IS NULL))
);

CREATE TABLE configurations (
    id TEXT PRIMARY KEY,
    workspace_id TEXT NOT NULL REFERENCES workspaces ON DELETE CASCADE,
    status TEXT NOT NULL,
    speculative BOOLEAN NOT NULL,
    provisional BOOLEAN NOT NULL,
    backend TEXT,
    auto_queue_runs BOOLEAN NOT NULL,
    creator_id TEXT REFERENCES users,
    sponsor_id TEXT,
    checkout_job_id BIGINT,
    git JSONB,
    module JSONB,
    error TEXT,
    created_at TIMESTAMPTZ NOT NULL
);
CREATE INDEX configurations_by_workspace ON configurations (workspace_id, created_at);
CREATE INDEX configurations_by_checkout ON configurations (checkout_job_id) WHERE checkout_job_id IS NOT NULL;
CREATE INDEX configurations_by_commit ON configurations (substr(git ->> 'sha', 1, 7)) WHERE git IS NOT NULL;
CREATE INDEX configurations_by_status ON configurations (status, created_at);

CREATE TABLE runs (
    id TEXT PRIMARY KEY,
    workspace_id TEXT NOT NULL REFERENCES workspaces ON DELETE CASCADE,
    organization_id TEXT NOT NULL,
    number BIGINT NOT NULL,
    configuration_id TEXT NOT NULL REFERENCES configurations ON DELETE CASCADE,
    status TEXT NOT NULL,
    plan_status TEXT NOT NULL,
    apply_status TEXT NOT NULL,
    reason TEXT,
    message TEXT NOT NULL,
    origin TEXT NOT NULL,
    starter_id TEXT REFERENCES users,
    starter_name TEXT,
    options JSONB NOT NULL,
    plan_only BOOLEAN NOT NULL,
    save_plan BOOLEAN NOT NULL,
    text_log BOOLEAN NOT NULL,
    confirmer_id TEXT,
    polled_at TIMESTAMPTZ,
    auto_apply BOOLEAN NOT NULL,
    sealed_overrides BYTEA,
    sealed_variables BYTEA,
    setup JSONB,
    plan_attempts INTEGER NOT NULL,
    has_changes BOOLEAN NOT NULL,
    planned JSONB,
    applied JSONB,
    hashes JSONB,
    review JSONB NOT NULL,
    stages JSONB NOT NULL,
    unsaved BOOLEAN NOT NULL,
    warnings INTEGER NOT NULL,
    cancel_requested_at TIMESTAMPTZ,
    created_at TIMESTAMPTZ NOT NULL,
    updated_at TIMESTAMPTZ NOT NULL,
    UNIQUE (workspace_id, number)
);
CREATE INDEX runs_by_status ON runs (workspace_id, status, number);
CREATE INDEX runs_by_configuration ON runs (configuration_id);
CREATE INDEX runs_by_organization ON runs (organization_id, created_at);
CREATE INDEX runs_by_attention ON runs (organization_id, status, created_at);
CREATE INDEX runs_by_starter ON runs (starter_id, organization_id, created_at);
CREATE INDEX runs_by_starter_name ON runs (organization_id, lower(starter_name), created_at) WHERE starter_name IS NOT NULL;
CREATE INDEX runs_by_poll ON runs (polled_at) WHERE polled_at IS NOT NULL;

CREATE TABLE approvals (
    run_id TEXT NOT NULL REFERENCES runs ON DELETE CASCADE,
    user_id TEXT NOT NULL REFERENCES users,
    hashes JSONB NOT NULL,
    at TIMESTAMPTZ NOT NULL,
    PRIMARY KEY (run_id, user_id)
);

CREATE TABLE run_events (
    id BIGSERIAL PRIMARY KEY,
    run_id TEXT NOT NULL REFERENCES runs ON DELETE CASCADE,
    public_id TEXT NOT NULL UNIQUE,
    status TEXT,
    actor_id TEXT,
    actor_name TEXT,
    note TEXT,
    is_comment BOOLEAN NOT NULL,
    address TEXT,
    at TIMESTAMPTZ NOT NULL
);
CREATE INDEX run_events_by_run ON run_events (run_id, id);

CREATE TABLE policies (
    id TEXT PRIMARY KEY,
    organization_id TEXT NOT NULL REFERENCES organizations ON DELETE CASCADE,
    name TEXT NOT NULL,
    description TEXT NOT NULL,
    query TEXT NOT NULL,
    level TEXT NOT NULL,
    text TEXT NOT NULL,
    updated_at TIMESTAMPTZ NOT NULL,
    UNIQUE (organization_id, name)
);

CREATE TABLE policy_sets (
    id TEXT PRIMARY KEY,
    organization_id TEXT NOT NULL REFERENCES organizations ON DELETE CASCADE,
    name TEXT NOT NULL,
    description TEXT NOT NULL,
    is_global BOOLEAN NOT NULL,
    is_overridable BOOLEAN NOT NULL,
    repository_id TEXT REFERENCES repositories ON DELETE SET NULL,
    branch TEXT NOT NULL,
    directory TEXT NOT NULL,
    last_commit TEXT,
    problem TEXT,
    current_version_id TEXT,
    newest_version_id TEXT,
    created_at TIMESTAMPTZ NOT NULL,
    updated_at TIMESTAMPTZ NOT NULL,
    UNIQUE (organization_id, name)
);
CREATE INDEX policy_sets_by_repository ON policy_sets (repository_id) WHERE repository_id IS NOT NULL;

CREATE TABLE policy_set_links (
    id BIGSERIAL PRIMARY KEY,
    set_id TEXT NOT NULL REFERENCES policy_sets ON DELETE CASCADE,
    policy_id TEXT REFERENCES policies ON DELETE CASCADE,
    workspace_id TEXT REFERENCES workspaces ON DELETE CASCADE,
    project_id TEXT REFERENCES projects ON DELETE CASCADE,
    is_excluded BOOLEAN NOT NULL,
    UNIQUE (policy_id, set_id),
    UNIQUE (workspace_id, set_id, is_excluded),
    UNIQUE (project_id, set_id, is_excluded)
);
CREATE INDEX policy_set_links_by_set ON policy_set_links (set_id);

CREATE TABLE policy_set_versions (
    id TEXT PRIMARY KEY,
    set_id TEXT NOT NULL REFERENCES policy_sets ON DELETE CASCADE,
    status TEXT NOT NULL,
    error TEXT,
    commit_sha TEXT,
    bundle JSONB,
    created_at TIMESTAMPTZ NOT NULL,
    updated_at TIMESTAMPTZ NOT NULL
);
CREATE INDEX policy_set_versions_by_set ON policy_set_versions (set_id, created_at);

CREATE TABLE tasks (
    id TEXT PRIMARY KEY,
    organization_id TEXT NOT NULL REFERENCES organizations ON DELETE CASCADE,
    name TEXT NOT NULL,
    description TEXT NOT NULL,
    sealed_receiver BYTEA NOT NULL,
    base_url TEXT NOT NULL,
    is_enabled BOOLEAN NOT NULL,
    is_global BOOLEAN NOT NULL,
    global_stages JSONB NOT NULL,
    global_level TEXT NOT NULL,
    UNIQUE (organization_id, name)
);

CREATE TABLE task_attachments (
    id TEXT PRIMARY KEY,
    workspace_id TEXT NOT NULL REFERENCES workspaces ON DELETE CASCADE,
    task_id TEXT NOT NULL REFERENCES tasks ON DELETE CASCADE,
    stages JSONB NOT NULL,
    level TEXT NOT NULL,
    created_at TIMESTAMPTZ NOT NULL,
    UNIQUE (workspace_id, task_id)
);
CREATE INDEX task_attachments_by_task ON task_attachments (task_id);

CREATE TABLE run_stages (
    id TEXT PRIMARY KEY,
    run_id TEXT NOT NULL REFERENCES runs ON DELETE CASCADE,
    stage TEXT NOT NULL,
    status TEXT NOT NULL,
    overridden JSONB,
    created_at TIMESTAMPTZ NOT NULL,
    started_at TIMESTAMPTZ,
    updated_at TIMESTAMPTZ NOT NULL,
    UNIQUE (run_id, stage)
);

-- A check outlives its task or policy set, so it has no key to them.
CREATE TABLE run_checks (
    id TEXT PRIMARY KEY,
    run_id TEXT NOT NULL REFERENCES runs ON DELETE CASCADE,
    stage TEXT NOT NULL,
    task_id TEXT,
    attachment_id TEXT,
    policy_set_id TEXT,
    name TEXT NOT NULL,
    level TEXT NOT NULL,
    is_overridable BOOLEAN NOT NULL,
    status TEXT NOT NULL,
    message TEXT NOT NULL,
    url TEXT,
    sealed_findings BYTEA,
    attempts INTEGER NOT NULL,
    due_at TIMESTAMPTZ,
    deadline TIMESTAMPTZ,
    created_at TIMESTAMPTZ NOT NULL,
    started_at TIMESTAMPTZ,
    updated_at TIMESTAMPTZ NOT NULL
);
CREATE INDEX run_checks_by_run ON run_checks (run_id);
CREATE INDEX run_checks_by_due ON run_checks (due_at) WHERE due_at IS NOT NULL;
CREATE INDEX run_checks_by_deadline ON run_checks (deadline) WHERE deadline IS NOT NULL;

CREATE TABLE workspace_health (
    workspace_id TEXT PRIMARY KEY REFERENCES workspaces ON DELETE CASCADE,
    organization_id TEXT NOT NULL,
    run_id TEXT NOT NULL,
    plan_run_id TEXT,
    findings JSONB NOT NULL,
    is_well BOOLEAN NOT NULL,
    assessed_at TIMESTAMPTZ NOT NULL
);
CREATE INDEX workspace_health_by_organization ON workspace_health (organization_id, is_well);

CREATE TABLE modules (
    id TEXT PRIMARY KEY,
    organization_id TEXT NOT NULL REFERENCES organizations ON DELETE CASCADE,
    public_namespace TEXT NOT NULL,
    name TEXT NOT NULL,
    provider TEXT NOT NULL,
    repository_id TEXT REFERENCES repositories ON DELETE SET NULL,
    directory TEXT NOT NULL,
    tag_prefix TEXT NOT NULL,
    ignored_tags JSONB,
    problem TEXT,
    latest TEXT,
    offer JSONB,
    created_at TIMESTAMPTZ NOT NULL,
    updated_at TIMESTAMPTZ NOT NULL
);
CREATE UNIQUE INDEX modules_by_name ON modules (organization_id, lower(name), provider, lower(public_namespace));
CREATE INDEX modules_by_repository ON modules (repository_id) WHERE repository_id IS NOT NULL;

CREATE TABLE module_versions (
    id TEXT PRIMARY KEY,
    module_id TEXT NOT NULL REFERENCES modules ON DELETE CASCADE,
    number TEXT NOT NULL,
    status TEXT NOT NULL,
    error TEXT,
    tag TEXT,
    commit_sha TEXT,
    deprecation JSONB,
    created_at TIMESTAMPTZ NOT NULL,
    updated_at TIMESTAMPTZ NOT NULL,
    UNIQUE (module_id, number)
);

CREATE TABLE module_uses (
    workspace_id TEXT NOT NULL REFERENCES workspaces ON DELETE CASCADE,
    version_id TEXT NOT NULL REFERENCES module_versions ON DELETE CASCADE,
    PRIMARY KEY (workspace_id, version_id)
);
CREATE INDEX module_uses_by_version ON module_uses (version_id);

CREATE TABLE schedules (
    id TEXT PRIMARY KEY,
    workspace_id TEXT NOT NULL REFERENCES workspaces ON DELETE CASCADE,
    cron TEXT NOT NULL,
    time_zone TEXT NOT NULL,
    operation TEXT NOT NULL,
    auto_apply BOOLEAN NOT NULL,
    due_at TIMESTAMPTZ,
    run_id TEXT,
    problem TEXT,
    created_at TIMESTAMPTZ NOT NULL
);
CREATE INDEX schedules_by_workspace ON schedules (workspace_id);
CREATE INDEX schedules_by_due ON schedules (due_at);

CREATE TABLE run_triggers (
    id TEXT PRIMARY KEY,
    organization_id TEXT NOT NULL,
    workspace_id TEXT NOT NULL REFERENCES workspaces ON DELETE CASCADE,
    source_id TEXT NOT NULL REFERENCES workspaces ON DELETE CASCADE,
    needs_new_outputs BOOLEAN NOT NULL,
    source_run_id TEXT,
    is_due BOOLEAN NOT NULL,
    started_run_id TEXT,
    problem TEXT,
    created_at TIMESTAMPTZ NOT NULL,
    UNIQUE (workspace_id, source_id)
);
CREATE INDEX run_triggers_by_source ON run_triggers (source_id);
CREATE INDEX run_triggers_by_organization ON run_triggers (organization_id);
CREATE INDEX run_triggers_due ON run_triggers (organization_id) WHERE is_due;

CREATE TABLE state_reads (
    workspace_id TEXT NOT NULL REFERENCES workspaces ON DELETE CASCADE,
    reader_id TEXT NOT NULL REFERENCES workspaces ON DELETE CASCADE,
    read_at TIMESTAMPTZ NOT NULL,
    PRIMARY KEY (workspace_id, reader_id)
);
CREATE INDEX state_reads_by_reader ON state_reads (reader_id);

CREATE TABLE notifications (
    id TEXT PRIMARY KEY,
    workspace_id TEXT REFERENCES workspaces ON DELETE CASCADE,
    team_id TEXT REFERENCES teams ON DELETE CASCADE,
    name TEXT NOT NULL,
    destination TEXT NOT NULL,
    is_enabled BOOLEAN NOT NULL,
    triggers JSONB NOT NULL,
    sealed_receiver BYTEA NOT NULL,
    members JSONB NOT NULL,
    addresses JSONB NOT NULL,
    base_url TEXT NOT NULL,
    created_at TIMESTAMPTZ NOT NULL,
    updated_at TIMESTAMPTZ NOT NULL,
    CHECK ((workspace_id IS NULL) <> (team_id IS NULL))
);
CREATE INDEX notifications_by_workspace ON notifications (workspace_id);
CREATE INDEX notifications_by_team ON notifications (team_id);

CREATE TABLE notification_deliveries (
    id BIGSERIAL PRIMARY KEY,
    notification_id TEXT NOT NULL REFERENCES notifications ON DELETE CASCADE,
    key TEXT NOT NULL,
    recipient TEXT NOT NULL,
    sealed_notice BYTEA NOT NULL,
    attempts INTEGER NOT NULL,
    due_at TIMESTAMPTZ,
    sending_until TIMESTAMPTZ,
    sealed_reply BYTEA,
    created_at TIMESTAMPTZ NOT NULL,
    UNIQUE (notification_id, key, recipient)
);
CREATE INDEX notification_deliveries_by_due ON notification_deliveries (due_at) WHERE due_at IS NOT NULL;
CREATE INDEX notification_deliveries_by_age ON notification_deliveries (created_at);

CREATE TABLE identity_keys (
    id TEXT PRIMARY KEY,
    sealed_key BYTEA NOT NULL,
    modulus TEXT NOT NULL,
    exponent TEXT NOT NULL,
    signs_from TIMESTAMPTZ NOT NULL
);

CREATE TABLE pull_requests (
    id TEXT PRIMARY KEY,
    organization_id TEXT NOT NULL,
    repository_id TEXT NOT NULL REFERENCES repositories ON DELETE CASCADE,
    number BIGINT NOT NULL,
    facts JSONB NOT NULL,
    state TEXT NOT NULL,
    merged_as TEXT,
    version BIGINT NOT NULL,
    is_due BOOLEAN NOT NULL,
    tries INTEGER NOT NULL,
    judged_sha TEXT,
    behind BIGINT NOT NULL,
    problem TEXT,
    told JSONB NOT NULL,
    updated_at TIMESTAMPTZ NOT NULL,
    UNIQUE (repository_id, number)
);
CREATE INDEX pull_requests_by_state ON pull_requests (repository_id, state, merged_as);

CREATE TABLE pull_plans (
    pull_id TEXT NOT NULL REFERENCES pull_requests ON DELETE CASCADE,
    workspace_id TEXT NOT NULL REFERENCES workspaces ON DELETE CASCADE,
    sha TEXT NOT NULL,
    is_allowed BOOLEAN NOT NULL,
    run_id TEXT,
    merged_run_id TEXT,
    PRIMARY KEY (pull_id, workspace_id)
);
CREATE INDEX pull_plans_by_workspace ON pull_plans (workspace_id);

CREATE TABLE previews (
    id TEXT PRIMARY KEY,
    pull_id TEXT REFERENCES pull_requests ON DELETE SET NULL,
    template_id TEXT REFERENCES workspaces ON DELETE SET NULL,
    workspace_id TEXT UNIQUE REFERENCES workspaces ON DELETE SET NULL,
    name TEXT NOT NULL,
    wanted_id TEXT,
    deployed_id TEXT,
    run_id TEXT,
    standing TEXT NOT NULL,
    problem TEXT,
    created_at TIMESTAMPTZ NOT NULL,
    UNIQUE (pull_id, template_id)
);
CREATE INDEX previews_by_template ON previews (template_id);
CREATE INDEX previews_by_standing ON previews (standing);

CREATE TABLE vcs_deliveries (
    id TEXT PRIMARY KEY,
    connection_id TEXT NOT NULL REFERENCES vcs_connections ON DELETE CASCADE,
    key TEXT NOT NULL,
    repository_id TEXT REFERENCES repositories ON DELETE SET NULL,
    event TEXT NOT NULL,
    subject TEXT NOT NULL,
    pushed TEXT,
    notice JSONB NOT NULL,
    sealed_payload BYTEA NOT NULL,
    received_at TIMESTAMPTZ NOT NULL,
    redelivered_at TIMESTAMPTZ,
    UNIQUE (connection_id, key)
);
CREATE INDEX vcs_deliveries_by_time ON vcs_deliveries (connection_id, received_at);
CREATE INDEX vcs_deliveries_by_push ON vcs_deliveries (repository_id, pushed);
CREATE INDEX vcs_deliveries_by_subject ON vcs_deliveries (repository_id, subject, received_at);

CREATE TABLE vcs_decisions (
    workspace_id TEXT NOT NULL REFERENCES workspaces ON DELETE CASCADE,
    subject TEXT NOT NULL,
    sha TEXT NOT NULL,
    since TEXT,
    why TEXT NOT NULL,
    run_id TEXT,
    at TIMESTAMPTZ NOT NULL,
    PRIMARY KEY (workspace_id, subject, sha)
);
CREATE INDEX vcs_decisions_by_time ON vcs_decisions (at);

CREATE TABLE vcs_errands (
    repository_id TEXT NOT NULL REFERENCES repositories ON DELETE CASCADE,
    kind TEXT NOT NULL,
    number BIGINT NOT NULL,
    version BIGINT NOT NULL,
    due_at TIMESTAMPTZ NOT NULL,
    leased_until TIMESTAMPTZ NOT NULL,
    attempts INTEGER NOT NULL,
    problem TEXT,
    PRIMARY KEY (repository_id, kind, number)
);
CREATE INDEX vcs_errands_by_due ON vcs_errands (due_at);

CREATE TABLE vcs_outlines (
    id TEXT PRIMARY KEY,
    repository_id TEXT NOT NULL REFERENCES repositories ON DELETE CASCADE,
    branch TEXT NOT NULL,
    outline JSONB,
    asked_at TIMESTAMPTZ NOT NULL
);
CREATE INDEX vcs_outlines_by_repository ON vcs_outlines (repository_id);

CREATE TABLE log_chunks (
    run_id TEXT NOT NULL REFERENCES runs ON DELETE CASCADE,
    phase TEXT NOT NULL,
    is_text BOOLEAN NOT NULL,
    end_offset BIGINT NOT NULL,
    sealed_bytes BYTEA NOT NULL,
    PRIMARY KEY (run_id, phase, is_text, end_offset)
);

CREATE TABLE state_versions (
    id TEXT PRIMARY KEY,
    workspace_id TEXT NOT NULL REFERENCES workspaces ON DELETE CASCADE,
    status TEXT NOT NULL,
    number BIGINT,
    serial BIGINT NOT NULL,
    file_serial BIGINT,
    lineage TEXT NOT NULL,
    md5 TEXT NOT NULL,
    force TEXT NOT NULL,
    size BIGINT NOT NULL,
    resource_count BIGINT NOT NULL,
    engine_version TEXT NOT NULL,
    changes JSONB,
    run_id TEXT,
    creator_id TEXT REFERENCES users,
    creator_name TEXT,
    created_at TIMESTAMPTZ NOT NULL,
    UNIQUE (workspace_id, number)
);
CREATE INDEX state_versions_by_status ON state_versions (status, workspace_id);
CREATE INDEX state_versions_to_index ON state_versions (workspace_id, number) WHERE changes IS NULL;

CREATE TABLE state_resources (
    workspace_id TEXT NOT NULL REFERENCES workspaces ON DELETE CASCADE,
    address TEXT NOT NULL,
    number BIGINT NOT NULL,
    organization_id TEXT NOT NULL,
    action TEXT NOT NULL,
    tainted BOOLEAN NOT NULL,
    is_current BOOLEAN NOT NULL,
    PRIMARY KEY (workspace_id, address, number)
);
CREATE INDEX state_resources_by_organization ON state_resources (organization_id, is_current, address);

CREATE TABLE state_outputs (
    id TEXT PRIMARY KEY,
    state_id TEXT NOT NULL REFERENCES state_versions ON DELETE CASCADE,
    name TEXT NOT NULL,
    sensitive BOOLEAN NOT NULL,
    holds_secret BOOLEAN NOT NULL,
    sealed_value BYTEA NOT NULL
);
CREATE INDEX state_outputs_by_state ON state_outputs (state_id);

-- No foreign key: a row outlives its workspace until its object has been deleted.
CREATE TABLE blobs (
    owner TEXT NOT NULL,
    role TEXT NOT NULL,
    keeper TEXT NOT NULL,
    object_id TEXT NOT NULL,
    sealed_key BYTEA NOT NULL,
    size BIGINT NOT NULL,
    sha256 TEXT NOT NULL,
    released BOOLEAN NOT NULL,
    created_at TIMESTAMPTZ NOT NULL,
    PRIMARY KEY (owner, role)
);
CREATE INDEX blobs_by_keeper ON blobs (keeper);
CREATE INDEX blobs_by_object ON blobs (object_id);
CREATE INDEX blobs_by_age ON blobs (released, role, created_at);

CREATE TABLE workers (
    id TEXT PRIMARY KEY,
    pool_id TEXT,
    name TEXT NOT NULL,
    version TEXT NOT NULL,
    address TEXT,
    sandboxed BOOLEAN NOT NULL,
    run_slots INTEGER NOT NULL,
    checkout_slots INTEGER NOT NULL,
    seen_at TIMESTAMPTZ NOT NULL,
    exited_at TIMESTAMPTZ
);
CREATE INDEX workers_by_pool ON workers (pool_id);

-- Only unfinished jobs have a row.
CREATE TABLE jobs (
    id BIGSERIAL PRIMARY KEY,
    kind TEXT NOT NULL,
    priority INTEGER NOT NULL,
    organization_id TEXT NOT NULL REFERENCES organizations,
    workspace_id TEXT REFERENCES workspaces ON DELETE CASCADE,
    run_id TEXT UNIQUE REFERENCES runs ON DELETE CASCADE,
    repository_id TEXT REFERENCES repositories,
    pool_id TEXT REFERENCES agent_pools,
    queued_at TIMESTAMPTZ NOT NULL,
    needs_sandbox BOOLEAN NOT NULL,
    pinned_worker_id TEXT,
    lease_id TEXT UNIQUE,
    worker_id TEXT,
    lease_expires_at TIMESTAMPTZ,
    started_at TIMESTAMPTZ,
    token_digest TEXT UNIQUE,
    losses INTEGER NOT NULL,
    killed BOOLEAN NOT NULL,
    engine_lock TEXT NOT NULL
);
CREATE INDEX jobs_by_workspace ON jobs (workspace_id);
CREATE INDEX jobs_by_repository ON jobs (repository_id, id);
CREATE INDEX jobs_waiting ON jobs (kind, organization_id, priority, id) WHERE lease_id IS NULL;
CREATE INDEX jobs_by_organization ON jobs (organization_id) WHERE lease_id IS NOT NULL;

CREATE TABLE outbox (
    id BIGSERIAL PRIMARY KEY,
    event JSONB NOT NULL,
    created_at TIMESTAMPTZ NOT NULL,
    attempts INTEGER NOT NULL,
    due_at TIMESTAMPTZ NOT NULL
);
CREATE INDEX outbox_by_due ON outbox (due_at);

CREATE TABLE mails (
    id BIGSERIAL PRIMARY KEY,
    sealed_letter BYTEA NOT NULL,
    attempts INTEGER NOT NULL,
    due_at TIMESTAMPTZ NOT NULL
);

CREATE TABLE audit_events (
    id BIGSERIAL PRIMARY KEY,
    at TIMESTAMPTZ NOT NULL,
    organization_id TEXT,
    actor_id TEXT,
    actor_name TEXT NOT NULL,
    token_id TEXT,
    address TEXT,
    workspace_id TEXT,
    action TEXT NOT NULL,
    target TEXT NOT NULL,
    sealed_details BYTEA,
    details JSONB NOT NULL
);
CREATE INDEX audit_events_by_organization ON audit_events (organization_id, id);
CREATE INDEX audit_events_by_time ON audit_events (organization_id, at);
CREATE INDEX audit_events_by_workspace ON audit_events (workspace_id, organization_id, id) WHERE workspace_id IS NOT NULL;
CREATE INDEX audit_events_by_target ON audit_events (target, organization_id, id);
CREATE INDEX audit_events_by_actor ON audit_events (lower(actor_name), organization_id, id);
