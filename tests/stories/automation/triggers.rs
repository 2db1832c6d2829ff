//! Run triggers, and who reads whose outputs.

use crate::support::*;

fn changing(site: &Site, name: &str) -> Workspace {
    site.workspace_with(json!({"name": name, "auto-apply-run-trigger": true})).upload(&workload("hello")).clone()
}

fn messages(workspace: &Workspace) -> Vec<String> {
    workspace.api.each(&workspace.path("/runs"), "message")
}

#[test]
fn a_diamond_runs_its_last_workspace_once_and_a_cycle_is_refused() {
    story_per_database(|setup| {
        let site = Site::start(setup, &[]);
        let [top, quick, slow, last] = ["top", "quick", "slow", "last"].map(|name| changing(&site, name));
        slow.update(json!({"auto-apply-run-trigger": false, "auto-apply": true}));
        for (source, workspace) in [(&top, &quick), (&top, &slow), (&quick, &last), (&slow, &last), (&top, &last)] {
            workspace.follow(source, json!({})).ok();
        }
        top.follow(&last, json!({})).is_refused(422, "That would make a cycle: top → last → top.");
        top.follow(&top, json!({})).is_refused(422, "cycle");
        last.follow(&top, json!({})).is_refused(422, "already a source");

        top.apply().reaches("applied");
        quick.run_number(1).reaches("applied");
        let waiting = slow.run_number(1).reaches("planned");
        site.settle();
        assert_eq!(messages(&last), [""; 0]);
        waiting.confirm("+1 ~0 -0").reaches("applied");
        last.run_number(1).reaches("applied");
        site.settle();
        assert_eq!(messages(&last), ["Triggered by quick, slow, top"]);
    });
}

#[test]
fn a_failed_apply_starts_nothing_and_neither_do_unchanged_outputs_where_that_is_asked() {
    story(|setup| {
        let site = Site::start(setup, &[]);
        let [source, eager, choosy] = ["source", "eager", "choosy"].map(|name| changing(&site, name));
        eager.follow(&source, json!({})).ok();
        choosy.follow(&source, json!({"only-if-outputs-change": true})).ok();
        let started = || {
            site.settle();
            [&eager, &choosy].map(|workspace| {
                workspace
                    .runs()
                    .iter()
                    .map(|run| wait_until("its end", || run::FINAL.contains(&run.status().as_str())))
                    .count()
            })
        };

        source.upload(&files::provisioning("exit 1")).apply().reaches("errored");
        source.run().reaches("planned").act("discard").ok();
        assert_eq!(started(), [0, 0]);
        source.upload(&files::provisioning("true")).apply().reaches("applied");
        assert_eq!(started(), [1, 0]);
        source.upload(&workload("hello")).apply().reaches("applied");
        assert_eq!(started(), [2, 1]);
    });
}

#[test]
fn the_map_has_the_outputs_that_are_really_read_and_a_plan_names_their_readers() {
    story(|setup| {
        let site = Site::start(setup, &[]);
        let [network, app, idle] = ["network", "app", "idle"].map(|name| changing(&site, name));
        network.update(json!({"global-remote-state": true}));
        network.apply().reaches("applied");
        let reading = r#"data "terraform_remote_state" "network" {
          backend = "remote"
          config  = { hostname = "HOST", organization = "acme", workspaces = { name = "network" } }
        }"#;
        app.upload(&workload("hello").with("read.tf", reading.replace("HOST", site.url.trim_start_matches("http://"))))
            .apply()
            .reaches("applied");
        let links = |api: &api::Api| {
            let ends =
                |link: &Value| ["source", "workspace"].map(|end| text(&link["relationships"][end]["data"]["id"]));
            Vec::from_iter(api.all("organizations/acme/workspace-links").iter().map(ends))
        };
        assert_eq!(links(&site.api), [[network.id.clone(), app.id.clone()]]);

        let run = network.set("name", "again").run().reaches("planned");
        let page = site.pages().read(&run.page);
        assert_has(page.split("id=\"readers\"").nth(1).unwrap(), &format!("{}\">app</a>.", app.page("")));
        assert_lacks(&page, &idle.page(""));
        let reader = site.member("reader", &[&site.team_on("network", &network.id, "read")]);
        assert_has(&reader.pages.read(&run.page), "1 that you cannot see");
        assert_eq!(links(&reader.api).len(), 0);

        app.upload(&workload("hello")).set("name", "alone").apply().reaches("applied");
        wait_until("the link to go", || links(&site.api).is_empty());
    });
}
