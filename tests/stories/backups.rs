//! Backup and restore.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, Ordering};

use crate::support::api::Api;
use crate::support::run::FINAL;
use crate::support::workspace::bare_state;
use crate::support::*;

/// An empty site that has the other's key.
fn heir_of(site: &Site, setup: Setup) -> Site {
    let mut heir = Site::empty(setup, &[]);
    std::fs::create_dir(heir.path("data")).unwrap();
    std::fs::copy(site.key_file(), heir.key_file()).unwrap();
    heir.api = Api::new(&heir.url, &site.api.token);
    heir
}

fn backup_of(site: &Site) -> String {
    let path = site.path("backup.tar").display().to_string();
    assert_has(&site.admin(&["backup", &path]).unwrap(), "The key is not in it");
    path
}

/// Each state version, and the logs of each run that ended by itself, by id.
fn contents(workspace: &Workspace) -> BTreeMap<String, String> {
    let states = workspace
        .state_versions("finalized")
        .into_iter()
        .map(|version| (text(&version["id"]), workspace.download_state(&version).to_string()));
    let runs = workspace.runs().into_iter().filter(|run| run.status() == "applied");
    states.chain(runs.map(|run| (run.id.clone(), run.log("plan") + &run.log("apply")))).collect()
}

#[test]
fn a_backup_taken_under_load_restores_to_either_database() {
    story(|setup| {
        let site = Site::start(setup, &[]);
        let workspaces = ["one", "two"].map(|name| site.workspace(name));
        let round = |workspace: &Workspace, n: u32| {
            workspace
                .run_with(json!({"auto-apply": true, "variables": [{"key": "name", "value": format!("\"{n}\"")}]}))
                .reaches("applied")
        };
        for workspace in &workspaces {
            workspace.upload(
                &workload("hello")
                    .with("secret.tf", "variable \"secret\" {}\noutput \"secret\" { value = sha1(var.secret) }"),
            );
            workspace
                .variable(json!({"key": "secret", "value": "canary-secret", "sensitive": true}))
                .env("REGION", "żółć");
            round(workspace, 0);
        }
        let (before, is_done) = (workspaces.each_ref().map(contents), AtomicBool::new(false));
        let backup = std::thread::scope(|scope| {
            for workspace in &workspaces {
                scope.spawn(|| {
                    (1..).take_while(|_| !is_done.load(Ordering::SeqCst)).for_each(|n| drop(round(workspace, n)))
                });
            }
            workspaces[1].run_number(3);
            let backup = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| backup_of(&site)));
            is_done.store(true, Ordering::SeqCst);
            backup.unwrap()
        });
        assert_eq!(site.traces_of("canary-"), [""; 0]);
        assert_eq!(
            site.traces_of(std::fs::read_to_string(site.key_file()).unwrap().trim()),
            [site.key_file().display().to_string()]
        );

        for postgres in [false, true] {
            let mut heir = heir_of(&site, Setup { postgres, ..setup });
            heir.admin(&["restore", &backup]).unwrap();
            heir.serve();
            heir.pages();
            for (original, before) in workspaces.iter().zip(&before) {
                let restored = Workspace { api: heir.api.clone(), ..original.clone() };
                let (found, after) = (contents(&restored), contents(original));
                assert!(
                    before.iter().all(|(id, content)| found.get(id) == Some(content)),
                    "something from before the backup is lost"
                );
                assert!(
                    found.iter().all(|(id, content)| after.get(id) == Some(content)),
                    "something differs from the original"
                );
                assert_eq!(heir.api.all(&restored.path("/vars")), site.api.all(&original.path("/vars")));
                assert!(restored.runs().iter().all(|run| FINAL.contains(&run.status().as_str())));
                if restored.is_held() {
                    restored.act("force-unlock").ok();
                }
                round(&restored, 1000);
                assert_eq!(restored.outputs()["secret"], original.outputs()["secret"]);
            }
        }
    });
}

#[test]
fn a_restore_ends_every_unfinished_run_and_holds_its_workspace() {
    story(|setup| {
        let site = Site::start(setup, &[]);
        let (applying, _) = slow::paused(&site);
        let (waiting, idle) = (site.workspace("waiting"), site.workspace("idle"));
        waiting.upload(&workload("hello")).run_with(json!({"save-plan": true})).reaches("planned_and_saved");
        let planned = waiting.run().reaches("planned");
        waiting.run();
        let backup = backup_of(&site);
        planned.confirm("+1 ~0 -0").reaches("applied");

        let mut heir = heir_of(&site, setup);
        assert_has(&heir.admin(&["restore", &backup]).unwrap(), "Unfinished runs were ended: 4");
        heir.serve();
        let [applying, waiting, idle] =
            [applying, waiting, idle].map(|workspace| Workspace { api: heir.api.clone(), ..workspace });
        assert_eq!([&applying, &waiting, &idle].map(Workspace::is_held), [true, true, false]);
        for run in [applying.runs(), waiting.runs()].concat() {
            run.fails_with("restored from a backup").act("apply").is_refused(409, "cannot be confirmed");
        }
        assert_eq!(heir.api.all(&format!("runs/{}/missing-resources", applying.runs()[0].id)).len(), 6);
        assert_has(&waiting.run().waits_for(), "release the workspace");
        // The older, saved plan was not the one whose turn it was.
        assert_has(&waiting.last_run().waits_for(), "#2");
    });
}

