//! An environment for each pull request.

use crate::support::browser::browse;
use crate::support::host::{Host, OnGitea};
use crate::support::scene::{SUMMARY, Scene, touched};
use crate::support::stand_in::{Brand, StandIn};
use crate::support::*;

fn outputs(path: &str) -> Files {
    let text = format!(
        "variable \"key\" {{}}\noutput \"url\" {{ value = \"https://${{terraform.workspace}}.example.com/{path}\" }}\n\
         output \"key\" {{ value = var.key }}\noutput \"unchosen\" {{ value = \"unchosen-canary\" }}\n"
    );
    Files::default().with("envs/dev/preview.tf", text)
}

fn standings(template: &Workspace) -> Vec<String> {
    template.api.each(&template.path("/previews"), "status")
}

fn appears(site: &Site, name: &str) -> Workspace {
    wait_until(name, || site.api.get(&format!("organizations/acme/workspaces/{name}")).status == 200);
    site.existing(name)
}

#[test]
fn a_pull_request_goes_from_preview_to_destroyed() {
    story(|setup| {
        let scene = Scene::start(setup, OnGitea::start(), &[]);
        let (site, dev) = (&scene.site, scene.site.existing("dev"));
        dev.variable(json!({"key": "key", "value": "key-canary", "sensitive": true}));
        site.member("operator", &[&site.team_on("operators", &dev.id, "write")]);
        browse(site, "previews.js", json!({"step": "enable"}));

        let (number, _) = scene.propose("feature", &outputs("one"));
        let name = format!("dev-pr-{number}");
        scene.comment(number, &format!("**Preview** `{name}`: [Needs review]"));
        browse(site, "previews.js", json!({"step": "confirm", "name": name}));
        let comment =
            scene.comment(number, &format!("- `url`: <https://{name}.example.com/one>\n- `key`: (sensitive)"));
        assert_lacks(&comment, "-canary");

        let (issuer, subject) = (&scene.host.gitea.url, &scene.host.gitea.call("GET", "user", Value::Null)["id"]);
        site.sql(&format!(
            "INSERT INTO identities SELECT '{issuer}/', '{subject}', id, 'team' FROM users WHERE name = 'operator'"
        ));
        scene.push(&outputs("two"), "Move it");
        scene.comment(number, ".example.com/two>");
        assert_eq!((site.existing(&name).resources().len(), dev.state()), (2, Value::Null));

        scene.host.close(number);
        browse(site, "previews.js", json!({"step": "destroyed"}));
        assert_lacks(&scene.comment(number, &format!("**Preview** `{name}`: Destroyed")), "example.com");
        assert_eq!(site.api.each("organizations/acme/workspaces", "name"), ["dev", "prod"]);
        assert_eq!(site.audit().iter().filter(|event| event.ends_with(" run.applied")).count(), 3);
    });
}

#[test]
fn previews_are_off_by_default_capped_never_for_forks_and_keep_the_template_s_rules() {
    story_per_database(|setup| {
        let scene = Scene::start(setup, StandIn::start(Brand::Github), &[]);
        let (site, dev) = (&scene.site, scene.site.existing("dev"));
        site.api
            .patch(&site.workspace("bare").path(""), json!({"previews-enabled": true}))
            .is_refused(422, "VCS connection");
        let (first, head) = scene.propose("first", &touched("envs/dev", "Before"));
        scene.shows(&head, SUMMARY, "success");
        dev.update(json!({"previews-enabled": true, "preview-limit": 1}));
        scene.push(&touched("envs/dev", "From a fork"), "Not pushed here");
        let preview = appears(site, &format!("dev-pr-{first}"));
        assert_eq!(preview.run_number(1).reaches("planned").attributes()["auto-apply"], false);

        let fork = scene.host.push_to_fork();
        let (pull, sha) = (scene.pull(fork), scene.git("rev-parse HEAD"));
        wait_until("the fork to be allowed", || {
            site.api.post(&format!("{pull}/actions/allow"), json!({"commit-sha": sha})).status == 202
        });
        scene.comment(fork, "to add");
        assert_eq!(standings(&dev), ["live"]);

        let set =
            site.policy_set(json!({"name": "Own"}), &[&site.policy("Careful", "advisory", automation::NO_CREATING)]);
        site.api.send("POST", &format!("policy-sets/{set}/relationships/workspaces"), json!([{"id": dev.id}])).ok();
        scene.git("checkout first");
        scene.push(&touched("envs/dev", "Again"), "Again");
        assert_has(&preview.run_number(1).reaches("discarded").reason(), "newer commit");
        assert_has(&preview.run_number(2).confirm("+2 ~0 -0").reaches("applied").verdicts(), "(advisory): failed");
        let (second, _) = scene.propose("second", &touched("envs/dev", "Second"));
        scene.comment(second, "Waits until another preview has gone");

        // This would make the destroy fail, but nobody confirms it.
        scene.git("checkout first");
        scene.push(&config("variable \"unset\" {}").under("envs/dev"), "Break it");
        preview.run_number(3).reaches("errored");
        scene.host.close(first);
        appears(site, &format!("dev-pr-{second}")).run_number(1).reaches("planned");
        assert_eq!(standings(&dev), ["live", "destroyed"]);

        dev.update(json!({"previews-enabled": false}));
        wait_until("the last preview to go", || standings(&dev) == ["destroyed", "destroyed"]);
    });
}

#[test]
fn a_preview_applies_by_itself_only_what_its_author_is_known_to_have_pushed() {
    story_per_database(|setup| {
        let scene = Scene::start(setup, StandIn::start(Brand::Github), &[]);
        let (site, dev) = (&scene.site, scene.site.existing("dev"));
        let [pusher, other] =
            ["pusher", "other"].map(|name| site.member(name, &[&site.team_on(name, &dev.id, "write")]));
        site.sql(&format!("INSERT INTO identities VALUES ('{}', '5', '{}', 'robot')", scene.host.url, pusher.id));
        dev.update(json!({"previews-enabled": true, "required-approvals": 1}));
        dev.set("key", "old");
        let (number, _) = scene.propose("feature", &outputs("one"));
        let preview = appears(site, &format!("dev-pr-{number}"));
        let first = preview.run_number(1).reaches("confirmed");
        pusher.acts(&first, "approve").is_refused(403, "your own work");
        let committer = scene.git("log -1 --format=%ae");
        assert_has(&site.pages().read(&first.page), &committer);
        first.act("cancel").ok();
        let plain = json!({"relationships": {"workspace": {"data": {"id": preview.id}}}});
        site.api.send("POST", "runs", plain).is_refused(422, "no configuration");
        scene.push(&outputs("two"), "Own");
        let own = preview.run_number(2).reaches("confirmed");
        other.acts(&own, "approve").ok();
        own.reaches("applied");

        // The pull request's own event tells of this commit, but not who pushed it.
        scene.host.world().is_muted = true;
        scene.push(&outputs("three"), "Unknown");
        scene.host.world().is_muted = false;
        scene.host.retarget(number, "main");
        assert_eq!(preview.run_number(3).reaches("planned").attributes()["auto-apply"], false);
        let unapproved = preview.run_number(3).confirm("+0 ~0 -0").reaches("confirmed");

        dev.set("key", "new");
        scene.host.close(number);
        let destroy = preview.run_number(4).reaches("confirmed");
        assert_has(&site.api.get(&preview.path("/vars")).body, "\"new\"");
        assert_eq!((unapproved.status().as_str(), &destroy.attributes()["is-destroy"]), ("canceled", &json!(true)));
    });
}
