//! One of everything in `acme`, so that any route can be given a real address.

use super::host::Host;
use super::stand_in::{Brand, StandIn};
use super::*;

/// The value of a variable, and of an output, in the workspace.
pub const VALUE: &str = "value-canary";

/// What its site needs.
pub const FLAGS: &[&str] = &["--outbound-allow", "127.0.0.1", "--git-poll", "1h"];

pub struct Addresses {
    pub workspace: Workspace,
    pub project: String,
    pub team: String,
    pub pool: String,
    pub run: String,
    /// A fork's, which waits to be allowed.
    pub commit: String,
    _host: StandIn,
    _receiver: http::Mock,
    /// By what stands before `/{id}`.
    ids: Vec<(&'static str, String)>,
}

impl Addresses {
    /// It makes `admin` a site admin too.
    pub fn make(site: &Site) -> Self {
        site.sql("UPDATE users SET site_admin = true WHERE name = 'admin'");
        let (workspace, api, project) = (site.workspace("private"), &site.api, site.project("Shown"));
        workspace.move_to(&project).ok();
        workspace.upload(&workload("hello")).set("name", "x").env("SETTING", VALUE);
        let cli = Terminal::in_workspace(site, terminal::CLOUD, "private", &workload("hello")).0;
        let policy = site.policy("Policy", "advisory", automation::NO_CREATING);
        let policy_set = site.policy_set(json!({"name": "Set", "global": true}), &[&policy]);
        // Only a CLI's run has a redacted plan, and only a CLI's state a JSON rendering.
        cli.run("apply -auto-approve");
        cli.run("taint terraform_data.greeting");
        let (run, first) = (workspace.last_run().id, |path: &str| text(&api.all(path)[0]["id"]));
        let user = text(&api.get("account/details").ok()["data"]["id"]);
        let owned = json!({"parent": {"data": {"type": "projects", "id": project}}});
        let set = api.send(
            "POST",
            "organizations/acme/varsets",
            json!({"attributes": {"name": "Set"}, "relationships": owned}),
        );
        let set = text(&set.ok()["data"]["id"]);
        api.send("POST", &workspace.path("/relationships/tags"), json!([{"attributes": {"name": "tag-canary"}}])).ok();
        api.post("organizations/acme/authentication-token", json!({})).ok();
        let team = site.team("subject");
        let give = |place: &str| text(&api.give(&team, place, json!({"access": "read"})).ok()["data"]["id"]);
        let provider =
            json!({"name": "forge", "kind": "github", "url": site.url, "client-id": "id", "client-secret": "secret"});
        let receiver = http::Mock::accepting();
        let automated = automate(site, &workspace, &run, &receiver);
        let (host, [connection, delivery, pull]) = connect(site, &workspace);
        let (pool, token) = site.pool("Pool");
        let mut agent = site.agent("agent", &token, &[]);
        let agent_id = eventually("the agent", || api.all(&format!("agent-pools/{pool}/agents")).pop())["id"].take();
        agent.signal(nix::sys::signal::Signal::SIGTERM);
        agent.exits();
        let mut ids = vec![
            ("agent-pools {organization}/agents", pool.clone()),
            ("agents", text(&agent_id)),
            ("{agent_token}", first(&format!("agent-pools/{pool}/authentication-tokens"))),
            ("oauth-tokens", connection.replacen("oc", "ot", 1)),
            ("oauth-clients vcs", connection),
            ("vcs-deliveries deliveries", delivery),
            ("pull-requests pulls", pull),
            (
                "relationships/vars {set}/variables",
                api.create(&format!("varsets/{set}/relationships/vars"), json!({"key": "k", "category": "env"})),
            ),
            ("vars variables", first(&workspace.path("/vars"))),
            ("varsets variable-sets", set.clone()),
            ("state-versions states", text(&workspace.state_versions("finalized")[0]["id"])),
            ("state-version-outputs outputs", first(&workspace.path("/current-state-version-outputs"))),
            ("authentication-tokens tokens", first(&format!("users/{user}/authentication-tokens"))),
            ("users", user),
            ("configuration-versions", first(&workspace.path("/configuration-versions"))),
            ("projects", project.clone()),
            ("tags", first("organizations/acme/tags")),
            ("ssh-keys", api.create("organizations/acme/ssh-keys", json!({"name": "Key", "value": "text"}))),
            ("comments", api.create(&format!("runs/{run}/comments"), json!({"body": "Fine"}))),
            ("run-events", first(&format!("runs/{run}/run-events"))),
            ("plans", run.replacen("run", "plan", 1)),
            ("applies", run.replacen("run", "apply", 1)),
            ("runs", run.clone()),
            ("workspaces", workspace.id.clone()),
            ("teams", team.clone()),
            ("team-workspaces", give(&workspace.id)),
            ("team-projects", give(&project)),
            ("organization-memberships members invitations", site.invite("invited@example.com", &[]).0),
            ("sign-in-providers providers", api.create("admin/sign-in-providers", provider)),
            ("worker-tokens", api.create("admin/worker-tokens", json!({}))),
            ("{team-token}", api.create(&format!("teams/{team}/authentication-token"), json!({}))),
            ("{set}", set),
            ("policies", policy),
            ("policy-set-versions", api.create(&format!("policy-sets/{policy_set}/versions"), json!({}))),
            ("policy-sets", policy_set),
        ];
        let module = site.module("greeting");
        module.publish("1.0.0", &workload("hello")).ok();
        let offered = [("no-code-modules", module.offer(json!({}))), ("{workspace_id}", workspace.id.clone())];
        ids.extend(automated.into_iter().chain(offered).chain([("registry-modules modules", module.id)]));
        Self {
            workspace,
            project,
            team,
            pool,
            run,
            commit: host.repository().git(&["rev-parse", "HEAD"]),
            _host: host,
            _receiver: receiver,
            ids,
        }
    }

