//! Which events start which runs.

use crate::support::git::Repository;
use crate::support::host::Host;
use crate::support::scene::{SUMMARY, Scene, touched};
use crate::support::stand_in::{Brand, StandIn};
use crate::support::*;

const NONE: [&str; 0] = [];

crate::on_each_service!(awkward_pushes_give_the_right_runs_and_no_others, story_per_database);

fn awkward_pushes_give_the_right_runs_and_no_others(setup: Setup, host: impl Host) {
    let scene = Scene::start(setup, host, &[]);
    let (dev, prod) = (scene.site.existing("dev"), scene.site.existing("prod"));
    let readme = scene.deliver(&Files::default().with("README.md", "Words\n"), "Words");
    assert_eq!(scene.new_runs(), NONE);
    assert_eq!(scene.reasons(&readme[..7])[0], "dev: Nothing changed in envs/dev, modules/network, modules/service.");

    scene.deliver(&touched("envs/dev", "Kept"), "Kept");
    scene
        .deliver(&Files::default().with("envs/prod/more.tf", "resource \"terraform_data\" \"more\" {}\n"), "Withdrawn");
    assert_eq!(scene.new_runs(), ["dev: Kept", "prod: Withdrawn"]);
    let withdrawn = prod.last_run().reaches("planned");
    assert_eq!(withdrawn.counts("plan"), "+5 ~0 -0");
    scene.git("reset --hard HEAD^");
    scene.deliver(&Files::default(), "Forced");
    assert_eq!(scene.new_runs(), ["prod: Forced"]);
    withdrawn.reaches("discarded");
    assert_eq!(prod.last_run().reaches("planned").counts("plan"), "+4 ~0 -0");

    let many =
        (0..3499).fold(touched("envs/prod", "Last"), |files, n| files.with(&format!("docs/{n}.md"), n.to_string()));
    let sha = scene.deliver(&many, "Many");
    assert_eq!(scene.git("show --name-only --format=").lines().position(|path| path.starts_with("envs")), Some(3499));
    assert_eq!(scene.new_runs(), ["prod: Many"]);
    assert_eq!(scene.reasons(&sha[..7])[0], "prod: envs/prod/notes.tf changed.");
    scene.git("rm -rq docs");
    scene.git("mv envs/dev/notes.tf envs/prod/moved.tf");
    scene.deliver(&Files::default(), "Moved");
    assert_eq!(scene.new_runs(), ["dev: Moved", "prod: Moved"]);

    scene.git("push origin HEAD:refs/heads/staging");
    let staging = scene.follow(json!({"name": "staging", "queue-all-runs": true, "working-directory": "envs/dev", "vcs-repo": {"branch": "staging"}}));
    let tagged = scene
        .follow(json!({"name": "tagged", "working-directory": "envs/prod", "vcs-repo": {"tags-regex": "^v\\d+$"}}));
    scene.sees_the_first_commit();
    assert_eq!(scene.new_runs(), ["staging: Moved"]);
    scene.git("tag -a -m Release v1 HEAD^");
    scene.git("tag unrelated");
    scene.git("push origin v1 unrelated");
    scene.hears("subject = 'tag v1'");
    scene.hears("subject = 'tag unrelated'");
    assert_eq!(scene.new_runs(), ["tagged: Many"]);
    assert_eq!(tagged.attributes()["vcs-repo"]["last-commit"], sha);
    assert_has(&scene.reasons("tag unrelated").concat(), "tagged: It follows tags that match");

    let (number, head) = scene.propose("aimed", &touched("envs/dev", "Aimed"));
    scene.shows(&head, SUMMARY, "success: Planned 1 of 1");
    scene.host.retarget(number, "staging");
    scene.shows(&head, "terrace/acme/staging", "success: 2 to add");
    scene.shows(&head, "terrace/acme/dev", "success: No longer affected");
    assert_lacks(&scene.comment(number, "| `staging` | [2 to add"), "`dev`");
    assert_eq!(scene.new_runs(), ["dev: aimed", "staging: aimed"]);

    scene.host.close(number);
    scene.git("push origin :staging");
    scene.hears("subject = 'branch staging' AND pushed IS NULL");
    assert_eq!(scene.new_runs(), NONE);
    assert_has(&text(&staging.attributes()["vcs-repo"]["last-error"]), "staging");

    scene.git("checkout main");
    scene.host.rename("renamed");
    scene.deliver(&touched("envs/dev", "Renamed"), "Renamed");
    assert_eq!(scene.new_runs(), ["dev: Renamed"]);
    let remote = dev.attributes()["vcs-repo"].take();
    assert_eq!([&remote["identifier"], &remote["last-error"]], [&json!("team/renamed"), &Value::Null]);
    let (_, head) = scene.propose("later", &Files::default().with("README.md", "Later\n"));
    scene.shows(&head, SUMMARY, "success: No workspace");
    assert_eq!((scene.new_runs(), scene.host.hooks()), (Vec::new(), 1));
}

