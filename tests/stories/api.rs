//! The shape of the API.

use crate::support::*;

#[test]
fn lists_are_paged_filtered_and_include_what_is_asked() {
    story(|setup| {
        let site = Site::start(setup, &[]);
        let workspaces = ["b_1", "A-1", "bx1", "c"].map(|name| site.workspace(name));
        let list = |query: &str| site.api.get(&format!("organizations/acme/workspaces?{query}"));
        let names = |query| {
            list(query).ok()["data"]
                .as_array()
                .unwrap()
                .iter()
                .map(|one| text(&one["attributes"]["name"]))
                .collect::<Vec<_>>()
        };
        assert_eq!(names("page[size]=1&junk=1"), ["A-1"]);
        assert_eq!(names("search[name]=B_"), ["b_1"]);
        let paging = json!({"current-page": 2, "page-size": 3, "prev-page": 1, "next-page": null, "total-pages": 2, "total-count": 4});
        assert_eq!(list("page[size]=3&page[number]=2").ok()["meta"]["pagination"], paging);
        list("page[size]=many").is_refused(400, "page[size]");
        list("include=nonsense").is_refused(400, "include parameter");

        let workspace = &workspaces[0];
        let run = workspace.upload(&workload("hello")).apply().reaches("applied");
        workspace.run().is_empty();
        assert_eq!(site.api.all(&workspace.path("/runs?filter[status]=applied,errored")).len(), 1);
        let answer = site.api.get(&format!("runs/{}?include=plan,apply,workspace,configuration_version", run.id));
        assert_eq!(
            [answer.header("content-type"), answer.header("tfp-api-version")],
            ["application/vnd.api+json", "2.6"]
        );
        let document = answer.ok();
        let kinds: Vec<_> = document["included"].as_array().unwrap().iter().map(|one| text(&one["type"])).collect();
        assert_eq!(kinds, ["applies", "configuration-versions", "plans", "workspaces"]);
        assert!(text(&document["data"]["attributes"]["status-timestamps"]["applied-at"]).ends_with('Z'));
        assert_eq!(
            site.api.get(&format!("{}/json-output", run.phase_path("plan"))).ok()["resource_changes"][0]["name"],
            "greeting"
        );

        // An offset means the same byte before and after the log has become a blob.
        wait_until("the logs to be compacted", || site.sql("SELECT phase FROM log_chunks").is_empty());
        let log = run.log("apply");
        assert!(log.starts_with("\u{2}\n\n\nApplying with") && log.ends_with("\n\u{3}"), "{log:?}");
        assert_eq!(run.read_log_at("apply", "offset=2&limit=10"), log[2..12]);
        assert_eq!(run.read_log_at("apply", &format!("offset={}", log.len())), "");
    });
}
