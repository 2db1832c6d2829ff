//! `terrace import`, from one Terrace to another. Nothing here can reach HCP Terraform.

use std::process::Command;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

use crate::support::api::Api;
use crate::support::automation::members;
use crate::support::browser::browse;
use crate::support::git::Repository;
use crate::support::process::{outcome, succeed};
use crate::support::proxy::{Fate, Proxy};
use crate::support::workspace::bare_state;
use crate::support::*;

const IDLE: &[&str] = &["--workers", "0"];

/// From `acme` to `moved`.
fn import(source: &Site, from: &str, destination: &Site, to: &str) -> Command {
    let mut import =
        destination.terrace(&["import", "--from", from, "--organization", "acme", "--url", to, "--as", "moved"]);
    import.env("TFE_TOKEN", &source.api.token).env("TERRACE_TOKEN", &destination.api.token);
    import
}

fn moved(site: &Site, name: &str) -> Workspace {
    Workspace::new(&site.api, &site.api.get(&format!("organizations/moved/workspaces/{name}")).ok()["data"])
}

fn force_state(workspace: &Workspace, state: &Value) {
    let mut attributes = workspace::inline_state(state);
    attributes["force"] = true.into();
    workspace.api.post(&workspace.path("/state-versions"), attributes).ok();
}

/// Turns some requests away and loses the answers to others. It notes the methods that it saw.
fn flaky(site: &Site) -> (Proxy, Arc<Mutex<Vec<String>>>) {
    let (seen, answers) = (Arc::new(Mutex::new(Vec::new())), AtomicUsize::new(0));
    let proxy = Proxy::judging(
        &site.url,
        move |_, _| if answers.fetch_add(1, Relaxed) % 7 == 3 { Fate::Drop } else { Fate::Pass },
    );
    let requests = seen.clone();
    proxy.refuse(move |request| {
        let mut all = requests.lock().unwrap();
        all.push(request.split(' ').next().unwrap().to_owned());
        [(5, "429 Too Many Requests\r\nX-RateLimit-Reset: 0.1"), (9, "503 Service Unavailable")]
            .into_iter()
            .find_map(|(turn, status)| (all.len() % 13 == turn).then_some(status))
    });
    (proxy, seen)
}

/// All that should come along, with names in place of ids.
fn portrait(api: &Api, organization: &str) -> Vec<String> {
    let own = |collection: &str| api.all(&format!("organizations/{organization}/{collection}"));
    let [teams, projects, workspaces, sets, pools] =
        ["teams", "projects", "workspaces", "varsets", "agent-pools"].map(own);
    let mut lines = Vec::new();
    let mut add = |place: &str, mut one: Value| {
        let passing = [
            "created-at",
            "updated-at",
            "source-name",
            "version-id",
            "value-missing",
            "locked",
            "users-count",
            "vcs-repo",
            "workspace-kpis-runs-count",
        ];
        one["attributes"].as_object_mut().unwrap().retain(|name, _| {
            !passing.contains(&name.as_str()) && !name.starts_with("hosted-") && name != "setting-overwrites"
        });
        let related = ["team", "project", "sourceable", "agent-pool", "parent", "workspaces", "projects"];
        lines.push(format!(
            "{place} {} {:?}",
            one["attributes"],
            related.map(|name| one["relationships"][name]["data"].to_string())
        ));
    };
    let mut add_all = |place: &Value, paths: &[String]| {
        add("", place.clone());
        for path in paths {
            let is_ordered = path.starts_with("state-versions");
            for (n, one) in api.all(path).into_iter().enumerate() {
                add(&format!("{} {:?}", place["id"], is_ordered.then_some(n)), one);
            }
        }
    };
    teams.iter().for_each(|team| add_all(team, &[]));
    for set in &sets {
        add_all(set, &[format!("varsets/{}/relationships/vars", text(&set["id"]))]);
    }
    for project in &projects {
        let id = text(&project["id"]);
        add_all(project, &[format!("projects/{id}/tag-bindings"), format!("team-projects?filter[project][id]={id}")]);
    }
    for workspace in &workspaces {
        let (id, name) = (text(&workspace["id"]), text(&workspace["attributes"]["name"]));
        let parts = [
            "vars",
            "tag-bindings",
            "relationships/remote-state-consumers",
            "run-triggers?filter[run-trigger][type]=inbound",
        ];
        let mut paths = parts.map(|part| format!("workspaces/{id}/{part}")).to_vec();
        paths.push(format!("team-workspaces?filter[workspace][id]={id}"));
        paths.push(format!("state-versions?filter[organization][name]={organization}&filter[workspace][name]={name}"));
        add_all(workspace, &paths);
    }
    let named = [teams, projects, workspaces, sets, pools].concat();
    let rename = |line: String| {
        named.iter().fold(line, |line, one| line.replace(&text(&one["id"]), &text(&one["attributes"]["name"])))
    };
    let mut lines =
        Vec::from_iter(lines.into_iter().map(rename).map(|line| line.replace(organization, "ORGANIZATION")));
    lines.sort();
    lines
}

