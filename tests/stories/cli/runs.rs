//! Remote plans and applies, from the real CLIs.

use crate::support::terminal::{APPROVAL, CLOUD, REMOTE, flat};
use crate::support::*;

const SECOND: &str = r#"resource "terraform_data" "second" {}"#;

fn plans_applies_and_destroys(backend: &str) {
    story(|setup| {
        let site = Site::start(setup, &[]);
        let (cli, workspace) = Terminal::in_workspace(&site, backend, "app", &workload("hello"));
        assert_eq!(workspace.attributes()["engine"], setup.engine);

        let plan = cli.prints("plan", "Plan: 1 to add, 0 to change, 0 to destroy.");
        assert_has(&plan, r#"+ input  = "hello, world""#);
        assert_lacks(&plan, "@message");
        let run = workspace.last_run().reaches("planned_and_finished");
        assert_has(&plan, &format!("{}/app/runs/{}", site.url, run.id));
        cli.start("plan -detailed-exitcode").exits_with(2);

        assert_has(&cli.start("apply").answer(APPROVAL, "no").exits_with(1), "Apply discarded");
        workspace.last_run().reaches("discarded");
        assert_eq!(workspace.state(), Value::Null);

        // The command's prompt counts, whatever the workspace says. The remote backend leaves it to the workspace.
        workspace.update(json!({"auto-apply": backend == CLOUD}));
        let applied = cli.start("apply").answer(APPROVAL, "yes").exits_with(0);
        workspace.update(json!({"auto-apply": false}));
        assert_has(&applied, "Apply complete! Resources: 1 added, 0 changed, 0 destroyed.");
        assert_has(&applied, r#"greeting = "hello, world""#);
        assert_eq!(workspace.outputs(), json!({"greeting": "hello, world", "workspace": "app"}));
        assert_eq!(cli.run("output -raw greeting"), "hello, world");
        cli.prints("show", r#"resource "terraform_data" "greeting" {"#);
        cli.prints("providers", "Providers required by state: provider[terraform.io/builtin/terraform]");
        cli.prints("apply", "No changes.");

        cli.put("second.tf", SECOND).put("name.auto.tfvars", "name = \"file\"");
        cli.prints("apply -auto-approve -target=terraform_data.second", "1 added, 0 changed, 0 destroyed");
        assert_eq!(workspace.outputs()["greeting"], "hello, world");
        let id = |state: Value| text(&state["resources"][1]["instances"][0]["attributes"]["id"]);
        let before = id(workspace.state());
        cli.prints("apply -auto-approve -replace=terraform_data.second", "1 added, 1 changed, 1 destroyed");
        assert_ne!(id(workspace.state()), before);
        assert_eq!(workspace.outputs()["greeting"], "hello, file");

        cli.put("second.tf", "output \"fresh\" { value = 1 }");
        cli.prints("apply -auto-approve -refresh-only", "0 added, 0 changed, 0 destroyed");
        assert_eq!((workspace.resources().len(), &workspace.outputs()["fresh"]), (2, &json!(1)));

        workspace.update(json!({"allow-destroy-plan": false}));
        cli.fails("destroy", "destroy");
        workspace.update(json!({"allow-destroy-plan": true}));
        assert_has(&cli.start("destroy").answer("Only 'yes'", "yes").exits_with(0), "2 destroyed");
        assert_eq!(workspace.resources(), [""; 0]);
    });
}

#[test]
fn the_cloud_block_plans_applies_and_destroys() {
    plans_applies_and_destroys(CLOUD);
}

#[test]
fn the_remote_backend_plans_applies_and_destroys() {
    plans_applies_and_destroys(REMOTE);
}

#[test]
fn a_prompt_is_answered_in_the_browser() {
    story(|setup| {
        let site = Site::start(setup, &[]);
        for (backend, name) in [(CLOUD, "cloud"), (REMOTE, "remote")] {
            let (cli, workspace) = Terminal::in_workspace(&site, backend, name, &workload("hello"));
            for (decision, code, words, resources) in [
                ("discard", 1, "discarded using the UI or API", 0),
                ("confirm", 0, "Apply complete! Resources: 1 added", 1),
            ] {
                let mut apply = cli.start("apply");
                apply.says(APPROVAL);
                let run = workspace.last_run();
                let printed = format!("/app/acme/{name}/runs/{}", run.id);
                assert_has(&apply.output(), &printed);
                assert_eq!(site.pages().get(&printed).header("location"), run.page);
                assert_eq!(site.pages().submit(&run.page, &[("decision", decision)]).status, 303);
                assert_has(&apply.exits_with(code), words);
                assert_eq!(workspace.resources().len(), resources);
            }
        }
    });
}

#[test]
fn variables_from_the_command_line_win_and_are_kept_secret() {
    story(|setup| {
        let site = Site::start(setup, &[]);
        let more = r#"
            variable "zones" { type = list(string) }
            variable "region" {}
            variable "token" { sensitive = true }
            output "all" { value = [var.zones, var.region, nonsensitive(length(var.token))] }"#;
        let (mut cli, workspace) =
            Terminal::in_workspace(&site, CLOUD, "app", &workload("hello").with("more.tf", more));
        workspace.set("name", "workspace");
        cli.environment.push(("TF_VAR_token".to_owned(), "canary-token".to_owned()));
        cli.put("zones.tfvars", "zones = [\n\"a\",\n\"b\",\n]");
        let output =
            cli.prints("apply -auto-approve -var name=${x}\"%{y} -var-file=zones.tfvars -var region=eu", "1 added");
        assert_eq!(workspace.outputs()["greeting"], "hello, ${x}\"%{y}");
        assert_eq!(workspace.outputs()["all"], json!([["a", "b"], "eu", 12]));
        assert_lacks(&output, "canary-");
        assert_lacks(&workspace.last_run().attributes().to_string(), "canary-");
        wait_until("the job's files to go", || site.job_directories("data/work") == 0);
        assert_eq!(site.traces_of("canary-token"), [""; 0]);
        cli.fails("plan -var region=eu", "No value for required variable");
        cli.put("more.tf", "variable \"token\" {\nsensitive = true\ntype = list(number)\n}");
        cli.environment[0].1 = "[\"canary-token\"]".to_owned();
        assert_lacks(&cli.fails("plan", "a number is required"), "canary-");
    });
}

#[test]
fn a_saved_plan_blocks_nothing_and_applies_only_while_it_is_fresh() {
    story(|setup| {
        let site = Site::start(setup, &[]);
        let (cli, workspace) = Terminal::in_workspace(&site, CLOUD, "app", &workload("hello"));
        cli.prints("plan -out=first -var name=first", "Saved the plan to: first");
        let first = workspace.last_run().reaches("planned_and_saved");
        cli.prints("plan -out=second -var name=second", "1 to add");
        let second = workspace.last_run().reaches("planned_and_saved");
        // Until one is applied, its files are not the workspace's.
        workspace.try_run(json!({}), None).is_refused(422, "configuration");

        cli.prints("show first", r#"+ input = "hello, first""#);
        assert_eq!(cli.json("show -json second")["resource_changes"][0]["change"]["after"]["input"], "hello, second");
        cli.prints("apply second", "Apply complete! Resources: 1 added");
        second.reaches("applied");
        cli.fails("apply first", "Saved plan is discarded");
        assert_has(&first.reaches("discarded").reason(), "state");
        cli.fails("apply second", "Saved plan is already applied");
        assert_eq!(workspace.outputs()["greeting"], "hello, second");
        workspace.run().would_change("+0 ~1 -0");
    });
}

#[test]
fn a_saved_plan_obeys_later_settings_and_does_not_outlive_a_lost_apply() {
    story(|setup| {
        let (mut site, repository) = (Site::start(setup, &["--allow-local-repos"]), git::Repository::local());
        repository.push_old(&config(""));
        let (cli, workspace) =
            Terminal::in_workspace(&site, CLOUD, "app", &files::provisioning("echo begun; sleep 3600"));
        cli.run("plan -out=saved");
        let saved = workspace.last_run();
        workspace.update(json!({"execution-mode": "local"}));
        saved.act("apply").is_refused(422, "local");
        workspace.update(json!({"execution-mode": "remote", "vcs-repo": {"identifier": repository.url}}));
        saved.act("apply").is_refused(409, "now follows a repository");
        workspace.update(json!({"vcs-repo": null}));

        let mut lost = cli.start("apply -auto-approve");
        lost.says("(local-exec): begun");
        site.server().descendant("apply").signal(nix::sys::signal::Signal::SIGKILL);
        lost.exits_with(1);
        assert_eq!((workspace.is_held(), workspace.state()), (true, Value::Null));
        assert_has(&saved.reaches("discarded").reason(), "may have left resources out");
        cli.fails("plan -out=again", "The workspace is held");
    });
}

#[test]
fn a_failure_exits_non_zero_and_is_printed_however_fast() {
    story(|setup| {
        let site = Site::start(setup, &[]);
        for (backend, name) in [(CLOUD, "cloud"), (REMOTE, "remote")] {
            let (cli, workspace) = Terminal::in_workspace(&site, backend, name, &workload("provisioner-fails"));
            let output = cli.fails("apply -auto-approve", "Error: local-exec provisioner error");
            assert_has(&output, "Plan: 3 to add");
            assert_has(&output, "service did not start");
            assert_eq!(workspace.resources(), ["configure!", "server"]);
            assert_has(&cli.start("apply").answer(APPROVAL, "yes").exits_with(1), "service did not start");

            cli.put("broken.tf", "output \"broken\" { value = var.missing }");
            assert_has(&cli.fails("plan", "Reference to undeclared input variable"), "broken.tf line 1");
            cli.put("broken.tf", "");
            // This one fails before any engine starts.
            workspace.update(json!({"terraform-version": "1.6.99"}));
            cli.fails("apply -auto-approve", "1.6.99");
            assert_eq!(workspace.resources(), ["configure!", "server"]);
        }
    });
}

/// From the first resource to the line of counts.
fn diff(output: &str) -> String {
    let from_first = output.split_once("will perform the following actions:").unwrap().1;
    from_first.split_once(" to destroy.").unwrap().0.to_owned()
}

#[test]
fn the_diff_is_that_of_a_local_run_with_secrets_masked() {
    story(|setup| {
        let site = Site::start(setup, &[]);
        let (files, local) = (workload("sensitive"), Terminal::new(&site));
        local.write(&files).run("init");
        let expected = diff(&local.run("plan"));
        assert_has(&expected, "(sensitive value)");
        for (backend, name) in [(CLOUD, "cloud"), (REMOTE, "remote")] {
            let (cli, workspace) = Terminal::in_workspace(&site, backend, name, &files);
            workspace
                .variable(json!({"key": "API_TOKEN", "value": "canary-env", "category": "env", "sensitive": true}));
            let applied = cli.prints("apply -auto-approve", "token is");
            assert_eq!(diff(&applied), expected);
            assert_lacks(&applied, "canary-");

            // A local run would print the old password here, since the engine does not mark its copy.
            workspace.variable(
                json!({"key": "password", "value": "canary-next", "category": "terraform", "sensitive": true}),
            );
            let changed = cli.prints("plan", "# terraform_data.nested will be updated in-place");
            assert_has(&flat(&changed), "~ password = (sensitive value)");
            assert_lacks(&changed, "canary-");
            let document = site.api.get(&format!("{}/json-output-redacted", workspace.last_run().phase_path("plan")));
            assert_lacks(&document.body, "canary-");
            assert_has(&cli.run("output"), "connection = <sensitive>");
            assert_eq!(cli.json("output -json connection")["password"], "canary-password-91c2");
        }
    });
}

#[test]
fn a_working_directory_and_a_repository_are_respected() {
    story(|setup| {
        let (site, repository) = (Site::start(setup, &["--allow-local-repos"]), git::Repository::local());
        let files = workload("hello").under("modules/hello").with("main.tf", "");
        let root = "module \"hello\" { source = \"../modules/hello\" }";
        repository.push_old(&config("").under("live"));
        let workspace = site.workspace_with(
            json!({"name": "app", "working-directory": "live", "vcs-repo": {"identifier": repository.url}}),
        );
        let cli = Terminal::with_access(&site);
        cli.write(&files)
            .put("live/main.tf", root)
            .put("live/backend.tf", site.pages().copy(&workspace.page("/cli"), "block"));
        cli.run("-chdir=live init");
        cli.prints("-chdir=live plan", "module.hello.terraform_data.greeting will be created");
        cli.fails("-chdir=live apply -auto-approve", "Apply not allowed for workspaces with a VCS connection");
        cli.start("-chdir=live plan -out=sneaked").exits_with(1);
        assert_eq!((workspace.runs().len(), workspace.state()), (1, Value::Null));
    });
}

#[test]
fn a_secret_that_is_one_of_the_engines_words_breaks_nothing() {
    story(|setup| {
        let site = Site::start(setup, &[]);
        let (cli, workspace) = Terminal::in_workspace(&site, CLOUD, "app", &workload("hello"));
        for word in ["terraform", "create", "resource", "output", "managed", "change", "summary", "string"] {
            let secret = json!({"key": format!("A_{word}"), "value": word, "category": "env", "sensitive": true});
            site.api.create(&workspace.path("/vars"), secret);
        }
        let applied = cli.prints("apply -auto-approve", "# terraform_data.greeting will be created");
        assert_has(&applied, "Resources: 1 added, 0 (sensitive)d, 0 destroyed.");
        assert_eq!(workspace.outputs()["greeting"], "hello, world");
    });
}

#[test]
fn a_run_has_the_facts_that_hcp_terraform_gives() {
    story(|setup| {
        let site = Site::start(setup, &[]);
        let names = ["TFC_RUN_ID", "TFC_WORKSPACE_NAME", "TFC_WORKSPACE_SLUG", "TFC_PROJECT_NAME"];
        let declared = names.map(|name| format!("variable {name} {{}}\noutput {name} {{ value = var.{name} }}\n"));
        let (cli, workspace) = Terminal::in_workspace(&site, CLOUD, "app", &config(&declared.concat()));
        cli.run("apply -auto-approve");
        let (outputs, run) = (workspace.outputs(), workspace.last_run());
        assert_eq!(names.map(|name| text(&outputs[name])), [&run.id, "app", "acme/app", "Default Project"]);
    });
}
