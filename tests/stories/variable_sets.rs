//! Variable sets, and variables that come as a file.

use crate::support::api::{Answer, send};
use crate::support::*;

fn set_with(site: &Site, attributes: Value, value: &str) -> String {
    let set = format!("varsets/{}", site.api.create("organizations/acme/varsets", attributes));
    site.api
        .post(&format!("{set}/relationships/vars"), json!({"key": "name", "value": value, "category": "terraform"}))
        .ok();
    set
}

#[test]
fn a_run_gets_the_value_that_the_page_says_wins() {
    story(|setup| {
        let site = Site::start(setup, &[]);
        let (workspace, other, pages) = (site.workspace("app"), site.workspace("other"), site.pages());
        workspace.upload(&workload("hello"));
        let wins = |value: &str, reason: &str| {
            assert_eq!(site.api.each(&workspace.path("/all-vars"), "value"), [value]);
            assert_has(&pages.read(&workspace.page("/variables")).replace("&#39;", "'"), reason);
            workspace.apply().reaches("applied");
            assert_eq!(workspace.outputs()["greeting"], format!("hello, {value}"));
        };
        let global = set_with(&site, json!({"name": "Everywhere", "global": true}), "global");
        wins("global", "Everywhere");

        let project = site.api.get(&workspace.path("")).ok()["data"]["relationships"]["project"]["data"].take();
        site.api
            .send(
                "POST",
                &format!("{}/relationships/projects", set_with(&site, json!({"name": "P"}), "project")),
                json!([project]),
            )
            .ok();
        wins("project", "that set applies more narrowly");
        let (own, member) =
            (set_with(&site, json!({"name": "W"}), "attached"), json!([{"type": "workspaces", "id": workspace.id}]));
        site.api.send("POST", &format!("{own}/relationships/workspaces"), member).ok();
        wins("attached", "that set applies more narrowly");
        assert_eq!(site.api.each(&other.path("/all-vars"), "value"), ["project"]);
        workspace.set("name", "own");
        wins("own", "the workspace's own variable comes before");

        site.api.patch(&global, json!({"priority": true})).ok();
        wins("global", "that set has priority");
        workspace.run_with(json!({"variables": [{"key": "name", "value": "\"run\""}]})).is_empty();
        site.api.delete(&global).ok();
        workspace.run().would_change("+0 ~1 -0");
        let events: Vec<_> = site.audit().into_iter().filter(|event| event.contains("variable_set")).collect();
        assert_eq!(events.len(), 7, "{events:?}");
    });
}

#[test]
fn a_set_s_secret_reaches_the_run_and_nothing_else() {
    story(|setup| {
        let site = Site::start(setup, &[]);
        let set = site.api.create("organizations/acme/varsets", json!({"name": "Cloud", "global": true}));
        let secret = json!({"key": "TOKEN", "value": "canary-token", "category": "env", "sensitive": true});
        site.api.post(&format!("varsets/{set}/relationships/vars"), secret).ok();
        let workspace = site.workspace("app");
        let run = workspace.upload(&files::provisioning("echo \"got $TOKEN of ${#TOKEN}\"")).apply().reaches("applied");
        assert_has(&run.log("apply"), " of 12");
        let pages = [workspace.page("/variables"), format!("/app/acme/variable-sets/{set}")]
            .map(|path| site.pages().read(&path));
        let answers = [workspace.path("/all-vars"), format!("varsets/{set}?include=vars")]
            .map(|path| site.api.get(&path).ok().to_string());
        assert_lacks(&[run.log("apply"), pages.concat(), answers.concat()].concat(), "canary-");
        assert_eq!(site.traces_of("canary-token"), [""; 0]);
    });
}

fn import(workspace: &Workspace, query: &str, file: impl Into<Vec<u8>>) -> Answer {
    send(workspace.api.request("POST", &workspace.path(&format!("/vars/actions/import?{query}"))).body(file.into()))
}

const TFVARS: &str = r#"# As someone wrote it.
text  = "say \"hi\" to $${name} and Zoë" // a comment
count_of = 3
zones = ["a", /* inline */ "b",
]
motd = <<-END
    Welcome
      home
    END
limits = { cpu = 1.5, "disk size" = null }
"#;

#[test]
fn an_imported_file_gives_a_run_what_the_engine_reads_from_it() {
    story(|setup| {
        let site = Site::start(setup, &[]);
        let names = ["text", "count_of", "zones", "motd", "limits"];
        let files = config(
            &names.map(|name| format!("variable {name:?} {{}}\noutput {name:?} {{ value = var.{name} }}\n")).concat(),
        );
        let local = Terminal::new(&site);
        local.write(&files).put("terraform.tfvars", TFVARS).run("apply -auto-approve");
        let expected: Value =
            names.into_iter().map(|name| (name, local.json(&format!("output -json {name}")))).collect();

        let windows = format!("\u{feff}{}", TFVARS.replace('\n', "\r\n"));
        let wide: Vec<_> = windows.encode_utf16().flat_map(u16::to_le_bytes).collect();
        let saved = [
            ("tfvars", TFVARS.into()),
            ("tfvars", windows.into_bytes()),
            ("tfvars", wide),
            ("json", format!("{expected:#}").into()),
        ];
        for (n, (format, file)) in saved.into_iter().enumerate() {
            let workspace = site.workspace(&format!("app{n}"));
            import(&workspace, &format!("format={format}"), file).ok();
            workspace.upload(&files).apply().reaches("applied");
            assert_eq!(workspace.outputs(), expected, "file {n}");
        }
    });
}

#[test]
fn an_import_is_previewed_and_all_or_nothing() {
    story_per_database(|setup| {
        let site = Site::start(setup, &[]);
        let workspace = site.workspace("app");
        workspace.env("REGION", "us").env("SAME", "1");
        let stored = || {
            site.api
                .all(&workspace.path("/vars"))
                .iter()
                .map(|one| (text(&one["attributes"]["key"]), one["attributes"]["value"].clone()))
                .collect::<Value>()
        };
        let (file, before) = ("export REGION='eu' # moved\r\nSAME=1\r\nAPI_TOKEN=\"canary-token\"", stored());
        let preview = import(&workspace, "format=env&preview=true", file).ok();
        let effects: Vec<_> =
            preview["data"].as_array().unwrap().iter().map(|one| text(&one["attributes"]["effect"])).collect();
        assert_eq!(effects, ["update", "keep", "create"]);
        assert_lacks(&preview.to_string(), "canary-");

        for last in ["two words", "A=\"never closed", "REGION=again"] {
            import(&workspace, "format=env", format!("{file}\n{last}")).is_refused(422, "ine 4");
        }
        import(&workspace, "format=yaml", file).is_refused(400, "format");
        assert_eq!(stored(), before);
        import(&workspace, "format=env", file).ok();
        assert_eq!(stored(), json!({"API_TOKEN": null, "REGION": "eu", "SAME": "1"}));
    });
}