fn furnish(site: &Site, repository: &Repository) {
    let (api, project, team) = (&site.api, site.project("Shops"), site.team_with("operators", &["read-workspaces"]));
    site.member("operator", &[&team]);
    api.patch(
        &format!("projects/{project}"),
        json!({"description": "Ünï", "required-approvals": 1, "approver-team-ids": [team]}),
    )
    .ok();
    api.send(
        "PATCH",
        &format!("projects/{project}/tag-bindings"),
        json!([{"attributes": {"key": "cost", "value": "42"}}]),
    )
    .ok();
    api.give(&team, &project, json!({"access": "maintain"})).ok();

    let network = site.workspace_with(json!({"name": "network", "auto-apply": true, "description": "<b>Core</b>"}));
    network.variable(json!({"key": "name", "value": "name-canary", "sensitive": true})).env("REGION", "north\nsouth");
    network
        .variable(json!({"key": "zones", "value": "[1, 2]", "hcl": true}))
        .upload(&workload("hello"))
        .apply()
        .reaches("applied");
    api.send(
        "PATCH",
        &network.path("/tag-bindings"),
        json!([{"attributes": {"key": "tier", "value": "core"}}, {"attributes": {"key": "plain"}}]),
    )
    .ok();
    api.give(&team, &network.id, json!({"access": "custom", "runs": "plan", "state-versions": "read-outputs"})).ok();

    let (pool, _) = site.pool("Private");
    let app = site.workspace_with(
        json!({"name": "app", "execution-mode": "agent", "agent-pool-id": pool, "trigger-patterns": ["app/**"]}),
    );
    app.move_to(&project).ok();
    app.follow(&network, json!({"only-if-outputs-change": true})).ok();
    api.send("POST", &network.path("/relationships/remote-state-consumers"), json!([{"id": app.id}])).ok();
    // More than a page, and then back to a file that it had before.
    (1..=103).chain([2, 104]).for_each(|serial| force_state(&app, &bare_state(serial, "history")));

    repository.push(&workload("hello"), "First");
    site.workspace_with(json!({"name": "followed", "vcs-repo": {"identifier": repository.url, "branch": "main"}}));
    let uses = json!({"parent": {"data": {"type": "projects", "id": project}}, "workspaces": members(&[&app.id])});
    let set = api.send(
        "POST",
        "organizations/acme/varsets",
        json!({"attributes": {"name": "Cloud", "priority": true}, "relationships": uses}),
    );
    let variables = format!("varsets/{}/relationships/vars", text(&set.ok()["data"]["id"]));
    api.post(&variables, json!({"key": "KEY", "value": "key-canary", "category": "env", "sensitive": true})).ok();
    api.post(&variables, json!({"key": "map", "value": "{a = 1}", "hcl": true, "sensitive": true})).ok();
    site.policy_set(json!({"name": "Careful"}), &[]);
}

