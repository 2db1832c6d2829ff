//! Files that people bring to a page, and the repository form that modules and policy sets share.

use crate::support::api::send;
use crate::support::automation::{NO_CREATING, policy_files};
use crate::support::browser::browse;
use crate::support::git::Repository;
use crate::support::sshd::Sshd;
use crate::support::workspace::bare_state;
use crate::support::*;

fn policies(rego: &str) -> Files {
    policy_files("advisory", rego)
}

#[test]
fn a_state_policies_and_a_configuration_are_uploaded_in_the_browser() {
    story(|setup| {
        let site = Site::start(setup, &[]);
        let workspace = site.workspace_with(json!({"name": "app", "auto-apply": true}));
        let set = site.policy_set(json!({"name": "base", "global": true}), &[]);
        Files::default()
            .with("state", bare_state(3, "brought along").to_string())
            .with("policies", policies(NO_CREATING).archive())
            .with("configuration", workload("hello").archive())
            .write_to(&site.path("files"));
        browse(&site, "uploads.js", json!({"set": set, "files": site.path("files")}));

        assert_has(&workspace.last_run().reaches("applied").verdicts(), "may not be created");
        assert_eq!(workspace.state()["lineage"], "first");
        for action in ["state.create", "policy_set.create_version", "configuration.upload"] {
            assert!(site.audit().contains(&format!("admin {action}")), "{action}");
        }
    });
}

#[test]
fn an_uploaded_state_meets_the_same_checks_as_a_pushed_one() {
    story_per_database(|setup| {
        let site = Site::start(setup, &["--workers", "0", "--max-state-size", "300KB"]);
        let (workspace, pages) = (site.workspace("app"), site.pages());
        let (path, note) = (workspace.page("/states/upload"), "Zürich\r\n--next ".repeat(5_000));
        let refuses = |file: &str, status, words| {
            let answer = pages.upload(&path, &[], file);
            assert_eq!(answer.status, status, "{words}");
            assert_has(&answer.body, words);
        };
        let as_saved_on_windows = format!("\u{feff}{:#}\n", bare_state(5, &note)).replace('\n', "\r\n");
        let by_powershell = Vec::from_iter(as_saved_on_windows.encode_utf16().flat_map(u16::to_le_bytes));
        let [first, again] = [(); 2].map(|()| pages.upload(&path, &[], &by_powershell));
        assert_eq!((first.status, first.header("location")), (303, again.header("location")));
        assert_eq!(workspace.state(), bare_state(5, &note));

        let (stored, mut foreign) = (site.blobs().len(), bare_state(1, "forced"));
        foreign["lineage"] = "second".into();
        refuses(&bare_state(5, "same serial").to_string(), 409, "already at 5");
        refuses(&foreign.to_string(), 409, "lineage second");
        assert_has(&pages.upload(&path, &[], b"{\"lineage\": \"Z\xfcrich\"}").body, "not text in UTF-8");
        refuses("", 422, "not a state file");
        refuses(&as_saved_on_windows[..200], 422, "not a state file");
        refuses(&" ".repeat(300_000), 422, "not a state file");
        refuses(&" ".repeat(300_001), 413, "--max-state-size");
        assert_has(&pages.upload(&path, &[("more", "1"); 9], "").body, "too many fields");
        assert_eq!(send(pages.request("POST", &path).body("no form")).status, 400);

        let (writer, next) =
            (site.member("writer", &[&site.team_on("writers", &workspace.id, "write")]), bare_state(6, ""));
        writer.api.post(&workspace.path("/actions/lock"), json!({})).ok();
        refuses(&next.to_string(), 409, "is locked");
        workspace.update(json!({"required-approvals": 1}));
        assert_has(&writer.pages.upload(&path, &[], next.to_string()).body, "only its admins write state");
        workspace.act("force-unlock").ok();
        wait_until("no refused file to be left", || site.blobs().len() == stored);

        assert_eq!(pages.upload(&path, &[("force", "true")], foreign.to_string()).status, 303);
        assert_eq!((workspace.state(), workspace.state_versions("finalized").len()), (foreign, 2));
    });
}

#[test]
fn a_wrong_upload_stops_no_plan_and_none_is_applied_in_place_of_a_repository() {
    story_per_database(|setup| {
        let (site, repository) = (Site::start(setup, &["--allow-local-repos"]), Repository::local());
        let (set, pages) = (site.policy_set(json!({"name": "base", "global": true}), &[]), site.pages());
        let refusal =
            pages.upload(&format!("/app/acme/policy-sets/{set}/upload"), &[], policies("package a\n]").archive());
        assert_has(&refusal.body, "main.rego line 2");

        repository.push_old(&config(""));
        let workspace = site.workspace_with(json!({"name": "app", "vcs-repo": {"identifier": repository.url}}));
        assert_eq!(pages.upload(&workspace.page("/runs/upload"), &[], workload("hello").archive()).status, 303);
        workspace.last_run().reaches("planned_and_finished");
        assert_eq!(pages.upload(&workspace.page("/runs/upload"), &[], "PK a zip").status, 303);
        workspace.last_run().fails_with(".tar.gz");

        let unready = site.workspace("unready");
        unready.api.post(&unready.path("/vars"), json!({"key": "key", "sensitive": true, "value-missing": true})).ok();
        let refusal = pages.upload(&unready.page("/runs/upload"), &[], workload("hello").archive());
        assert_has(&refusal.body, "Fill them in under Variables first");
        assert_eq!(unready.api.each(&unready.path("/configuration-versions"), "status"), [""; 0]);
    });
}

#[test]
fn a_policy_set_and_a_module_take_an_ssh_key_from_their_forms() {
    story_per_database(|setup| {
        let site = Site::start(setup, &["--outbound-allow", "127.0.0.0/8"]);
        let (sshd, repository, pages) = (Sshd::start(), Repository::local(), site.pages());
        let sha = repository.push(&policies(NO_CREATING).with("main.tf", "output \"is\" { value = 1 }"), "First");
        repository.git(&["tag", "v1.0.0"]);
        repository.git(&["push", "--tags", &repository.url]);
        let remote = sshd.serving(&repository);
        let [url, key, hosts] = ["identifier", "ssh-private-key", "ssh-host-keys"].map(|name| text(&remote[name]));
        let form = |key| {
            [("name", "base"), ("provider", "null"), ("repository", &url), ("ssh_key", key), ("host_keys", &hosts)]
        };
        let as_posted = key.replace('\n', "\r\n");
        for (list, settings, read) in [("policy-sets", "", &sha[..7]), ("modules", "/settings", "<strong>1.0.0")] {
            let created = pages.submit(&format!("/app/acme/{list}/new"), &form(&as_posted));
            let path = created.header("location").replace("#saved", "") + settings;
            wait_until("the repository to be read", || pages.read(&path).contains(read));
            assert_eq!(pages.submit(&path, &form("")).status, 303, "an empty key keeps the stored one");
            assert_lacks(&pages.read(&path), sshd.key_line());
        }
    });
}
