//! Commands that write the state themselves.

use crate::support::terminal::{APPROVAL, CLOUD, REMOTE};
use crate::support::*;

const THREE: &str = r#"
    resource "terraform_data" "a" {}
    resource "terraform_data" "b" {}
    resource "terraform_data" "c" {}"#;

fn migrates_and_edits_a_state(backend: &str) {
    story(|setup| {
        let site = Site::start(setup, &[]);
        let cli = Terminal::with_access(&site);
        cli.write(&config(THREE)).prints("apply -auto-approve", "3 added");
        let local = cli.json("state pull");
        cli.connect(backend, "name = \"app\"").start("init").answer("Enter a value", "yes").exits_with(0);
        let workspace = site.existing("app");
        assert_eq!(workspace.state()["resources"], local["resources"]);
        cli.prints("plan", "No changes.");

        assert_eq!(cli.run("state list"), "terraform_data.a\nterraform_data.b\nterraform_data.c\n");
        cli.prints("state show terraform_data.b", &text(&local["resources"][1]["instances"][0]["attributes"]["id"]));
        for (command, words, resources) in [
            ("taint terraform_data.a", "has been marked as tainted", &["a!", "b", "c"][..]),
            ("untaint terraform_data.a", "successfully untainted", &["a", "b", "c"]),
            ("state mv terraform_data.a terraform_data.d", "Successfully moved 1 object", &["b", "c", "d"]),
            ("state rm terraform_data.d", "Successfully removed 1 resource", &["b", "c"]),
            ("import terraform_data.a some-id", "Import successful!", &["a", "b", "c"]),
        ] {
            cli.prints(command, words);
            assert_eq!(workspace.resources(), resources, "{command}");
        }

        let mut state = cli.json("state pull");
        assert_eq!(state["resources"], workspace.state()["resources"]);
        state["resources"].as_array_mut().unwrap().pop();
        state["serial"] = (state["serial"].as_u64().unwrap() + 1).into();
        cli.put("edited", state.to_string()).run("state push edited");
        assert_eq!(workspace.resources(), ["a", "b"]);

        state["resources"].as_array_mut().unwrap().pop();
        (state["lineage"], state["serial"]) = ("another".into(), 100.into());
        cli.put("foreign", state.to_string()).fails("state push foreign", "unrelated state");
        assert_eq!(workspace.resources(), ["a", "b"]);
        cli.run("state push -force foreign");
        assert_eq!(workspace.resources(), ["a"]);
        assert_eq!(
            (workspace.state_versions("finalized").len(), &workspace.attributes()["locked"]),
            (8, &json!(false))
        );
        cli.prints("apply -auto-approve", "2 added");
        assert_eq!(workspace.resources(), ["a", "b", "c"]);
    });
}

#[test]
fn the_cloud_block_migrates_and_edits_a_state() {
    migrates_and_edits_a_state(CLOUD);
}

#[test]
fn the_remote_backend_migrates_and_edits_a_state() {
    migrates_and_edits_a_state(REMOTE);
}

#[test]
fn local_execution_keeps_only_the_state_and_the_lock() {
    story(|setup| {
        let site = Site::start(setup, &["--workers", "0"]);
        for (backend, name) in [(CLOUD, "cloud"), (REMOTE, "remote")] {
            let workspace = site.workspace_with(json!({"name": name, "execution-mode": "local"}));
            let files = config(
                "resource \"terraform_data\" \"here\" {\nprovisioner \"local-exec\" { command = \"echo > ran\" }\n}\noutput \"n\" { value = 1 }",
            );
            let (cli, _) = Terminal::in_workspace(&site, backend, name, &files);
            let mut forgotten = cli.start("apply");
            forgotten.says(APPROVAL);
            forgotten.kill();
            assert_eq!(workspace.attributes()["locked"], true);
            cli.fails("plan", "Error acquiring the state lock");
            cli.prints(&format!("force-unlock -force acme/{name}"), "successfully unlocked");

            cli.prints("apply -auto-approve", "1 added");
            assert!(cli.path("ran").exists());
            assert_eq!((workspace.resources(), workspace.outputs()), (vec!["here".to_owned()], json!({"n": 1})));
            assert_eq!(cli.run("output -raw n"), "1");
            assert_eq!((workspace.runs().len(), &workspace.attributes()["locked"]), (0, &json!(false)));
            workspace.try_run(json!({}), None).is_refused(422, "local");
        }
    });
}

#[test]
fn force_unlock_does_not_take_a_lock_from_a_run() {
    story(|setup| {
        let site = Site::start(setup, &[]);
        let (workspace, run) = slow::paused(&site);
        let (cli, _) = Terminal::in_workspace(&site, CLOUD, "slow", &workload("slow"));
        cli.fails("state rm terraform_data.pause", "Error acquiring the state lock");
        cli.start("force-unlock -force acme/slow").exits_with(1);
        assert_eq!((run.status().as_str(), &workspace.attributes()["locked"]), ("applying", &json!(true)));
    });
}