#[test]
fn repeated_late_and_forged_webhooks_start_nothing() {
    story_per_database(|setup| {
        for brand in [Brand::Github, Brand::Gitlab, Brand::Bitbucket] {
            let scene = Scene::start(setup, StandIn::start(brand), &[]);
            let deliveries = || scene.site.api.all(&format!("{}/deliveries", scene.connection)).len();
            scene.host.world().is_muted = true;
            scene.push(&touched("envs/prod", "Older"), "Older");
            let (older, mut forged) = (scene.host.world().sent.pop().unwrap(), Vec::new());
            for proof in ["sha256=00", "", &older.headers[2].1[1..]] {
                forged.push_mut(older.clone()).headers[2].1 = proof.to_owned();
            }
            if brand != Brand::Gitlab {
                forged.push_mut(older.clone()).body += " ";
            }
            forged.iter().for_each(|webhook| assert_eq!(webhook.send().status, 401, "{brand:?}"));
            scene.settle();
            assert_eq!((deliveries(), scene.new_runs()), (0, Vec::new()));

            let send_at_once = |webhooks: &[stand_in::Webhook]| {
                std::thread::scope(|scope| {
                    webhooks.iter().for_each(|webhook| _ = scope.spawn(|| assert_eq!(webhook.send().status, 202)))
                });
                scene.settle();
            };
            let again = || scene.host.world().webhook(&older.headers[0].1, older.body.clone());
            send_at_once(&[older.clone(), older.clone(), older.clone(), again()]);
            assert_eq!((deliveries(), scene.new_runs()), (2, vec!["prod: Older".to_owned()]));

            scene.host.world().is_muted = false;
            let newer = scene.deliver(&touched("envs/dev", "Newer"), "Newer");
            let (number, first) = scene.propose("twice", &touched("envs/dev", "First"));
            let opened = scene.host.world().sent.pop().unwrap();
            scene.shows(&first, SUMMARY, "success");
            let second = scene.push(&touched("envs/dev", "Second"), "Second");
            scene.shows(&second, SUMMARY, "success");
            assert_eq!(scene.new_runs(), ["dev: Newer", "dev: twice", "dev: twice"]);
            let stale = [
                (&opened.headers[0].1[..], opened.body),
                ("star", "{}".to_owned()),
                (&older.headers[0].1, "[null]".to_owned()),
            ];
            let stale = stale.map(|(event, body)| scene.host.world().webhook(event, body));
            send_at_once(&[&stale[..], &[again()]].concat());
            assert_eq!(scene.new_runs(), NONE);
            assert_eq!(scene.site.existing("prod").attributes()["vcs-repo"]["last-commit"], newer);
            assert_has(&scene.comment(number, &second[..7]), "2 to add");
            assert_eq!(scene.reasons("Ignored event: star"), NONE);
            let garbled = scene.host.world().webhook("push", "payload=%7B".to_owned());
            garbled.send().is_refused(400, "not JSON");
        }
    });
}

