//! From connecting a service to seeing an apply's result on its pull request.

use crate::support::browser::browse;
use crate::support::host::Host;
use crate::support::scene::{SUMMARY, Scene, touched};
use crate::support::*;

crate::on_each_service!(a_pull_request_is_planned_merged_and_applied, story);

fn a_pull_request_is_planned_merged_and_applied(setup: Setup, host: impl Host) {
    let mut scene = Scene::unconnected(setup, host, &[]);
    let ([key, secret], at) =
        (scene.host.application(&format!("{}/app/settings/vcs-callback", scene.site.url)), scene.host.credential());
    let facts = json!({"service": at["service-provider"], "address": at["http-url"], "key": key, "secret": secret, "repository": scene.host.name()});
    browse(&scene.site, "connect.js", facts);
    scene.connection =
        format!("oauth-clients/{}", text(&scene.site.api.all("organizations/acme/oauth-clients")[0]["id"]));
    let (dev, prod) =
        (scene.site.existing("dev"), scene.follow(json!({"name": "prod", "working-directory": "envs/prod"})));
    scene.sees_the_first_commit();
    dev.run_number(1).confirm("+2 ~0 -0").reaches("applied");
    assert_eq!((scene.new_runs(), scene.host.hooks()), (vec!["dev: Begin".to_owned()], 1));

    let (readme, head) = scene.propose("words", &Files::default().with("README.md", "Other words\n"));
    scene.shows(&head, SUMMARY, "success: No workspace is affected");
    let (_, head) = scene.propose("one", &touched("envs/dev", "Only here"));
    scene.shows(&head, SUMMARY, "success: Planned 1 of 1");
    assert_eq!(Vec::from_iter(scene.host.statuses(&head).into_keys()), [SUMMARY, "terrace/acme/dev"]);
    assert_eq!((scene.new_runs(), scene.host.comments(readme)), (vec!["dev: one".to_owned()], Vec::new()));

    let gateway = |inputs: &str| {
        Files::default()
            .with("modules/network/gateway.tf", format!("resource \"terraform_data\" \"gateway\" {{\n  {inputs}\n}}\n"))
    };
    let (number, first) = scene.propose("both", &gateway("count = 1"));
    scene.shows(&first, SUMMARY, "success: Planned 2 of 2");
    scene.shows(&first, "terrace/acme/dev", "success: 1 to add, 0 to change, 0 to destroy");
    assert_has(&scene.comment(number, "| `prod` | [5 to add, 0 to change, 0 to destroy]("), &first[..7]);
    let second = scene.push(&gateway("count = 2"), "Add another");
    scene.shows(&second, SUMMARY, "success: Planned 2 of 2");
    assert_lacks(&scene.comment(number, "| `prod` | [6 to add"), &first[..7]);
    assert_eq!(scene.new_runs(), ["dev: both", "dev: both", "prod: both", "prod: both"]);
    assert_eq!((prod.state(), prod.last_run().act("apply").status), (Value::Null, 409));

    // So the plan after the merge is the reviewed one in `dev`, and has less to do in `prod`.
    prod.apply().reaches("applied");
    scene.host.merge(number);
    let [same, other] = [dev.run_number(5), prod.run_number(4)].map(|run| run.reaches("planned"));
    scene.comment(number, &format!("[Needs review]({}/app/runs/{}), as reviewed", scene.site.url, same.id));
    browse(
        &scene.site,
        "merged.js",
        json!({"same": same.page, "other": other.page, "number": number, "service": at["service-provider"]}),
    );
    let applied =
        |run: &Run| format!("[Applied: 2 added, 0 changed, 0 destroyed]({}/app/runs/{})", scene.site.url, run.id);
    scene.comment(number, &(applied(&same) + ", as reviewed"));
    let comment = scene.comment(number, &(applied(&other) + ", **not as reviewed**"));
    assert_has(&comment, "- `module.service.terraform_data.instance[2]`: no longer changes");
    let review = &scene.site.api.all(&format!("runs/{}/pull-request-reviews", other.id))[0]["attributes"];
    assert_eq!((&review["is-same"], &review["number"]), (&json!(false), &json!(number)));

    let first_grant = scene.site.sql("SELECT CAST(granted_at AS TEXT) FROM vcs_connections");
    wait_until("the token to be refreshed", || {
        scene.site.api.get(&format!("{}/repositories?page[size]=1", scene.connection)).ok();
        scene.site.sql("SELECT CAST(granted_at AS TEXT) FROM vcs_connections") != first_grant
    });
    scene.site.api.delete(&scene.connection).is_refused(409, "2 workspaces use");
    [dev, prod].iter().for_each(|workspace| workspace.update(json!({"vcs-repo": null})));
    scene.site.api.delete(&scene.connection).ok();
    assert_eq!(scene.host.hooks(), 0);
    assert_eq!([scene.site.traces_of(&secret), scene.site.traces_of("-canary")].concat(), [""; 0]);
}
