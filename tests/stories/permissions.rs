//! Every route, tried by every kind of caller. The routes come from the program, and who may use each from
//! `permissions.txt`.

use std::collections::{BTreeMap, BTreeSet};

use sha2::{Digest, Sha256};

use crate::support::addresses::{Addresses, VALUE};
use crate::support::snapshot::Snapshot;
use crate::support::*;

/// In the name of everything that only those with organization-wide rights may know of.
const HIDDEN: &str = "hidden-canary";
/// They may not even learn that something exists.
const OUTSIDERS: [&str; 7] =
    ["anonymous", "stranger", "site-admin", "suspended", "expired-token", "worker-token", "agent-token"];

#[derive(Default)]
struct Caller {
    token: String,
    cookie: String,
    form_token: String,
}

struct Line {
    method: String,
    route: String,
    /// Form fields that choose what a page's route does.
    fields: Vec<(String, String)>,
    allowed: BTreeSet<String>,
    /// A status that a refusal may have besides the usual ones.
    refusal: Option<u16>,
}

/// `@name = words` defines a group, `: words` says who may use the routes below it, and the rest are routes.
fn table() -> (BTreeMap<String, BTreeSet<String>>, Vec<Line>) {
    let (mut groups, mut lines, mut allowed) =
        (BTreeMap::<String, BTreeSet<String>>::new(), Vec::new(), BTreeSet::new());
    for line in include_str!("permissions.txt").lines().filter(|line| !line.is_empty() && !line.starts_with('#')) {
        let words: Vec<_> = line.split_whitespace().map(str::to_owned).collect();
        let expand = |word: &String| if word.starts_with('@') { groups[word].clone() } else { [word.clone()].into() };
        match words[0].as_str() {
            ":" => allowed = words[1..].iter().flat_map(expand).collect(),
            name if name.starts_with('@') => {
                _ = groups.insert(name.to_owned(), words[2..].iter().flat_map(expand).collect())
            }
            method => {
                let fields = words[2..].iter().filter_map(|field| field.split_once('='));
                let fields = fields.map(|(name, value)| (name.to_owned(), value.to_owned())).collect();
                lines.push(Line {
                    method: method.to_owned(),
                    route: words[1].clone(),
                    fields,
                    allowed: allowed.clone(),
                    refusal: words[words.len() - 1].parse().ok(),
                });
            }
        }
    }
    (groups, lines)
}

/// Those in the OpenAPI document, and those that attributes in the source declare. Each has what it can include.
fn routes(site: &Site) -> BTreeMap<(String, String), Vec<String>> {
    let mut all = BTreeMap::from([(("GET".to_owned(), "/api/v2/openapi.json".to_owned()), Vec::new())]);
    for (path, methods) in site.api.get("openapi.json").ok()["paths"].as_object().unwrap() {
        for (method, operation) in methods.as_object().unwrap() {
            let include = operation["parameters"].as_array().unwrap().iter().find(|one| one["name"] == "include");
            let names = include.and_then(|one| one["schema"]["items"]["enum"].as_array()).into_iter().flatten();
            all.insert((method.to_uppercase(), format!("/api/v2{path}")), names.map(text).collect());
        }
    }
    let sources =
        ["web/src", "server/src"].map(|part| walkdir::WalkDir::new(files::tests_directory().with_file_name(part)));
    for file in sources.into_iter().flatten().flatten().filter(|entry| entry.file_type().is_file()) {
        let scopes = [("workers/api.rs", "/api/worker/v1"), ("registry/protocol.rs", "/api/registry/v1/modules")];
        let base = scopes.iter().find(|(name, _)| file.path().ends_with(name)).map_or("", |(_, base)| base);
        for line in std::fs::read_to_string(file.path()).unwrap().lines() {
            if let Some((method, path)) =
                line.strip_prefix("#[").and_then(|rest| rest.strip_suffix("\")]")?.split_once("(\"/"))
            {
                all.insert((method.to_uppercase(), format!("{base}/{path}")), Vec::new());
            }
        }
    }
    all
}