#[test]
fn a_workspace_chooses_its_triggers_and_a_redelivery_uses_the_new_ones() {
    story_per_database(|setup| {
        let scene = Scene::start(setup, StandIn::start(Brand::Github), &[]);
        let follow = |name: &str, setting: &str, value: Value| {
            scene.follow(json!({"name": name, "working-directory": "envs/dev", setting: value}))
        };
        follow("always", "file-triggers-enabled", false.into());
        follow("pattern", "trigger-patterns", json!(["**/*.yml"]));
        let prefixed = follow("prefix", "trigger-prefixes", json!(["/policies"]));
        scene.sees_the_first_commit();
        for (attributes, words) in [
            (json!({"trigger-patterns": ["a["]}), "trigger-patterns are not valid"),
            (json!({"trigger-patterns": ["a"], "trigger-prefixes": ["b"]}), "not both"),
            (json!({"vcs-repo": {"tags-regex": "v("}}), "unclosed group"),
            (json!({"vcs-repo": {"identifier": "team/absent"}}), "no repository team/absent"),
            (json!({"vcs-repo": {"identifier": "team/../../user"}}), "owner/name"),
        ] {
            scene.site.api.patch(&prefixed.path(""), attributes).is_refused(422, words);
        }
        let push = |path: &str, content: &str| {
            scene.deliver(&Files::default().with(path, content), "x");
            scene.new_runs().concat().replace(": x", " ")
        };
        assert_eq!(push("policies/a.rego", "a"), "always prefix ");
        assert_eq!(push("data/sizes.yml", "a"), "always pattern ");
        assert_eq!(
            push("modules/service/sizes.tf", "locals { sizes = file(\"${path.module}/../../data/sizes.yml\") }"),
            "always dev prefix prod "
        );
        assert_eq!(push("data/sizes.yml", "b"), "always dev pattern prefix prod ");
        std::fs::create_dir(scene.host.repository().path().join("envs/prod/files")).unwrap();
        std::os::unix::fs::symlink("../../../policies", scene.host.repository().path().join("envs/prod/files/link"))
            .unwrap();
        assert_eq!(push("README.md", "With a link"), "always prod ");
        assert_eq!(push("policies/a.rego", "b"), "always prefix prod ");
        assert_eq!(push("envs/prod/broken.tf", "module \"a\" {"), "always prod ");
        assert_eq!(push("scripts/a.sh", "a"), "always prod ");
        assert_has(
            &scene.reasons("Push of").concat(),
            "prod: Anything may concern it, because envs/prod/broken.tf cannot be parsed.",
        );

        prefixed.update(json!({"trigger-prefixes": ["scripts"]}));
        for expected in [&["prefix: x"][..], &[]] {
            scene.site.api.post(&format!("{}/actions/redeliver", scene.delivery("Push of")), json!({})).ok();
            scene.settle();
            assert_eq!(scene.new_runs(), expected);
        }
        assert_eq!(scene.site.api.each(&prefixed.path("/vcs-decisions"), "reason")[0], "scripts/a.sh changed.");
        assert!(scene.site.audit().contains(&"admin vcs_delivery.redeliver".to_owned()));
    });
}

#[test]
fn a_newer_commit_replaces_a_push_s_unconfirmed_plan_and_nothing_else() {
    story(|setup| {
        let (site, repository) =
            (Site::start(setup, &["--allow-local-repos", "--git-poll", "200ms"]), Repository::local());
        let workspace = site.workspace_with(json!({"name": "app", "vcs-repo": {"identifier": repository.url}}));
        let push = |number: usize| {
            repository.push(&workload("hello").with("n.auto.tfvars", format!("name = \"{number}\"")), "Change");
            workspace.run_number(number)
        };
        let first = push(1).reaches("planned");
        let second = push(2).reaches("planned");
        assert_eq!(
            (first.status(), first.reason()),
            ("discarded".to_owned(), "Run #2, of a newer commit, replaced this one.".to_owned())
        );

        second.act("discard").ok();
        let by_hand = workspace.run().reaches("planned");
        let (skipped, newest) = (push(4), push(5));
        assert_eq!([&by_hand, &skipped, &newest].map(Run::status), ["planned", "discarded", "pending"]);
        by_hand.act("discard").ok();
        newest.reaches("planned");

        workspace.update(json!({"supersede-runs": false}));
        assert_eq!([push(6).status(), newest.status()], ["pending", "planned"]);
    });
}

#[test]
fn a_workspace_lists_the_variables_that_it_still_needs() {
    story_per_database(|setup| {
        let scene = Scene::start(setup, StandIn::start(Brand::Gitlab), &[]);
        let (workspace, pages) = (scene.site.existing("dev"), scene.site.pages());
        workspace.update(json!({"working-directory": "modules/service"}));
        scene.settle();
        assert_eq!(workspace.attributes()["vcs-repo"]["needed-variables"], json!(["replicas", "subnet"]));
        assert_has(&pages.read(&workspace.page("")), "<code>replicas</code>, <code>subnet</code>.");
        workspace.env("TF_VAR_replicas", "1");
        assert_has(&pages.read(&workspace.page("/variables")), "needs a value for</strong> <code>subnet</code>.");
        workspace.set("subnet", "10.0.0.0/24");
        assert_lacks(&pages.read(&workspace.page("")), "needs a value");
        assert_eq!(scene.new_runs(), NONE);
    });
}
