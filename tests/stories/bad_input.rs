//! Bad input ends in a message that names the cause, and the next run starts.

use crate::support::api::send;
use crate::support::*;

#[test]
fn a_configuration_that_cannot_be_planned_names_the_cause() {
    story(|setup| {
        let site = Site::start(setup, &["--max-unpacked-size", "1MB", "--max-files", "20"]);
        let (workspace, hello) = (site.workspace("fussy"), workload("hello"));
        workspace.try_run(json!({}), None).is_refused(422, "no configuration");
        let many = (0..21).fold(hello.clone(), |files, n| files.with(&format!("{n}.txt"), ""));
        let whole = hello.archive();
        let cases = [
            (config("resource \"terraform_data\" {").archive(), "main.tf line 1"),
            (config("output \"a\" { value = var.undeclared }").archive(), "undeclared input variable"),
            (Files::default().with("README.md", "nothing").archive(), "has no .tf files"),
            (b"PK this is a zip".to_vec(), "corrupt, or is not a .tar.gz"),
            (Vec::new(), "corrupt, or is not a .tar.gz"),
            (whole[..whole.len() / 2].to_vec(), "corrupt"),
            (whole[..whole.len() - 4].to_vec(), "corrupt"),
            (hello.clone().with("big", vec![0; 1_000_001]).archive(), "over the limit of 1.0 MB (--max-unpacked-size)"),
            (many.archive(), "over the limit of 20 files (--max-files)"),
            (hello.clone().with("../escaped", "x").archive(), "../escaped in the configuration archive escapes"),
            (hello.clone().with(site.path("escaped").to_str().unwrap(), "x").archive(), "escapes its directory"),
            (hello.archive_with_links(&[("up", "../..")]), "The link up in the configuration escapes"),
            (
                hello.clone().with("b/escaped", "x").archive_with_links(&[("a", "."), ("b", "a/..")]),
                "Cannot unpack b/escaped",
            ),
        ];
        // All are queued at once, so each also shows that the one before it blocked nothing.
        for (archive, _) in &cases {
            workspace.upload_archive(archive.clone(), json!({})).0.ok();
        }
        for (run, (_, cause)) in workspace.runs().iter().zip(&cases) {
            assert_has(&run.fails_with(cause).log("plan"), "Error: ");
        }
        workspace.upload(&hello).update(json!({"working-directory": "envs/prod"}));
        workspace.run().fails_with("The working directory envs/prod is not in the configuration.");
        workspace.update(json!({"working-directory": "", "terraform-version": "9.9.9"}));
        workspace.run().fails_with("9.9.9 is not installed");
        workspace.update(json!({"terraform-version": "latest"}));
        workspace.run().would_change("+1 ~0 -0");
        assert!(!site.path("escaped").exists());
        assert_eq!(site.job_directories("data/work"), 0);
    });
}