fn callers(site: &Site, at: &Addresses) -> BTreeMap<&'static str, Caller> {
    let mut people = vec![
        ("stranger", site.outsider("stranger")),
        ("site-admin", site.site_admin()),
        ("member", site.member("member", &[])),
    ];
    people[0].1.api.post("organizations", json!({"name": "elsewhere", "email": "ops@example.com"})).ok();
    let outputs = site.team("outputs");
    site.api.give(&outputs, &at.workspace.id, json!({"access": "custom", "state-versions": "read-outputs"})).ok();
    let on_workspace = [("read", "read"), ("plan", "plan"), ("write", "write"), ("workspace-admin", "admin")];
    let mut teams = on_workspace.map(|(name, level)| (name, site.team_on(name, &at.workspace.id, level))).to_vec();
    let team_token = site.api.team_token(&teams[2].1);
    teams.extend(
        [("maintain", "maintain"), ("project-admin", "admin")]
            .map(|(name, level)| (name, site.team_on(name, &at.project, level))),
    );
    let wide = [
        ("read-all", "read-workspaces"),
        ("manage-all", "manage-workspaces"),
        ("manage-agents", "manage-agent-pools"),
        ("manage-policies", "manage-policies"),
        ("manage-tasks", "manage-run-tasks"),
        ("manage-modules", "manage-modules"),
        ("overrider", "manage-policy-overrides"),
        ("manage-teams", "manage-teams"),
        ("auditor", "read-audit-trail"),
    ];
    teams.extend(wide.map(|(name, right)| (name, site.team_with(name, &[right]))));
    teams.extend([("outputs", outputs), ("owner", site.owners()), ("suspended", site.owners())]);
    people.extend(teams.iter().map(|(name, team)| (*name, site.member(name, &[team]))));

    let own_tokens = format!("users/{}/authentication-tokens", people[people.len() - 2].1.id);
    let expired = people[people.len() - 2].1.api.post(&own_tokens, json!({"description": "expired"})).ok();
    let tokens = [
        ("anonymous", String::new()),
        ("team-token", team_token.token),
        ("organization-token", site.api.token_at("organizations/acme/authentication-token").token),
        ("audit-token", site.api.token_at("organizations/acme/authentication-token?token=audit-trails").token),
        ("worker-token", site.api.token_at("admin/worker-tokens").token),
        ("agent-token", site.pool("Another").1),
        ("expired-token", text(&expired["data"]["attributes"]["token"])),
        ("plan-token", "of-a-plan".to_owned()),
    ];
    let person = |(name, person): (&'static str, Person)| {
        (name, Caller { token: person.api.token, form_token: person.pages.form_token(), cookie: person.pages.cookie })
    };
    let token = |(name, token): (&'static str, String)| {
        (name, Caller { cookie: format!("terrace_sign_in={token}"), token, ..Caller::default() })
    };
    let all = people.into_iter().map(person).chain(tokens.map(token)).collect();
    // Not through the API, which would also end their sign-in: that would hide a missing check.
    site.sql("UPDATE users SET suspended = true WHERE name = 'suspended'");
    site.sql("UPDATE tokens SET expires_at = created_at WHERE description = 'expired'");
    site.sql(&format!(
        "INSERT INTO jobs (kind, priority, organization_id, workspace_id, run_id, queued_at, needs_sandbox, lease_id, started_at, token_digest, \
         losses, killed, engine_lock) SELECT 'plan', 1, organization_id, workspace_id, id, created_at, false, 'lease-1111111111111111', created_at, \
         '{}', 0, false, 'not_taken' FROM runs WHERE id = '{}'",
        hex::encode(Sha256::digest("of-a-plan")),
        at.run
    ));
    all
}

