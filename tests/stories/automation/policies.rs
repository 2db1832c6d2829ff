//! What policies do to runs.

use crate::support::automation::{NO_CREATING, members};
use crate::support::host::OnGitea;
use crate::support::scene::{Scene, touched};
use crate::support::terminal::{CLOUD, REMOTE};
use crate::support::*;

/// In the syntax from before OPA 1.0, as HCP Terraform's own examples are.
const OLDER: &str = "package terraform\nimport input.run as run\ndeny[msg] {\n  run.workspace.name == \"app\"\n  msg := sprintf(\"%s of %s has no owner\", [run.workspace.name, run.organization.name])\n}";

fn stops_the_cli(backend: &str) {
    story(|setup| {
        let site = Site::start(setup, &[]);
        let (cli, workspace) = Terminal::in_workspace(&site, backend, "app", &workload("hello"));
        let (strict, lenient) =
            (site.policy("no-creating", "mandatory", NO_CREATING), site.policy("owned", "advisory", OLDER));
        let set = site.policy_set(json!({"name": "base", "global": true}), &[&strict, &lenient]);

        let said = cli.fails("apply -auto-approve", "terraform_data.greeting may not be created.");
        assert_has(&said, "Plan: 1 to add");
        assert_has(&said, "no-creating (mandatory): failed");
        workspace.last_run().fails_with("A mandatory check did not pass: base.");
        cli.fails("plan", "may not be created");

        // An owner may override, and a CLI would do so without asking.
        site.api.patch(&format!("policy-sets/{set}"), json!({"overridable": true})).ok();
        cli.fails("apply -auto-approve", "unless someone overrides the policies");
        workspace.last_run().reaches("post_plan_awaiting_decision").act("discard").ok();
        assert_eq!(workspace.state(), Value::Null);

        site.api.patch(&format!("policies/{strict}"), json!({"enforcement-level": "advisory"})).ok();
        let said = cli.prints("apply -auto-approve", "Apply complete! Resources: 1 added");
        assert_has(&said, "app of acme has no owner");
    });
}

#[test]
fn a_mandatory_failure_stops_auto_approve_with_the_cloud_block() {
    stops_the_cli(CLOUD);
}

#[test]
fn a_mandatory_failure_stops_auto_approve_with_the_remote_backend() {
    stops_the_cli(REMOTE);
}

#[test]
fn an_override_takes_its_own_right_and_a_reason_and_applies_nothing_by_itself() {
    story_per_database(|setup| {
        let site = Site::start(setup, &[]);
        let workspace = site.workspace("app");
        let admin = site.member("lead", &[&site.team_on("leads", &workspace.id, "admin")]);
        let officer = site.member("officer", &[&site.team_with("security", &["manage-policy-overrides"])]);
        let policy = site.policy("no-creating", "mandatory", NO_CREATING);
        site.policy_set(json!({"name": "base", "global": true, "overridable": true}), &[&policy]);

        let run = workspace.upload(&workload("hello")).apply().reaches("post_plan_awaiting_decision");
        let overrule = |who: &Person, reason: &str| {
            who.api.post(&format!("{}/actions/override", run.policy_check()), json!({"comment": reason}))
        };
        assert_eq!([run.act("apply").status, overrule(&admin, "Please").status], [409, 403]);
        overrule(&officer, " ").is_refused(422, "needs a reason");
        assert_eq!((officer.inbox(), admin.inbox()), (vec!["override app".to_owned()], Vec::new()));
        workspace.run_with(json!({"plan-only": true})).fails_with("did not pass");

        overrule(&officer, "Agreed in CHG-7").ok();
        overrule(&officer, "Again").is_refused(409, "not waiting");
        assert_eq!((run.status().as_str(), officer.acts(&run, "apply").status), ("planned", 403));
        run.confirm("+1 ~0 -0").reaches("applied").is_noted("Overrode the policies: Agreed in CHG-7");
        assert!(site.audit().contains(&"officer run.override".to_owned()));
        assert_eq!(site.api.attributes(&run.policy_check())["status"], "overridden");
    });
}