#[test]
fn a_restore_that_cannot_succeed_says_why_and_changes_nothing() {
    story_per_database(|setup| {
        let mut site = Site::start(setup, &["--workers", "0"]);
        let workspace = site.workspace("kept");
        workspace.write_state(&bare_state(1, "kept")).ok();
        let (backup, heir) = (backup_of(&site), heir_of(&site, setup));
        assert_has(&site.admin(&["backup", &backup]).unwrap_err(), "already exists");
        assert_has(&heir.admin(&["backup", "other.tar"]).unwrap_err(), "There is no Terrace in");

        let whole = std::fs::read(&backup).unwrap();
        let replaced = |old: &str, new: &str| {
            let at = whole.windows(old.len()).position(|window| window == old.as_bytes()).unwrap();
            [&whole[..at], new.as_bytes(), &whole[at + new.len()..]].concat()
        };
        let cases = [
            (Vec::new(), "is not a Terrace backup"),
            (b"hello".to_vec(), "is not a Terrace backup"),
            (whole[..whole.len() / 2 + 7].to_vec(), "truncated or damaged"),
            (whole[..whole.len() - 2048].to_vec(), "truncated or damaged"),
            (replaced("ops@example", "OPS@example"), "truncated or damaged"),
            (replaced("\"format\":1", "\"format\":2"), "A newer Terrace"),
        ];
        for (bytes, cause) in cases {
            std::fs::write(heir.path("bad.tar"), bytes).unwrap();
            assert_has(&heir.admin(&["restore", "bad.tar"]).unwrap_err(), cause);
        }
        let key = std::fs::read_to_string(heir.key_file()).unwrap();
        std::fs::write(heir.key_file(), "0".repeat(64)).unwrap();
        assert_has(
            &heir.admin(&["restore", &backup]).unwrap_err(),
            "is not the key that this backup was encrypted with",
        );
        std::fs::remove_file(heir.key_file()).unwrap();
        assert_has(&heir.admin(&["restore", &backup]).unwrap_err(), "is missing");
        assert_eq!(heir.path("data").read_dir().unwrap().count(), 0);

        // The key as a Windows editor saves it is the same key.
        std::fs::write(heir.key_file(), format!("\u{feff}{}\r\n", key.trim())).unwrap();
        heir.admin(&["restore", &backup]).unwrap();

        workspace.write_state(&bare_state(2, "newer")).ok();
        assert_has(&site.admin(&["restore", &backup]).unwrap_err(), "in use by a running Terrace");
        site.kill();
        assert_has(&site.admin(&["restore", &backup]).unwrap_err(), "The database is already in use");
        site.serve();
        assert_eq!(workspace.outputs()["note"], "newer");
    });
}

#[test]
fn a_backup_refuses_a_damaged_blob_and_leaves_no_file() {
    story_per_database(|setup| {
        let site = Site::start(setup, &["--workers", "0"]);
        site.workspace("rotten").write_state(&bare_state(1, "x")).ok();
        let blob = site.blobs().pop().unwrap();
        let mut bytes = std::fs::read(&blob).unwrap();
        bytes[10] ^= 1;
        std::fs::write(blob, bytes).unwrap();
        assert_has(&site.admin(&["backup", "backup.tar"]).unwrap_err(), "Cannot back up the state of sv-");
        assert!(!site.path("backup.tar").exists());
    });
}

#[test]
fn after_a_restore_a_commit_that_may_have_been_applied_waits_for_a_person() {
    story(|setup| {
        let flags = ["--allow-local-repos", "--git-poll", "300ms"];
        let (site, repository) = (Site::start(setup, &flags), git::Repository::local());
        let workspace = site.workspace_with(
            json!({"name": "automatic", "auto-apply": true, "vcs-repo": {"identifier": repository.url}}),
        );
        repository.push(&workload("hello"), "Before the backup");
        workspace.run_number(1).reaches("applied");
        let backup = backup_of(&site);
        repository.push(&workload("checks"), "After the backup");
        workspace.run_number(2).reaches("applied");

        let mut heir = heir_of(&site, setup);
        heir.admin(&["restore", &backup]).unwrap();
        heir.flags = flags.map(str::to_owned).to_vec();
        heir.serve();
        let restored = Workspace { api: heir.api.clone(), ..workspace };
        let again = restored.run_number(2).reaches("planned");
        assert_has(&heir.pages().read(&again.page), "Auto-apply is paused");
        again.confirm("+1 ~0 -1").reaches("applied");
        repository.push(&workload("hello"), "After the restore");
        restored.run_number(3).reaches("applied");
    });
}

#[test]
fn a_worker_from_before_a_restore_delivers_its_state_but_does_not_release_the_workspace() {
    story(|setup| {
        let mut site = Site::start(setup, &["--workers", "0"]);
        let mut worker = site.worker("survivor", &[]);
        let (workspace, run) = slow::paused(&site);
        let (backup, mut heir) = (backup_of(&site), heir_of(&site, setup));
        site.kill();
        heir.admin(&["restore", &backup]).unwrap();
        heir.url.clone_from(&site.url);
        heir.serve();
        slow::resume(&mut worker);
        run.is_noted("the backup may lack what it saved");
        assert_eq!(workspace.resources(), slow::FINISHED);
        assert!(workspace.is_held());
    });
}