/// Makes things that most callers may not know of, tied to what they can see. Returns the words that would betray them.
fn hide(site: &Site, at: &Addresses) -> Vec<String> {
    let (workspace, project) = (site.workspace(HIDDEN), site.project(HIDDEN));
    workspace.move_to(&project).ok();
    site.api.send("POST", &workspace.path("/relationships/tags"), json!([{"attributes": {"name": HIDDEN}}])).ok();
    site.api
        .send("POST", &at.workspace.path("/relationships/remote-state-consumers"), json!([{"id": workspace.id}]))
        .ok();
    let run = workspace.upload(&workload("hello")).run_with(json!({"message": HIDDEN}));
    let apply = |name: &str, to: &[&str]| {
        let uses = json!({"workspaces": {"data": to.iter().map(|id| json!({"id": id})).collect::<Value>()}, "projects": {"data": [{"id": project}]}});
        site.api
            .send("POST", "organizations/acme/varsets", json!({"attributes": {"name": name}, "relationships": uses}))
            .ok();
    };
    apply(HIDDEN, &[&workspace.id]);
    apply("Shared", &[&workspace.id, &at.workspace.id]);
    for place in [&workspace.id, &project] {
        site.api.give(&at.team, place, json!({"access": "read"})).ok();
    }
    let lists = json!({"allowed-workspaces": {"data": [{"id": workspace.id}]}, "allowed-projects": {"data": [{"id": project}]}});
    site.api.send("PATCH", &at.fill("/agent-pools/{id}")[1..], json!({"relationships": lists})).ok();
    workspace.follow(&at.workspace, json!({})).ok();
    workspace.attach(&at.fill("/tasks/{id}")[7..28], "advisory", &["post_apply"]);
    workspace.update(json!({"execution-mode": "agent", "agent-pool-id": at.pool}));
    vec![HIDDEN.to_owned(), workspace.id, project, run.id]
}

/// The status, with 401 for being sent to sign in, and the body.
fn call(site: &Site, at: &Addresses, line: &Line, includes: &[String], caller: &Caller) -> (u16, String) {
    let address = format!("{}{}&include={}", site.url, at.fill(&line.route), includes.join(","));
    let request = site.api.client.request(line.method.parse().unwrap(), address);
    let request = request.bearer_auth(&caller.token).header("cookie", &caller.cookie);
    let request = match line.route.starts_with("/api") {
        _ if line.method == "GET" => request,
        true if ["/relationships/", "/tags", "/tag-bindings"].iter().any(|part| line.route.contains(part)) => {
            request.json(&json!({"data": []}))
        }
        true => {
            let related = [("workspace", &at.workspace.id), ("project", &at.project), ("team", &at.team)];
            let relationships: Value =
                related.into_iter().map(|(name, id)| (name, json!({"data": {"id": id}}))).collect();
            request.json(
                &json!({"data": {"attributes": {"name": "new", "access": "read", "commit-sha": at.commit}, "relationships": relationships}}),
            )
        }
        false if line.route.ends_with("/upload") => pages::with_file(request, &[("csrf", &caller.form_token)], b"{}"),
        false => {
            let usual =
                [("csrf", &caller.form_token), ("project", &at.project), ("team", &at.team), ("sha", &at.commit)];
            let own = line.fields.iter().map(|(name, value)| (name.as_str(), value));
            request.form(
                &usual
                    .into_iter()
                    .filter(|(name, _)| *name != "project" || !line.route.contains("sets"))
                    .chain(own)
                    .collect::<Vec<_>>(),
            )
        }
    };
    let response = request.send().unwrap();
    let header = |name| response.headers().get(name).map_or("", |value| value.to_str().unwrap()).to_owned();
    let status = if header("location").starts_with("/sign-in?") { 401 } else { response.status().as_u16() };
    (status, if header("content-type") == "text/event-stream" { String::new() } else { response.text().unwrap() })
}