#[test]
fn an_organization_arrives_whole_through_faults_and_a_kill() {
    story_per_database(|setup| {
        let flags = ["--allow-local-repos", "--git-poll", "1h"];
        let (source, destination, repository) =
            (Site::start(Setup { postgres: false, ..setup }, &flags), Site::start(setup, &flags), Repository::local());
        furnish(&source, &repository);
        let ((from, asked), (to, _)) = (flaky(&source), flaky(&destination));
        let (importing, before) = (|| import(&source, &from.url, &destination, &to.url), destination.audit());
        let dry = succeed(importing().arg("--dry-run"));
        assert_has(&dry, "Would copy:");
        assert_eq!(
            (destination.audit(), destination.sql("SELECT name FROM organizations")),
            (before, vec!["acme".to_owned()])
        );

        let mut cut_short = destination.spawn(&mut importing());
        wait_until("part of the history", || {
            destination.sql("SELECT id FROM state_versions WHERE number > 5").len() > 1
        });
        cut_short.kill();
        assert_has(&text(&moved(&destination, "app").attributes()["locked-reason"]), "being imported");
        let report = succeed(&mut importing());
        assert_eq!(portrait(&destination.api, "moved"), portrait(&source.api, "acme"));
        assert_eq!(destination.sql("SELECT name FROM workspaces WHERE locked_by_user_id IS NOT NULL"), [""; 0]);
        for words in
            ["state versions: 106", "workspaces: 3", "variables: 5", "run triggers: 1", "Variable set Cloud: KEY"]
        {
            assert_has(&dry, words);
        }
        for words in [
            "Workspace network: name",
            "Variable set Cloud: KEY",
            "operator@example.com: operators",
            "Policy set: Careful",
            "Agent pool Private",
        ] {
            assert_has(&report, words);
        }
        assert_has(&report, &format!("Workspace followed: {}, main", repository.url));
        assert!(asked.lock().unwrap().iter().all(|method| method == "GET"));

        let network = moved(&destination, "network");
        network
            .upload(&workload("hello"))
            .try_run(json!({}), None)
            .is_refused(409, "Fill them in under Variables first: name.");
        let followed = moved(&destination, "followed");
        followed
            .api
            .post(&followed.path("/vars"), json!({"key": "later", "sensitive": true, "value-missing": true}))
            .ok();
        followed.update(json!({"queue-all-runs": true, "vcs-repo": {"identifier": repository.url}}));
        let why = eventually("a decision", || followed.api.each(&followed.path("/vcs-decisions"), "reason").pop());
        assert_has(&why, "Fill them in under Variables first: later.");
        assert_eq!(followed.attributes()["workspace-kpis-runs-count"], 0);
        browse(&destination, "import.js", json!({"value": "name-canary"}));
        network.run().is_empty();

        // What the source has since been given comes too, unless the copy has gone its own way.
        source.sql("DELETE FROM state_versions WHERE serial BETWEEN 50 AND 60");
        force_state(&source.existing("app"), &bare_state(105, "later"));
        force_state(&source.existing("network"), &bare_state(9, "later"));
        let own = network.set("name", "changed").apply().reaches("applied");
        destination
            .api
            .post("organizations/moved/organization-memberships", json!({"email": "Operator@example.com"}))
            .ok();
        let again = succeed(&mut import(&source, &source.url, &destination, &destination.url));
        assert_has(&again, "Copied:\n  places in teams: 1\n  state versions: 1\n");
        assert_has(&again, "Workspace network: its state here is none that the source has");
        assert_lacks(&again, "Workspace network: name");
        assert_eq!(
            network.api.get(&network.path("/current-state-version")).ok()["data"]["relationships"]["run"]["data"]["id"],
            own.id
        );
    });
}

