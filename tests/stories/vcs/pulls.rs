//! What a pull request is told, and whose code gets a plan.

use crate::support::browser::browse;
use crate::support::host::{Host, OnGitea};
use crate::support::scene::{SUMMARY, Scene, touched};
use crate::support::stand_in::{Brand, StandIn};
use crate::support::*;

crate::on_each_service!(a_fork_gets_a_plan_only_for_the_commit_that_was_allowed, story_per_database);

fn a_fork_gets_a_plan_only_for_the_commit_that_was_allowed(setup: Setup, host: impl Host) {
    let scene = Scene::start(setup, host, &[]);
    let (site, dev) = (&scene.site, scene.site.existing("dev"));
    let [planner, writer] = ["plan", "write"].map(|level| site.member(level, &[&site.team_on(level, &dev.id, level)]));
    let propose = |note: &str| {
        touched("modules/network", note).write_to(&scene.host.repository().path());
        scene.git("add --all");
        scene.git("commit -m Stranger");
        let (number, sha) = (scene.host.push_to_fork(), scene.git("rev-parse HEAD"));
        scene.shows(&sha, "terrace/acme/prod", "pending: From a fork");
        scene.shows(&sha, SUMMARY, "pending");
        (number, sha)
    };
    let (number, first) = propose("Harmless");
    let allow = |api: &api::Api, sha: &str| {
        api.post(&format!("{}/actions/allow", scene.pull(number)), json!({"commit-sha": sha}))
    };
    assert_eq!([allow(&planner.api, &first).status, allow(&site.member("other", &[]).api, &first).status], [403, 404]);
    allow(&writer.api, &first[..12]).is_refused(409, "whole id");
    assert_lacks(&writer.api.get(&scene.pull(number)).body, "prod");
    assert_eq!(site.sql("SELECT role FROM blobs WHERE NOT released"), [""; 0]);

    allow(&writer.api, &first).ok();
    scene.shows(&first, "terrace/acme/dev", "success: 2 to add");
    assert_eq!(scene.new_runs(), ["dev: From a fork"]);
    assert_has(&scene.host.statuses(&first)[SUMMARY], "pending");

    let (_, second) = propose("Not so harmless");
    allow(&site.api, &first).is_refused(409, "Review what is there now");
    scene.shows(&first, "terrace/acme/prod", "canceled");
    scene.settle();
    assert_eq!(scene.new_runs(), [""; 0]);
    allow(&site.api, &second).ok();
    scene.shows(&second, SUMMARY, "success: Planned 2 of 2");
    assert_eq!(scene.new_runs(), ["dev: From a fork", "prod: From a fork"]);
    let allowances: Vec<_> = site
        .audit()
        .into_iter()
        .filter_map(|event| Some(event.strip_suffix(" pull_request.allow")?.to_owned()))
        .collect();
    assert_eq!(allowances, ["write", "admin", "admin"]);
}

#[test]
fn a_gitea_pull_request_that_has_no_branch_is_a_stranger_s() {
    story_per_database(|setup| {
        let scene = Scene::start(setup, OnGitea::start(), &[]);
        touched("envs/dev", "Anyone who can read may push this").write_to(&scene.host.repository().path());
        scene.git("add --all");
        scene.git("commit -m Stranger");
        scene.git("push origin HEAD:refs/for/main -o topic=patch");
        scene.shows(&scene.git("rev-parse HEAD"), "terrace/acme/dev", "pending: From a fork");
        assert_eq!(scene.new_runs(), [""; 0]);
    });
}

#[test]
fn a_new_head_or_a_close_cancels_the_plans_that_are_under_way() {
    story(|setup| {
        let gate = slow::Gate::closed();
        let scene =
            Scene::start(setup, StandIn::start(Brand::Gitlab), &["--sandbox-mount", gate.mount(), "--workers", "3"]);
        let dev = scene.site.existing("dev");
        let (number, first) = scene.propose("slow", &gate.before(Files::default()).under("envs/dev"));
        let waiting = dev.run_number(1).reaches("planning");
        scene.shows(&first, "terrace/acme/dev", "pending");
        let second = scene.push(&touched("envs/dev", "Second"), "Second");
        waiting.is_noted("The pull request has changed");
        scene.shows(&first, SUMMARY, "canceled: Replaced by a newer commit");
        let newer = dev.run_number(2).reaches("planning");
        scene.host.close(number);
        newer.is_noted("The pull request was closed");
        gate.release_all();
        [waiting, newer].iter().for_each(|run| _ = run.reaches("canceled"));
        scene.shows(&second, "terrace/acme/dev", "canceled");
        scene.shows(&first, "terrace/acme/dev", "canceled");
    });
}