#[test]
fn every_route_lets_in_exactly_those_whom_the_table_names() {
    story_per_database(|setup| {
        let mut site = Site::start(setup, addresses::FLAGS);
        let (at, (groups, lines), routes) = (Addresses::make(&site), table(), routes(&site));
        let listed: BTreeSet<_> = lines.iter().map(|line| (line.method.clone(), line.route.clone())).collect();
        let served: BTreeSet<_> = routes.keys().cloned().collect();
        let spell = |some: BTreeSet<(String, String)>| {
            some.into_iter().map(|(method, route)| format!("{method} {route}\n")).collect::<String>()
        };
        assert!(
            served == listed,
            "permissions.txt lacks:\n{}and has too many:\n{}",
            spell(&served - &listed),
            spell(&listed - &served)
        );

        // From here on nothing happens by itself.
        site.kill();
        site.flags.extend(["--workers".to_owned(), "0".to_owned()]);
        site.serve();
        let (hidden, callers) = (hide(&site, &at), callers(&site, &at));
        let secret_team = site.api.create("organizations/acme/teams", json!({"name": "secret-canary"}));
        site.api.give(&secret_team, &at.workspace.id, json!({"access": "admin"})).ok();
        site.api.roster("POST", &secret_team, "admin").ok();
        site.sql("UPDATE tokens SET last_used_at = '2999-01-01T00:00:00+00:00'");
        site.sql("UPDATE installation SET keep_objects_until = '2999-01-01T00:00:00+00:00'");
        let settle = || site.settle();
        settle();
        let (snapshot, mut faults, mut told) = (Snapshot::take(&site), Vec::new(), BTreeSet::new());
        let secrets = [
            ("@knows-all", hidden),
            ("@knows-secret-teams", vec!["secret-canary".to_owned(), secret_team]),
            ("@knows-workspace", vec![at.workspace.id.clone(), at.run.clone(), "tag-canary".to_owned()]),
            ("@knows-variables", vec![VALUE.to_owned()]),
        ];
        assert_eq!(groups["@everyone"], callers.keys().map(|&name| name.to_owned()).collect());

        for line in &lines {
            let (what, includes) = (
                format!("{} {} {:?}", line.method, line.route, line.fields),
                &routes[&(line.method.clone(), line.route.clone())],
            );
            let is_page = line.route.starts_with("/app") || line.route == "/";
            let may = |name: &str| line.allowed.contains(name) && !(is_page && name.ends_with("-token"));
            let (allowed, refused): (Vec<_>, Vec<_>) = callers.iter().partition(|(name, _)| may(name));
            for (index, &(&name, caller)) in refused.iter().chain(&allowed).enumerate() {
                let (status, body) = call(&site, &at, line, includes, caller);
                let is_right = match may(name) {
                    true => ![401, 403, 404].contains(&status) && status < 500,
                    false if line.refusal == Some(status) => true,
                    // Without a form token, a form is refused before anything is looked up.
                    false if is_page && line.method == "POST" && caller.form_token.is_empty() => {
                        [401, 403].contains(&status)
                    }
                    false if OUTSIDERS.contains(&name) && line.route.contains('{') => [401, 404].contains(&status),
                    false => [401, 403, 404].contains(&status),
                };
                if !is_right {
                    faults.push(format!(
                        "{what}: {name} ({}) got {status} {:.120}",
                        if may(name) { "allowed" } else { "refused" },
                        if is_page { "" } else { &body }
                    ));
                }
                for (group, word) in
                    secrets.iter().flat_map(|(group, words)| words.iter().map(move |word| (group, word)))
                {
                    match (body.contains(word), groups[*group].contains(name)) {
                        (true, true) => _ = told.insert(word),
                        (true, false) => faults.push(format!("{what}: {name} was told {word}")),
                        (false, _) => {}
                    }
                }
                let must_be_unchanged = index + 1 == refused.len() || may(name) && status >= 400;
                let changed = if must_be_unchanged || may(name) { snapshot.changed_tables() } else { Vec::new() };
                if must_be_unchanged && !changed.is_empty() {
                    faults.push(format!("{what}: a refusal, up to that of {name}, changed {changed:?}"));
                }
                if !changed.is_empty() {
                    changed.contains(&"run_events".to_owned()).then(settle);
                    snapshot.restore();
                }
            }
            if is_page && line.method == "POST" {
                let careless = Caller {
                    form_token: String::new(),
                    token: String::new(),
                    cookie: callers[allowed.first().map_or("owner", |one| one.0)].cookie.clone(),
                };
                assert_eq!(call(&site, &at, line, &[], &careless).0, 403, "{what} without its form token");
            }
        }
        assert!(faults.is_empty(), "{}", faults.join("\n"));
        assert_eq!(
            told.len(),
            secrets.iter().map(|(_, words)| words.len()).sum::<usize>(),
            "someone should be told each: {told:?}"
        );
        println!("{} routes, {} callers", served.len(), callers.len());
    });
}