#[test]
fn what_cannot_be_copied_is_named_and_nothing_here_is_overwritten() {
    story_per_database(|setup| {
        let (source, destination) = (
            Site::start(Setup { postgres: false, ..setup }, IDLE),
            Site::start(setup, &["--workers", "0", "--max-state-size", "10KB"]),
        );
        let large = |serial| bare_state(serial, &"x".repeat(20_000));
        let [taken, shrunk, grown, damaged] =
            ["taken", "shrunk", "grown", "damaged"].map(|name| source.workspace(name));
        for (workspace, states) in [
            (&taken, vec![bare_state(1, "theirs")]),
            (&shrunk, vec![large(1), bare_state(2, "")]),
            (&grown, vec![bare_state(1, ""), large(2)]),
            (&damaged, vec![bare_state(1, "")]),
        ] {
            states.iter().for_each(|state| force_state(workspace, state));
        }
        shrunk.update(json!({"auto-destroy-at": "2999-01-01T00:00:00Z"}));
        source.sql("UPDATE workspaces SET engine_version = 'nightly' WHERE name = 'shrunk'");
        source.sql(&format!(
            "UPDATE state_versions SET md5 = '{}' WHERE workspace_id = '{}'",
            "0".repeat(32),
            damaged.id
        ));
        source.workspace("odd").env("PLACE", "north");
        source.sql("UPDATE variables SET key = 'HOME'");
        shrunk.env("MARKED", "north");
        source.sql("UPDATE variables SET hcl = true");
        let set = source.api.create("organizations/acme/varsets", json!({"name": "Cloud"}));
        let users = json!([{"id": source.workspace("user").id}]);
        source.api.send("POST", &format!("varsets/{set}/relationships/workspaces"), users).ok();
        source.team_with("guards", &["manage-policies"]);
        let member = source.member("reader", &[&source.team("readers")]);
        destination.api.post("organizations", json!({"name": "moved", "email": "ops@example.com"})).ok();
        destination.api.post("organizations/moved/workspaces", json!({"name": "Taken"})).ok();
        destination.api.post("organizations/moved/varsets", json!({"name": "Cloud", "global": true})).ok();
        let mighty = json!({"name": "readers", "organization-access": {"manage-workspaces": true}});
        destination.api.post("organizations/moved/teams", mighty).ok();
        destination
            .api
            .post("organizations/moved/organization-memberships", json!({"email": "reader@example.com"}))
            .ok();

        let importing =
            || import(&source, &format!(" {}/app/acme/workspaces\n", source.url), &destination, &destination.url);
        let report = destination.spawn(&mut importing()).exits_with(1);
        for words in [
            "Workspace taken: Another workspace has that name here",
            "Workspace damaged: its state: serial 1: The file's checksum is",
            "Workspace grown: its state: serial 2",
            "Workspace grown: it stays locked",
            "Workspace odd, variable HOME: HOME is reserved",
            "Variable set Cloud: A set of that name is here, with another scope",
            "Workspace user: It needs the variable set Cloud",
            "Team guards: here manage-policies also reads every workspace",
            "Team readers: here it has",
            "Workspace shrunk: the earlier version with serial 1 was left out",
            "Workspace shrunk: terraform-version was \"nightly\"",
            "Workspace shrunk: auto-destroy-at was 2999",
        ] {
            assert_has(&report, words);
        }
        let standing = |name| {
            ["locked", "auto-destroy-at"].map(|attribute| moved(&destination, name).attributes()[attribute].take())
        };
        assert_eq!(
            ["taken", "shrunk", "grown", "damaged", "odd", "user"].map(standing),
            [false, false, true, true, true, true].map(|locked| [json!(locked), Value::Null])
        );
        assert!(
            destination.sql("SELECT name FROM workspaces WHERE state_id IS NOT NULL ORDER BY name")
                == ["grown", "shrunk"]
        );

        assert_lacks(&report, "places in teams");

        let refuses = |command: &mut Command, words| assert_has(&outcome(command, "").unwrap_err(), words);
        refuses(importing().env_remove("TFE_TOKEN"), "Set TFE_TOKEN");
        refuses(importing().env("TFE_TOKEN", "wrong"), "Cannot read acme at");
        refuses(importing().env("TFE_TOKEN", &member.api.token), "TFE_TOKEN must be that of an owner");
        refuses(importing().env("TERRACE_TOKEN", "wrong"), "TERRACE_TOKEN must be a person's token");
        refuses(
            &mut import(&source, &format!("http://127.0.0.1:{}", free_port()), &destination, &destination.url),
            "Connection refused",
        );
        let mut onto_itself =
            source.terrace(&["import", "--from", &source.url, "--organization", "acme", "--url", &source.url]);
        refuses(
            onto_itself.env("TFE_TOKEN", &source.api.token).env("TERRACE_TOKEN", &source.api.token),
            "the same organization",
        );
    });
}