    pub fn fill(&self, route: &str) -> String {
        let mut path = route.replace("{variable}", "{id}").replace("/tokens/{token}", "/tokens/{team-token}");
        for (kind, id) in self.ids.iter().flat_map(|(kinds, id)| kinds.split(' ').map(move |kind| (kind, id))) {
            path = path.replace(&format!("/{kind}/{{id}}"), &format!("/{kind}/{id}"));
            path = if kind.starts_with('{') && kind.ends_with('}') { path.replace(kind, id) } else { path };
        }
        let names = [
            ("/static/{name}", "/static/logo.svg"),
            ("/artifacts/{name}", "/artifacts/tree"),
            ("/git/{id}", "/git/guessed"),
            ("{organization}", "acme"),
            ("{workspace}", "private"),
            ("{name}", "private"),
            ("{project}", &self.project),
            ("{phase}", "plan"),
            ("{provider}", "forge"),
            ("{registry}", "private"),
            ("{namespace}", "acme"),
            ("{module}", "greeting"),
            ("{system}", "null"),
            ("{version}", "1.0.0"),
            ("{lease}", "lease-0000000000000000"),
            ("{worker}", "worker-0000000000000000"),
            ("{reader}", "user-0000000000000000"),
            ("{sender}", "user-0000000000000000"),
            ("{subject}", &self.run),
            ("{expires}", "9999999999"),
            ("{tip}", "0"),
            ("{signature}", "00"),
            ("{token}", "guessed"),
        ];
        let path = names.iter().fold(path, |path, (parameter, value)| path.replace(parameter, value));
        assert_lacks(&path, "{");
        match route.rsplit('/').next() {
            Some("team-workspaces") => format!("{path}?filter[workspace][id]={}", self.workspace.id),
            Some("compare") => format!("{path}?from=1&to=1"),
            Some("resource-history") => format!("{path}?address=a.b"),
            Some("team-projects") => format!("{path}?filter[project][id]={}", self.project),
            _ => path + "?filter[organization][name]=acme&filter[workspace][name]=private",
        }
    }
}

/// Returns the ids of the connection, of a push's delivery and of a pull request.
fn connect(site: &Site, workspace: &Workspace) -> (StandIn, [String; 3]) {
    let host = StandIn::start(Brand::Github);
    let connection = site.api.create("organizations/acme/oauth-clients", host.credential());
    let is_at_rest = || site.sql("SELECT kind FROM jobs UNION ALL SELECT kind FROM vcs_errands").is_empty();
    host.repository().push_old(&workload("hello"));
    workspace
        .update(json!({"vcs-repo": {"identifier": host.name(), "oauth-token-id": connection.replacen("oc", "ot", 1)}}));
    wait_until("the webhook and the first checkout", is_at_rest);
    host.notice();
    host.push_to_fork();
    wait_until("the pull request", is_at_rest);
    let found = ["id FROM vcs_deliveries WHERE pushed IS NOT NULL", "pull_id FROM pull_plans"];
    let [delivery, pull] = found.map(|what| site.sql(&format!("SELECT {what}")).concat());
    (host, [connection, delivery, pull])
}

fn automate(site: &Site, workspace: &Workspace, run: &str, receiver: &http::Mock) -> Vec<(&'static str, String)> {
    let (api, id) = (&site.api, |answer: api::Answer| text(&answer.ok()["data"]["id"]));
    let [task, spare] = ["Task", "Spare"]
        .map(|name| api.create("organizations/acme/tasks", json!({"name": name, "url": receiver.url})));
    let attachment = workspace.attach(&task, "advisory", &["pre_plan"]);
    let asked = workspace.run_with(json!({"plan-only": true}));
    let request = receiver.is_asked(&asked, "pre_plan");
    asked.act("cancel").ok();
    api.patch(&format!("tasks/{task}"), json!({"enabled": false})).ok();
    workspace.assess();
    let stage = text(&api.all(&format!("runs/{run}/task-stages"))[0]["id"]);
    let evaluation = stage.replacen("ts", "poleval", 1);
    vec![
        ("tasks run-tasks", spare),
        ("{attachment} attached-tasks", attachment),
        ("task-results", text(&request.0["task_result_id"])),
        (
            "policy-set-outcomes",
            text(&api.all(&format!("policy-evaluations/{evaluation}/policy-set-outcomes"))[0]["id"]),
        ),
        ("policy-checks", stage.replacen("ts", "polchk", 1)),
        ("policy-evaluations", evaluation),
        ("task-stages", stage),
        ("assessment-results", id(api.get(&workspace.path("/current-assessment-result")))),
        ("schedules", api.create(&workspace.path("/schedules"), json!({"cron": "0 0 29 2 *"}))),
        ("run-triggers", id(workspace.follow(&site.workspace("upstream"), json!({})))),
        ("notification-configurations notifications", id(workspace.notify("generic", &receiver.url, &[]))),
    ]
}
