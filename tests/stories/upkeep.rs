//! The key, the schema and retention.

use crate::support::process::outcome;
use crate::support::workspace::bare_state;
use crate::support::*;

fn refusal_to_serve(site: &Site) -> String {
    outcome(&mut site.serve_command(), "").unwrap_err()
}

#[test]
fn a_wrong_or_missing_key_or_a_newer_schema_stops_the_server() {
    story_per_database(|setup| {
        let mut site = Site::start(setup, &["--workers", "0"]);
        let workspace = site.workspace("kept");
        workspace.write_state(&bare_state(1, "kept")).ok();
        site.kill();
        let key = std::fs::read(site.key_file()).unwrap();
        std::fs::remove_file(site.key_file()).unwrap();
        assert_has(&refusal_to_serve(&site), "is missing. This database was encrypted with it");
        assert!(!site.key_file().exists());
        for (content, cause) in [("0".repeat(64), "is not the key"), ("short".to_owned(), "at least 32 characters")] {
            std::fs::write(site.key_file(), content).unwrap();
            assert_has(&refusal_to_serve(&site), cause);
            assert_has(&site.admin(&["rotate-key"]).unwrap_err(), cause);
        }
        std::fs::write(site.key_file(), key).unwrap();
        site.sql("INSERT INTO seaql_migrations VALUES ('m9999_future', 0)");
        assert_has(&refusal_to_serve(&site), "A newer Terrace wrote this database");
        site.sql("DELETE FROM seaql_migrations WHERE version = 'm9999_future'");
        site.serve();
        assert_eq!(workspace.outputs()["note"], "kept");
    });
}

#[test]
fn rotating_the_key_keeps_everything_readable_and_rewrites_no_blob() {
    story(|setup| {
        let (mut site, repository) = (Site::start(setup, &["--allow-local-repos"]), git::Repository::local());
        repository.push_old(&workload("hello"));
        let workspace = site.workspace_with(json!({"name": "rekeyed", "vcs-repo": {"identifier": repository.url}}));
        let applied = workspace.set("name", "first").apply().reaches("applied");
        let (log, waiting) = (applied.log("apply"), workspace.set("name", "second").run().reaches("planned"));
        assert_has(&site.admin(&["rotate-key"]).unwrap_err(), "in use by a running Terrace");
        site.kill();
        let blobs = |site: &Site| {
            let files = walkdir::WalkDir::new(site.path("data/blobs")).sort_by_file_name().into_iter().flatten();
            files.filter_map(|file| std::fs::read(file.path()).ok()).collect::<Vec<_>>()
        };
        let (old_key, before) = (std::fs::read(site.key_file()).unwrap(), blobs(&site));
        let said = site.admin(&["rotate-key"]).unwrap();
        assert_eq!(std::fs::read(said.rsplit(' ').next().unwrap().trim_end_matches('.')).unwrap(), old_key);
        assert!(blobs(&site) == before);

        // As if it had been killed after its commit, before it moved the new key into place.
        let new_key = std::fs::read(site.key_file()).unwrap();
        std::fs::rename(site.key_file(), site.key_file().with_added_extension("new")).unwrap();
        std::fs::write(site.key_file(), &old_key).unwrap();
        assert_has(&refusal_to_serve(&site), "rotation was cut short");
        site.admin(&["rotate-key"]).unwrap();
        assert!(std::fs::read(site.key_file()).unwrap() == new_key && new_key != old_key);

        site.serve();
        assert_eq!((applied.log("apply"), text(&workspace.outputs()["greeting"])), (log, "hello, first".to_owned()));
        waiting.confirm("+0 ~1 -0").reaches("applied");
        workspace.run().is_empty();
    });
}

#[test]
fn retention_removes_what_nothing_needs_and_states_only_when_asked() {
    story(|setup| {
        let mut site = Site::start(setup, &[]);
        let workspace = site.workspace("aging");
        let (_, first_upload) =
            workspace.upload_archive(workload("hello").archive(), json!({"auto-queue-runs": false}));
        let old = workspace.apply().reaches("applied");
        workspace.upload(&workload("hello")).set("name", "second").apply().reaches("applied");
        let waiting = workspace.upload(&workload("hello")).set("name", "third").run().reaches("planned");
        workspace.upload(&workload("hello"));
        wait_until("the logs to be compacted", || site.sql("SELECT phase FROM log_chunks").is_empty());
        let states = || {
            workspace
                .state_versions("finalized")
                .iter()
                .map(|version| text(&version["attributes"]["status"]))
                .collect::<Vec<_>>()
        };

        site.kill();
        site.flags =
            ["--keep-logs", "1ms", "--keep-plans", "1ms", "--keep-archives", "1ms"].map(str::to_owned).to_vec();
        site.serve();
        wait_until("the archive to go", || {
            site.api.attributes(&format!("configuration-versions/{first_upload}"))["status"] == "archived"
        });
        assert_lacks(&old.log("apply"), "Applying with");
        assert_has(&site.pages().read(&old.page), "past their retention");
        assert_has(&waiting.log("plan"), "Planning with");
        assert_eq!(site.sql("SELECT owner FROM blobs WHERE role = 'archive' AND NOT released").len(), 3);
        assert_eq!(states(), ["finalized", "finalized"]);

        site.kill();
        site.flags = ["--keep-states", "1ms"].map(str::to_owned).to_vec();
        site.serve();
        wait_until("the earlier state to go", || states() == ["finalized", "backing_data_permanently_deleted"]);
        assert_eq!(waiting.summary()["resources"][0]["action"], "update");
        waiting.confirm("+0 ~1 -0").reaches("applied");
        workspace.run().is_empty();
    });
}
