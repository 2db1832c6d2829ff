//! How policies get in: typed, uploaded, or from a repository.

use crate::support::api::send;
use crate::support::automation::{NO_CREATING, manifest, policy_files};
use crate::support::git::Repository;
use crate::support::*;

const BROKEN: &str = "package terraform\n\ndeny contains x if {\n  x := ]\n}";

fn files(rego: &str) -> Files {
    policy_files("mandatory", rego)
}

#[test]
fn a_policy_is_kept_only_if_it_parses_and_sentinel_is_refused() {
    story_per_database(|setup| {
        let site = Site::start(setup, &["--workers", "0", "--max-policy-size", "10KB"]);
        site.try_policy("broken", "advisory", BROKEN).is_refused(422, "broken.rego line 4");
        site.try_policy("soft", "soft-mandatory", "").is_refused(422, "Sentinel is proprietary");
        for kind in ["policies", "policy-sets"] {
            site.api
                .post(&format!("organizations/acme/{kind}"), json!({"name": "a", "kind": "sentinel"}))
                .is_refused(422, "Sentinel is proprietary");
        }

        let id = site.policy("kept", "advisory", "");
        let path = format!("policies/{id}");
        let upload = |bytes: Vec<u8>| send(site.api.request("PUT", &format!("{path}/upload")).body(bytes));
        assert_eq!(site.api.get(&format!("{path}/download")).status, 404);
        let as_saved_on_windows = format!("\u{feff}{}", NO_CREATING.replace('\n', "\r\n"));
        for bytes in [
            NO_CREATING.replace('\n', "\r").into(),
            as_saved_on_windows.clone().into(),
            as_saved_on_windows.encode_utf16().flat_map(u16::to_le_bytes).collect(),
        ] {
            upload(bytes).ok();
            assert_eq!(site.api.get(&format!("{path}/download")).body, NO_CREATING);
        }
        upload(BROKEN.into()).is_refused(422, "line 4");
        upload(vec![b'#'; 10_001]).is_refused(413, "--max-policy-size");
        assert_eq!(site.api.get(&format!("{path}/download")).body, NO_CREATING);

        site.try_policy("kept", "advisory", "").is_refused(422, "already been taken");
        let set = site.policy_set(json!({"name": "base"}), &[&id, &site.policy("other", "advisory", "")]);
        assert_eq!(site.api.each("organizations/acme/policies?search[name]=kep", "name"), ["kept"]);
        assert_eq!(site.api.attributes(&path)["policy-set-count"], 1);
        site.api.delete(&path).ok();
        assert_eq!(site.api.attributes(&format!("policy-sets/{set}"))["policy-count"], 1);
        assert!(site.audit().ends_with(&["admin policy_set.create".to_owned(), "admin policy.delete".to_owned()]));
    });
}

#[test]
fn an_upload_replaces_a_set_s_files_only_if_they_are_good() {
    story_per_database(|setup| {
        let site = Site::start(setup, &[]);
        let (set, workspace) = (site.policy_set(json!({"name": "base", "global": true}), &[]), site.workspace("app"));
        site.upload_policies(&set, files(BROKEN).archive()).is_refused(422, "line 4");
        assert_has(
            &workspace.upload(&workload("hello")).apply().fails_with("base").verdicts(),
            "no upload that was good",
        );
        let with_data = files("package terraform\ndeny contains data.words.refusal")
            .with("words/data.json", r#"{"refusal": "Not today."}"#);
        let packed_on_a_mac =
            with_data.with("._policies.hcl", b"\0\x05\x16").with("rules/main_test.rego", BROKEN).under("policies");
        site.upload_policies(&set, packed_on_a_mac.archive()).ok();

        for (archive, words) in [
            (files(BROKEN).archive(), "rules/main.rego line 4"),
            (
                files(NO_CREATING).with("policies.hcl", manifest("mandatory").replace("_level", "-level")).archive(),
                "policies.hcl line 1",
            ),
            (Files::default().with("sentinel.hcl", "").archive(), "Sentinel is proprietary"),
            (Files::default().with("main.rego", NO_CREATING).archive(), "no policies.hcl"),
            (files(NO_CREATING).archive_with_links(&[("secret.rego", "policies.hcl")]), "is a link"),
            (files(NO_CREATING).with("zeros", vec![0; 65_000_000]).archive(), ".tar.gz"),
            (b"not an archive".into(), ".tar.gz"),
        ] {
            site.upload_policies(&set, archive).is_refused(422, words);
        }
        assert_has(&workspace.upload(&workload("hello")).run().fails_with("base").verdicts(), "Not today.");
    });
}

#[test]
fn a_set_follows_its_repository_and_keeps_the_last_good_policies() {
    story_per_database(|setup| {
        let site = Site::start(setup, &["--allow-local-repos", "--git-poll", "1s"]);
        let (repository, workspace) = (Repository::local(), site.workspace("app"));
        let push = |rego: &str| repository.push(&files(rego).under("guard"), "Policies");
        let attributes = json!({"name": "base", "global": true, "policies-path": "/guard", "vcs-repo": {"identifier": repository.url}});
        let first = push(BROKEN);
        let set = site.policy_set(attributes, &[]);
        let reads = |sha: &str| {
            eventually("the commit", || {
                Some(site.api.attributes(&format!("policy-sets/{set}"))["vcs-repo"].take())
                    .filter(|repo| repo["last-commit"] == sha)
            })
        };

        assert_has(&text(&reads(&first)["last-error"]), "line 4");
        assert_has(&workspace.upload(&workload("hello")).run().fails_with("base").verdicts(), "have not been read");

        assert_eq!(reads(&push(NO_CREATING))["last-error"], Value::Null);
        reads(&push(BROKEN));
        let verdicts = workspace.run().fails_with("base").verdicts();
        assert_has(&verdicts, "may not be created");
        assert_has(&verdicts, "the last policies that could be read");

        reads(&push("package terraform\ndeny := []"));
        assert_eq!(workspace.run().reaches("planned").stages(), ["post_plan passed"]);
        site.api.post(&format!("policy-sets/{set}/versions"), json!({})).is_refused(409, "follows a repository");
    });
}