#[test]
fn a_set_holds_where_it_is_attached_even_for_a_run_that_was_already_waiting() {
    story_per_database(|setup| {
        let site = Site::start(setup, &[]);
        let [named, housed, spared, free] =
            ["named", "housed", "spared", "free"].map(|name| site.workspace(name).upload(&workload("hello")).clone());
        let project = site.project("Payments");
        for workspace in [&housed, &spared] {
            workspace.move_to(&project).ok();
        }
        named.act("lock").ok();
        let waiting = named.run().reaches("pending");

        let set = site.policy_set(json!({"name": "base"}), &[&site.policy("no-creating", "mandatory", NO_CREATING)]);
        let link = |method, name: &str, id: &str| {
            site.api
                .send(method, &format!("policy-sets/{set}/relationships/{name}"), members(&[id])["data"].take())
                .ok()
        };
        link("POST", "workspaces", &named.id);
        link("POST", "projects", &project);
        link("POST", "workspace-exclusions", &spared.id);
        named.act("unlock").ok();
        let [inside, excepted, outside] = [&housed, &spared, &free].map(Workspace::run);
        waiting.fails_with("base");
        inside.fails_with("base");
        assert_eq!([excepted, outside].map(|run| run.reaches("planned").stages().len()), [0, 0]);

        link("DELETE", "workspaces", &named.id);
        named.run().reaches("planned");
    });
}

