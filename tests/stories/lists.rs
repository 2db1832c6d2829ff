//! What lists show, count and say when they are empty.

use crate::support::git::Repository;
use crate::support::*;

#[test]
fn lists_and_the_inbox_follow_each_workspaces_current_run() {
    story_per_database(|setup| {
        let site = Site::start(setup, &["--allow-local-repos"]);
        let (owner, repository) = (site.member("owner", &[&site.owners()]), Repository::local());
        let names = |query: &str| site.api.each(&format!("organizations/acme/workspaces?{query}"), "name");
        let with_status = |status: &str| names(&format!("filter[current-run][status]={status}"));
        let runs = |query: &str| site.api.each(&format!("organizations/acme/runs?{query}"), "message");
        let (sha, [_, broken]) =
            (repository.push_old(&workload("hello")), ["idle", "broken"].map(|name| site.workspace(name)));
        let waiting = site.workspace_with(json!({"name": "waiting", "vcs-repo": {"identifier": repository.url}}));

        broken.upload(&config("not HCL")).run_with(json!({"message": "Break"})).reaches("errored");
        let first = waiting.run_with(json!({"message": "First"})).reaches("planned");
        let second = waiting.run_with(json!({"message": "Second"})).reaches("pending");
        assert_eq!([with_status("errored"), with_status("planned,pending")], [["broken"], ["waiting"]]);
        assert_eq!(with_status("pending"), [""; 0]);
        assert_eq!(names("sort=-current-run.created-at"), ["waiting", "broken", "idle"]);
        assert_eq!(names("sort=current-run.created-at"), ["broken", "waiting", "idle"]);
        assert_eq!(owner.inbox(), ["confirm waiting", "failed broken"]);

        for query in [
            "filter[status_group]=non_final".to_owned(),
            "filter[status]=pending,planned".to_owned(),
            "filter[workspace_names]=waiting".to_owned(),
            format!("search[commit]={}", &sha[..4]),
            format!("search[commit]={}", sha.to_uppercase()),
            format!("search[basic]={}", &sha[..9]),
        ] {
            assert_eq!(runs(&query), ["Second", "First"], "{query}");
        }
        assert_eq!(runs("filter[status]=errored,planned&search[user]=ADMIN"), ["First", "Break"]);
        assert_eq!(runs(&format!("search[commit]={}x", &sha[..7])), [""; 0]);

        let shown = |which: &str| {
            let page = owner.pages.read(&format!("/app/acme/runs?show={which}"));
            ["Break", "First"].map(|message| page.contains(&format!(">{message}<")))
        };
        assert_eq!(["all", "unfinished", "failed"].map(shown), [[true, true], [false, true], [true, false]]);

        first.confirm("+1 ~0 -0");
        second.reaches("planned_and_finished");
        broken.upload(&workload("hello")).run_with(json!({"plan-only": true})).reaches("planned_and_finished");
        assert_eq!([with_status("errored"), with_status("planned_and_finished")], [["broken"], ["waiting"]]);
        broken.apply().reaches("applied");
        assert_eq!(names("sort=-current-run.created-at"), ["broken", "waiting", "idle"]);
        assert_eq!((with_status("applied"), owner.inbox()), (vec!["broken".to_owned()], Vec::new()));
    });
}

#[test]
fn a_total_is_right_on_every_page() {
    story_per_database(|setup| {
        let site = Site::start(setup, &["--workers", "0"]);
        (0..5).for_each(|n| _ = (site.workspace(&format!("part-{n}")), site.project(&format!("part-{n}"))));
        for list in ["workspaces?search[name]=part", "projects?q=part"] {
            for (size, number, shown) in [(2, 1, 2), (2, 3, 1), (2, 4, 0), (5, 1, 5), (5, 2, 0), (9, 1, 5)] {
                let page =
                    site.api.get(&format!("organizations/acme/{list}&page[size]={size}&page[number]={number}")).ok();
                let found = (page["data"].as_array().unwrap().len(), &page["meta"]["pagination"]["total-count"]);
                assert_eq!(found, (shown, &json!(5)), "{list}, page {number} of size {size}");
            }
        }
    });
}

#[test]
fn both_sides_are_told_when_approvers_have_no_access() {
    story_per_database(|setup| {
        let site = Site::start(setup, &["--workers", "0"]);
        let (team, pages) = (site.team("reviewers"), site.pages());
        let workspace =
            site.workspace_with(json!({"name": "app", "required-approvals": 1, "approver-team-ids": [team]}));
        let reviewer = site.member("reviewer", &[&team]);
        let told = || {
            let (access, list) = (pages.read(&workspace.page("/access")), reviewer.pages.read("/app/acme/workspaces"));
            [access.contains("reviewers cannot approve yet"), list.contains("No workspace is open to you")]
        };
        assert_eq!(told(), [true, true]);
        site.api.give(&team, &workspace.id, json!({"access": "read"})).ok();
        assert_eq!(told(), [false, false]);
    });
}