#[test]
fn the_comment_leads_with_destroys_names_mistakes_and_keeps_secrets() {
    story(|setup| {
        let scene = Scene::start(setup, StandIn::start(Brand::Gitlab), &[]);
        let prod = scene.site.existing("prod");
        let named = "variable \"password\" {}\nresource \"terraform_data\" \"named\" {\n  for_each = toset([\"` @all\\n/merge\"])\n  input    = var.password\n}\n";
        prod.variable(
            json!({"key": "password", "value": "hunter2-canary", "category": "terraform", "sensitive": true}),
        );
        scene.deliver(&Files::default().with("envs/prod/named.tf", named), "Named");
        prod.last_run().confirm("+5 ~0 -0").reaches("applied");

        let files = Files::default().with("envs/prod/named.tf", "variable \"password\"   {}\n");
        let mistake = "\u{feff}# From Windows\r\noutput \"a\" {\r\n  value = var.absent\r\n}\r\n";
        let (number, head) = scene.propose("risky", &files.with("envs/dev/mistake.tf", mistake));
        scene.shows(&head, "terrace/acme/prod", "success: 0 to add, 0 to change, 1 to destroy");
        scene.shows(&head, "terrace/acme/dev", "failure");
        scene.shows(&head, SUMMARY, "failure");
        scene.settle();
        let comment = scene.comment(number, "- `envs/dev/mistake.tf:3` `Reference to undeclared input variable");
        let order = [
            "- **Destroy** `terraform_data.named[",
            "| `prod` |",
            "| `dev` | [Failed]",
            "**Not formatted**",
            "- `envs/prod/named.tf`",
        ];
        assert!(
            order.map(|words| comment.find(words).unwrap_or_else(|| panic!("no {words} in {comment}"))).is_sorted(),
            "{comment}"
        );
        ["@all", "canary", "\n/"].into_iter().for_each(|words| assert_lacks(&comment, words));

        scene.host.world().comments[0].0 = 0;
        prod.update(json!({"speculative-enabled": false}));
        scene.new_runs();
        scene.site.api.post(&format!("{}/actions/redeliver", scene.delivery("Pull request")), json!({})).ok();
        scene.shows(&head, "terrace/acme/prod", "success: No longer affected");
        assert_lacks(&scene.comment(number, "mistake.tf:3"), "`prod`");
        assert_eq!(scene.new_runs(), ["dev: risky"]);
    });
}

#[test]
fn whoever_pushed_from_a_linked_account_cannot_approve() {
    story_per_database(|setup| {
        let scene = Scene::start(setup, StandIn::start(Brand::Github), &[]);
        let (site, prod) = (&scene.site, scene.site.existing("prod"));
        prod.update(json!({"required-approvals": 1}));
        let [pusher, other] = ["pusher", "other"].map(|name| site.member(name, &[&site.owners()]));
        site.sql(&format!("INSERT INTO identities VALUES ('{}', '5', '{}', 'robot')", scene.host.url, pusher.id));
        scene.deliver(&touched("envs/prod", "By someone else, it says"), "Pushed");
        let run = prod.last_run().reaches("planned");
        pusher.acts(&run, "approve").is_refused(403, "your own work");
        other.acts(&run, "approve").ok();
    });
}

#[test]
fn every_page_about_version_control_works_fits_a_phone_and_is_accessible() {
    let scene = Scene::start(Setup { engine: "tofu", postgres: false }, StandIn::start(Brand::Github), &[]);
    scene.deliver(&touched("envs/prod", "Applied"), "Start production");
    scene.site.existing("prod").last_run().confirm("+4 ~0 -0").reaches("applied");
    let smaller = Files::default().with("envs/prod/main_override.tf", "module \"service\" {\n  replicas   = 1\n}\n");
    let (_, head) =
        scene.propose("fewer-replicas", &smaller.with("envs/dev/typo.tf", "output \"a\" {\n  value = var.absent\n}\n"));
    scene.shows(&head, "terrace/acme/prod", "success");
    scene.shows(&head, "terrace/acme/dev", "failure");
    scene.host.push_to_fork();
    scene.settle();
    browse(&scene.site, "vcs_tour.js", json!({"address": scene.host.url, "token": stand_in::TOKEN}));
}

#[test]
fn a_second_pull_request_cannot_pass_a_failed_commit_but_planning_again_can() {
    story_per_database(|setup| {
        let scene = Scene::start(setup, StandIn::start(Brand::Github), &[]);
        scene.git("push origin HEAD:refs/heads/elsewhere");
        let (number, head) =
            scene.propose("needy", &Files::default().with("envs/dev/size.tf", "variable \"size\" {}\n"));
        scene.shows(&head, SUMMARY, "failure");
        scene.host.world().is_muted = true;
        let second = scene.host.open_pull("needy", "The same commit");
        scene.host.world().is_muted = false;
        scene.host.retarget(second, "elsewhere");
        scene.settle();
        assert_eq!(scene.site.api.attributes(&scene.pull(second))["commit-sha"], head);
        assert_has(&scene.host.statuses(&head)[SUMMARY], "failure");

        scene.site.existing("dev").set("size", "1");
        scene.site.api.post(&format!("{}/actions/plan", scene.pull(number)), json!({})).ok();
        scene.shows(&head, SUMMARY, "success: Planned 1 of 1");
        assert_eq!(scene.new_runs(), ["dev: needy", "dev: needy"]);
    });
}

#[test]
fn a_fork_whose_tree_repeats_itself_is_refused_and_holds_up_no_push() {
    story_per_database(|setup| {
        let scene = Scene::start(setup, StandIn::start(Brand::Github), &["--git-poll", "100ms"]);
        let nest = |inner: String, _| {
            let entries: String = (0..10).map(|n| format!("040000 tree {inner}\t{n}\n")).collect();
            process::outcome(
                process::command("git").arg("mktree").current_dir(scene.host.repository().path()),
                &entries,
            )
            .unwrap()
        };
        let tree = (0..10).fold(scene.git("rev-parse HEAD:envs/dev"), nest);
        let (main, head) = (scene.git("rev-parse HEAD"), scene.git(&format!("commit-tree {tree} -p HEAD -m Billions")));
        scene.git(&format!("update-ref HEAD {head}"));
        let number = scene.host.push_to_fork();
        scene.git(&format!("update-ref HEAD {main}"));
        scene.push(&touched("envs/dev", "Meanwhile"), "Meanwhile");
        scene.shows(&head, SUMMARY, "failure");
        assert_has(&text(&scene.site.api.attributes(&scene.pull(number))["last-error"]), "over the limit");
        assert_eq!(scene.new_runs(), ["dev: Meanwhile"]);
    });
}
