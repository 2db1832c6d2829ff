//! The shape of the API, and who may use it.

use crate::support::api::{Api, send};
use crate::support::pages::Pages;
use crate::support::site::PASSWORD;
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

/// Every route that the source declares, so that a new one is tested without anyone remembering to.
fn declared_routes(source: &str) -> Vec<(String, String)> {
    let files = walkdir::WalkDir::new(files::tests_directory().with_file_name(source)).into_iter().flatten();
    let files = files.filter(|file| file.path().extension().is_some_and(|kind| kind == "rs"));
    let route = |line: &str| {
        let (method, path) = line.strip_prefix("#[")?.strip_suffix("\")]")?.split_once("(\"/")?;
        Some((method.to_uppercase(), format!("/{path}")))
    };
    files
        .flat_map(|file| std::fs::read_to_string(file.path()).unwrap().lines().filter_map(route).collect::<Vec<_>>())
        .collect()
}

/// Fills in a route's parameters with things that exist in `acme`.
fn addresser(site: &Site) -> impl Fn(&str) -> String + use<> {
    let workspace = site.workspace("private");
    let run = workspace.upload(&workload("hello")).set("name", "x").apply().reaches("applied");
    let first = |path: &str| text(&site.api.all(path)[0]["id"]);
    let user = text(&site.api.get("account/details").ok()["data"]["id"]);
    let (variable, state) = (first(&workspace.path("/vars")), text(&workspace.state_versions("finalized")[0]["id"]));
    let (output, token) = (
        first(&workspace.path("/current-state-version-outputs")),
        first(&format!("users/{user}/authentication-tokens")),
    );
    let ids = [
        ("vars", variable.clone()),
        ("variables", variable),
        ("state-versions", state.clone()),
        ("states", state),
        ("state-version-outputs", output.clone()),
        ("outputs", output),
        ("authentication-tokens", token.clone()),
        ("tokens", token),
        ("users", user),
        ("configuration-versions", first(&workspace.path("/configuration-versions"))),
        ("plans", run.id.replacen("run", "plan", 1)),
        ("applies", run.id.replacen("run", "apply", 1)),
        ("runs", run.id),
        ("workspaces", workspace.id.clone()),
    ];
    move |route| {
        let path = ids.iter().fold(route.to_owned(), |path, (kind, id)| {
            path.replace(&format!("/{kind}/{{id}}"), &format!("/{kind}/{id}"))
        });
        let names = [
            ("/organizations/{name}", "/organizations/acme"),
            ("/{workspace}/vars", &format!("/{}/vars", workspace.id)),
            ("{organization}", "acme"),
            ("{workspace}", "private"),
            ("{name}", "private"),
            ("{change}", "lock"),
            ("{decision}", "cancel"),
            ("{phase}", "plan"),
        ];
        let path = names.iter().fold(path, |path, (parameter, value)| path.replace(parameter, value));
        assert_lacks(&path, "{");
        path + "?filter[organization][name]=acme&filter[workspace][name]=private"
    }
}

#[test]
fn every_route_is_closed_to_strangers() {
    story_per_database(|setup| {
        let site = Site::start(setup, &[]);
        let (address, stranger, nobody) = (addresser(&site), site.user("stranger"), Api::new(&site.url, "wrong"));
        let (their_pages, no_pages) = (Pages::sign_in(&site.url, "stranger", PASSWORD), Pages::signed_out(&site.url));
        let (own_pages, audit) = (site.pages(), site.audit());
        let workspace = site.api.get("organizations/acme/workspaces/private").ok()["data"]["id"].take();
        let body = json!({"data": {"relationships": {"workspace": {"data": {"id": workspace}}}}});

        let not_by_token = ["/ping", "/healthz", "/readyz", "/signed/", "/webhooks/", "/leases/", "/hello"];
        let routes: Vec<_> = declared_routes("server")
            .into_iter()
            .filter(|(_, route)| !not_by_token.iter().any(|open| route.starts_with(open)))
            .collect();
        assert!(routes.len() > 40, "{routes:?}");
        for (method, route) in &routes {
            let status = |api: &Api| send(api.request(method, &address(route)[1..]).json(&body)).status;
            assert_eq!(status(&nobody), 401, "{method} {route}");
            if !["/organizations", "/account/details"].contains(&route.as_str()) {
                assert_eq!(status(&stranger), 404, "{method} {route}");
            }
        }
        let pages: Vec<_> =
            declared_routes("web").into_iter().filter(|(_, route)| route.starts_with("/app/")).collect();
        assert!(pages.len() > 25, "{pages:?}");
        for (method, route) in &pages {
            let path = address(route);
            assert!(
                send(no_pages.request(method, &path)).header("location").starts_with("/sign-in"),
                "{method} {route}"
            );
            if route.contains('{') {
                let answer = if method == "GET" {
                    their_pages.get(&path)
                } else {
                    their_pages.submit(&path, &[("change", "lock"), ("decision", "cancel")])
                };
                assert_eq!(answer.status, 404, "{method} {route}");
            }
            if method == "POST" {
                assert_eq!(send(own_pages.request(method, &path)).status, 403, "{route} without its form token");
            }
        }
        for token in [&site.api.token, "wrong"] {
            assert_eq!(
                send(nobody.client.get(format!("{}/api/worker/v1/hello", site.url)).bearer_auth(token)).status,
                401
            );
        }
        assert_eq!(site.audit(), audit);

        // The addresses are real: their owner finds every one.
        for (_, route) in routes.iter().filter(|(method, _)| method == "GET") {
            assert_eq!(site.api.get(&address(route)[1..]).status, 200, "{route}");
        }
        for (_, route) in pages.iter().filter(|(method, _)| method == "GET") {
            assert!(own_pages.request("GET", &address(route)).send().unwrap().status().as_u16() < 400, "{route}");
        }
    });
}
