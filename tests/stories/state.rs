//! The state API.

use crate::support::workspace::{bare_state, inline_state, md5};
use crate::support::*;

#[test]
fn a_state_is_announced_uploaded_and_only_then_current() {
    story_per_database(|setup| {
        let site = Site::start(setup, &["--workers", "0"]);
        let (workspace, file) = (site.workspace("stored"), bare_state(1, "first").to_string());
        let announced = site
            .api
            .post(&workspace.path("/state-versions"), json!({"serial": 1, "lineage": "first", "md5": md5(&file)}));
        assert_eq!(announced.header("x-terraform-snapshot-interval"), "20");
        let url = announced.ok()["data"]["attributes"]["hosted-state-upload-url"].take();
        site.api.put_signed(&url, bare_state(1, "other").to_string()).is_refused(422, "checksum");
        site.api.put_signed(&format!("{}0", text(&url)).into(), file.clone()).is_refused(404, "Not found");
        assert!(workspace.state().is_null());

        // An upload whose answer was lost is sent again.
        site.api.put_signed(&url, file.clone()).ok();
        site.api.put_signed(&url, file).ok();
        workspace.write_state(&bare_state(1, "first")).ok();
        assert_eq!((workspace.outputs(), workspace.state_versions("finalized").len()), (json!({"note": "first"}), 1));
        workspace.state();
        assert!(site.audit().ends_with(&["admin state.create", "admin state.download"].map(str::to_owned)));
    });
}

#[test]
fn a_wrong_state_is_refused_and_history_is_never_rewritten() {
    story_per_database(|setup| {
        let site = Site::start(setup, &["--workers", "0"]);
        let workspace = site.workspace("guarded");
        workspace.write_state(&bare_state(5, "kept")).ok();
        workspace.write_state(&bare_state(5, "same serial")).is_refused(409, "already at 5");
        workspace.write_state(&bare_state(4, "older")).is_refused(409, "already at 5");
        let mut foreign = bare_state(1, "forced");
        foreign["lineage"] = "second".into();
        workspace.write_state(&foreign).is_refused(409, "lineage");
        let refusal =
            workspace.write_state(&json!({"version": 4, "serial": 6, "lineage": "first", "resources": "canary-1"}));
        refusal.is_refused(422, "not a state file");
        assert_lacks(&refusal.body, "canary-");
        assert_eq!(workspace.outputs()["note"], "kept");

        let mut forced = inline_state(&foreign);
        forced["force"] = true.into();
        site.api.post(&workspace.path("/state-versions"), forced).ok();
        let notes: Vec<_> = workspace
            .state_versions("finalized")
            .iter()
            .map(|version| workspace.download_state(version)["outputs"]["note"]["value"].take())
            .collect();
        assert_eq!(notes, ["forced", "kept"]);
    });
}

#[test]
fn a_state_as_windows_saves_it_is_stored_as_an_engine_can_read_it() {
    story(|setup| {
        let site = Site::start(setup, &[]);
        let text = format!("\u{feff}{:#}\n", bare_state(1, "Zürich")).replace('\n', "\r\n");
        let in_utf16: Vec<_> = text.encode_utf16().flat_map(u16::to_le_bytes).collect();
        for (name, file) in [("utf-8", text.into_bytes()), ("utf-16", in_utf16)] {
            let workspace = site.workspace(name);
            let announce =
                |file: &[u8]| site.api.post(&workspace.path("/state-versions"), json!({"serial": 1, "md5": md5(file)}));
            announce(b"").is_refused(422, "The state file is empty");
            site.api.put_signed(&announce(&file).ok()["data"]["attributes"]["hosted-state-upload-url"], file).ok();
            assert_eq!(workspace.state(), bare_state(1, "Zürich"));
            workspace.upload(&config(r#"output "note" { value = "Zürich" }"#)).run().is_empty();
        }
    });
}