#[test]
fn a_configuration_as_people_really_pack_it_plans_like_a_clean_one() {
    story(|setup| {
        let site = Site::start(setup, &[]);
        let workspace = site.workspace_with(json!({"name": "lived-in", "working-directory": " .\\envs\\prod\\ "}));
        let files = workload("hello")
            .with("windows.tf", "\u{feff}terraform {\r\n  backend \"s3\" {}\r\n}\r\n")
            .with("zzzz_override.tf", "terraform {\n backend \"local\" {}\n}")
            .with("._main.tf", [0, 5, 22, 7])
            .with("terraform.tfstate", workspace::bare_state(9, "from a laptop").to_string())
            .with("errored.tfstate", workspace::bare_state(10, "from a laptop").to_string())
            .with(".terraform/terraform.tfstate", r#"{"version": 3, "backend": {"type": "s3"}}"#)
            .with(".terraform/environment", "staging");
        let run = workspace.upload(&files.under("./envs/prod")).run().confirm("+1 ~0 -0").reaches("applied");
        assert_has(&run.log("plan"), "terraform.tfstate in this configuration is ignored");
        assert_eq!(workspace.outputs(), json!({"greeting": "hello, world", "workspace": "lived-in"}));
    });
}

#[test]
fn pasted_names_and_values_mean_what_was_meant_or_are_refused_by_name() {
    story_per_database(|setup| {
        let site = Site::start(setup, &["--workers", "0"]);
        let workspace = site.workspace(" padded\u{a0}\r\n");
        assert_eq!(workspace.name, "padded");
        let create = |attributes| site.api.post("organizations/acme/workspaces", attributes);
        create(json!({"name": "PADDED"})).is_refused(422, "already been taken");
        create(json!({"name": "two words"})).is_refused(422, "/data/attributes/name");
        create(json!({"name": "a", "engine": "pulumi"})).is_refused(422, "`engine` is not valid");
        create(json!({"name": "a", "auto-apply": "yes"})).is_refused(422, "`auto-apply` is not valid");
        create(json!({"name": "a", "terraform-version": "newest"})).is_refused(422, "not an engine version");
        create(json!({"name": "a", "working-directory": "../up"})).is_refused(422, "must stay inside");
        create(json!({"name": "a\u{0}"})).is_refused(400, "NUL");
        send(site.api.request("POST", "organizations/acme/workspaces").body("{")).is_refused(400, "not JSON");
        site.api.get("organizations/acme/workspaces/a%00").is_refused(400, "NUL");

        let add = |attributes| site.api.post(&workspace.path("/vars"), attributes);
        let stored = |key, value| add(json!({"key": key, "value": value})).ok()["data"]["attributes"].take();
        let (line, lines) = (stored(" region\t", "eu-west-1\r\n"), stored("pem", "one\r\ntwo\r\n"));
        assert_eq!([&line["key"], &line["value"], &lines["value"]], ["region", "eu-west-1", "one\ntwo\n"]);
        add(json!({"key": "region "})).is_refused(422, "region has already been taken");
        add(json!({"key": "two words"})).is_refused(422, "two words");
        add(json!({"key": "list", "value": "[1]\nother = 2", "hcl": true}))
            .is_refused(422, "list: The value is not one HCL expression");
        let refusal = add(json!({"key": "TOKEN=canary-1", "category": "env"}));
        refusal.is_refused(422, "Put the value in its own field");
        assert_lacks(&refusal.body, "canary-");
        assert_eq!(site.api.all(&workspace.path("/vars")).len(), 2);
    });
}

#[test]
fn what_users_typed_stays_text_on_every_page() {
    story(|setup| {
        let (site, markup) = (Site::start(setup, &[]), "<img src=x onerror=alert(1)>");
        let workspace = site.workspace_with(json!({"name": "marked", "description": markup}));
        workspace.variable(json!({"key": "name", "value": markup, "description": markup})).upload(&workload("hello"));
        let run = workspace.run_with(json!({"message": markup})).reaches("planned");
        site.api.post(&format!("runs/{}/actions/apply", run.id), json!({"comment": markup})).ok();
        run.reaches("applied");
        site.api.post(&workspace.path("/actions/lock"), json!({"reason": markup})).ok();
        let pages = site.pages();
        let search = "/app/acme/workspaces?q=%22%3E%3Cimg+src=x+onerror=alert(1)%3E".to_owned();
        for path in ["", "/runs", "/variables", "/settings"]
            .map(|rest| workspace.page(rest))
            .into_iter()
            .chain([run.page, search])
        {
            let answer = pages.get(&path);
            assert_has(&answer.body, "img src=x");
            assert_lacks(&answer.body, "<img src=x");
            assert_has(answer.header("content-security-policy"), "default-src 'none'");
        }
    });
}

#[test]
fn a_refusal_never_repeats_a_secret_and_never_drops_one_silently() {
    story_per_database(|setup| {
        let site = Site::start(setup, &["--workers", "0"]);
        let (workspace, pages) = (site.workspace("discreet"), site.pages());
        workspace.variable(json!({"key": "token", "value": "old", "sensitive": true}));
        let stored = workspace.page(&format!("/variables/{}", text(&site.api.all(&workspace.path("/vars"))[0]["id"])));
        let url = "https://me:canary-1@example.com/a.git?key=canary-2";
        let refusals = [
            (site.api.patch(&workspace.path(""), json!({"vcs-repo": url})), "`vcs-repo` is not valid"),
            (site.api.post(&workspace.path("/vars"), json!({"key": "a", "hcl": "canary-3"})), "expected a boolean"),
            (
                pages.submit(&workspace.page("/settings"), &[("name", "discreet"), ("repository", url)]),
                r#""https://example.com/a.git""#,
            ),
            (pages.submit(&workspace.page("/variables"), &[("key", "TOKEN=canary-4")]), r#"value="TOKEN""#),
            (pages.submit(&stored, &[("key", "two words"), ("value", "canary-5")]), "Paste it again"),
        ];
        for (answer, words) in refusals {
            answer.is_refused(422, words);
            assert_lacks(&answer.body, "canary-");
        }
        assert_has(
            &site.admin(&["create-worker-token", "--data-dir", "mistyped"]).unwrap_err(),
            "There is no Terrace in",
        );
    });
}