#[test]
fn a_policy_that_errors_hangs_or_says_nothing_blocks_and_harms_nothing_else() {
    story_per_database(|setup| {
        let mut site = Site::start(setup, &["--max-policy-time", "10s", "--max-policy-memory", "150MB"]);
        let witness = http::Mock::accepting();
        let calling = format!(r#"deny contains x if x := http.send({{"method": "get", "url": "{}"}})"#, witness.url);
        let cases = [
            (
                "a-endless",
                "deny contains 1 if { r := numbers.range(1, 3000); some a in r; some b in r; some c in r; a + b + c < 0 }",
                "--max-policy-time",
            ),
            ("b-greedy", "deny contains count(numbers.range(1, 900000000))", "--max-policy-memory"),
            (
                "b-growing",
                r#"deny := [replace(x, "x", x) | x := concat("", ["xxxxxxxxxx" | numbers.range(1, 2000)[_]])]"#,
                "--max-policy-memory",
            ),
            ("c-calling", &calling, "http.send"),
            ("d-silent", "allow := true", "gave no answer"),
            ("e-boolean", "deny := false", "not a list of violations"),
            ("f-fine", "deny := []", "passed"),
        ];
        let policies =
            cases.map(|(name, rule, _)| site.policy(name, "mandatory", &format!("package terraform\n{rule}")));
        site.policy_set(json!({"name": "base", "global": true}), &policies.each_ref().map(String::as_str));
        let workspace = site.workspace("app");
        let run = workspace.upload(&workload("hello")).apply().reaches("post_plan_running");

        // An evaluator ends with its server, and the next server starts over.
        let evaluator = site.server().descendant("evaluate-policies");
        drop(site.kill());
        wait_until("the evaluator to end", || !evaluator.is_alive());
        site.sql("UPDATE run_checks SET due_at = created_at");
        site.serve();

        let verdicts = run.fails_with("did not pass").verdicts();
        for ((name, _, words), said) in cases.iter().zip(verdicts.split(" (mandatory): ").skip(1)) {
            assert!(said.contains(words) && said.starts_with("errored") == (*name != "f-fine"), "{name} in {verdicts}");
        }
        assert_eq!(
            (verdicts.matches("(mandatory)").count(), witness.requests(), workspace.state()),
            (7, Vec::new(), Value::Null)
        );
    });
}

#[test]
fn the_starters_are_tried_on_real_plans_and_no_policy_shows_a_secret() {
    story(|setup| {
        let site = Site::start(setup, &[]);
        let plans =
            [("hello", workload("hello")), ("providers", workload("providers")), ("sensitive", workload("sensitive"))];
        let nested = config(r#"module "inner" { source = "./inner" }"#).with(
            "inner/main.tf",
            "resource \"terraform_data\" \"step\" {\n provisioner \"local-exec\" { command = \"true\" }\n}",
        );
        let runs = Vec::from_iter(
            plans
                .into_iter()
                .chain([("nested", nested)])
                .map(|(name, files)| site.workspace(name).upload(&files).run()),
        );
        let doomed = site.workspace("doomed");
        doomed
            .upload(&config(r#"resource "terraform_data" "db" { input = { tags = { owner = "x" } } }"#))
            .apply()
            .reaches("applied");
        for run in runs.iter().chain([&doomed.run_with(json!({"is-destroy": true}))]) {
            run.reaches("planned");
        }
        let trial = |rego: &str| {
            let draft =
                json!({"name": "p", "query": "data.terraform.deny", "enforcement-level": "mandatory", "text": rego});
            let mut answer = site.api.post("organizations/acme/policy-trials", draft).ok();
            let tried =
                Vec::from_iter(answer["data"].as_array_mut().unwrap().iter_mut().map(|one| one["attributes"].take()));
            assert_eq!(tried.len(), 6);
            let stopped = tried.iter().filter(|one| one["would-stop"] == true);
            let mut said = Vec::from_iter(
                stopped.map(|one| format!("{}: {}", text(&one["workspace-name"]), text(&one["failures"]["p"][0]))),
            );
            said.sort();
            said
        };
        let starters = site.api.all("organizations/acme/policy-starters");
        let starter = |name: &str| text(&starters.iter().find(|one| one["id"] == name).unwrap()["attributes"]["text"]);

        assert_eq!(trial(&starter("protected-types")), [""; 0]);
        assert_eq!(
            trial(&starter("protected-types").replace("aws_db_instance", "terraform_data")),
            ["doomed: terraform_data.db would be destroyed, and its type is protected."]
        );
        assert!(
            trial(&starter("no-provisioners"))
                .contains(&"nested: module.inner.terraform_data.step has a local-exec provisioner.".to_owned())
        );
        assert!(
            trial(&starter("allowed-providers")).contains(
                &"providers: The provider registry.terraform.io/hashicorp/local is not on the list.".to_owned()
            )
        );
        assert!(!trial(&starter("allowed-providers")).concat().contains("hello"));
        // No provider here has tags, so `input` stands in for them.
        assert_eq!(trial(&starter("required-tags")), [""; 0]);
        let tags = trial(
            &starter("required-tags")
                .replace("object.keys(resource.change.after)", "object.keys(resource.change.after.input)")
                .replace("change.after[", "change.after.input["),
        );
        assert_eq!(tags, ["doomed: terraform_data.db lacks the tag environment."]);

        let told = trial("package terraform\ndeny contains json.marshal(input.plan.variables) if input.run.workspace.name == \"sensitive\"").concat();
        assert_has(&told, "sensitive");
        assert_lacks(&told, "canary-");
        assert!(runs.iter().all(|run| run.status() == "planned"));
    });
}

#[test]
fn a_pull_request_is_told_what_its_plan_violates() {
    story_per_database(|setup| {
        let scene = Scene::start(setup, OnGitea::start(), &[]);
        let policy = scene.site.policy("no-creating", "mandatory", NO_CREATING);
        scene.site.policy_set(json!({"name": "base", "global": true, "overridable": true}), &[&policy]);
        let (number, sha) = scene.propose("change", &touched("envs/dev", "A change"));
        scene.shows(&sha, "terrace/acme/dev", "failure: Stopped by a policy");
        assert_has(&scene.comment(number, "may not be created."), "**Mandatory** `no-creating`");
        let page = format!("/app/acme/{}", scene.pull(number).replace("pull-requests", "pulls"));
        assert_has(&scene.site.pages().read(&page), "may not be created.");
    });
}

#[test]
fn policies_that_the_server_keeps_failing_to_evaluate_end_the_run() {
    story_per_database(|setup| {
        let site = Site::start(setup, &[]);
        let (workspace, policy) =
            (site.workspace("app"), site.policy("fine", "advisory", "package terraform\ndeny := []"));
        site.policy_set(json!({"name": "base", "global": true}), &[&policy]);
        workspace.upload(&workload("hello")).act("lock").ok();
        let run = workspace.apply();
        site.sql("UPDATE run_checks SET attempts = 5");
        workspace.act("unlock").ok();
        assert_has(&run.fails_with("base").verdicts(), "failed 5 times");
    });
}
