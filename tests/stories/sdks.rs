//! HashiCorp's own client libraries.

use std::process::Command;

use crate::support::process::{command, succeed};
use crate::support::*;

#[test]
fn go_tfe_s_own_tests_pass() {
    story_per_database(|setup| {
        let mut site =
            Site::empty(Setup { engine: "tofu", ..setup }, &["--workers", "4", "--outbound-allow", "127.0.0.1"]);
        // The fixtures ask for `null` by its short name, which each engine looks for under its own registry.
        let mirror = site.path("providers");
        std::fs::create_dir(&mirror).unwrap();
        for registry in ["registry.terraform.io", "registry.opentofu.org"] {
            succeed(
                command("cp")
                    .arg("-RL")
                    .arg(format!("{}/registry.terraform.io", providers()))
                    .arg(mirror.join(registry)),
            );
        }
        site.environment.push(("TERRACE_PROVIDER_DIR", mirror.display().to_string()));
        let (site, scratch) = (site.open(), tempfile::tempdir().unwrap());

        // Go needs the machine's own settings to fetch the module.
        let mut go = Command::new("go");
        go.args(["run", "."]).arg(scratch.path()).current_dir(files::tests_directory().join("conformance"));
        let table = succeed(go.env("TFE_ADDRESS", &site.url).env("TFE_TOKEN", &site.api.token));
        assert!(manual("api.md").contains(&table), "docs/api.md should have this table:\n{table}");
    });
}

#[test]
fn pytfe_takes_a_workspace_from_creation_to_outputs() {
    story(|setup| {
        let site = Site::start(setup, &[]);
        site.api.patch("organizations/acme", json!({"default-engine": setup.engine})).ok();
        let mut script = command(python_tool("python"));
        script
            .args(["-B", "sdk/workspace_to_outputs.py", "acme", "workloads/hello"])
            .current_dir(files::tests_directory());
        let printed = succeed(script.env("TFE_ADDRESS", &site.url).env("TFE_TOKEN", &site.api.token));
        let (expected, workspace) =
            (json!({"greeting": "hello, Python", "workspace": "from-python"}), site.existing("from-python"));
        assert_eq!(serde_json::from_str::<Value>(&printed).unwrap(), expected);
        assert_eq!((workspace.outputs(), &workspace.attributes()["engine"]), (expected, &json!(setup.engine)));
    });
}
