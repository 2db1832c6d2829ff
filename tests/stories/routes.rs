//! What must hold for every route. The lists come from the program, so a new route is tested without anyone remembering to.

use crate::support::api::{Api, send};
use crate::support::pages::Pages;
use crate::support::process::{command, succeed};
use crate::support::site::PASSWORD;
use crate::support::*;

/// The method, path and description of each operation that takes a token.
fn operations(document: &Value) -> Vec<(String, String, Value)> {
    let of_path = |(path, methods): (&String, &Value)| {
        let methods = methods.as_object().unwrap().iter().filter(|(_, operation)| !operation["security"].is_null());
        methods.map(|(method, operation)| (method.to_uppercase(), path.clone(), operation.clone())).collect::<Vec<_>>()
    };
    let all: Vec<_> = document["paths"].as_object().unwrap().iter().flat_map(of_path).collect();
    assert!(all.len() > 100, "{all:?}");
    all
}

fn pages() -> Vec<(String, String)> {
    let files = walkdir::WalkDir::new(files::tests_directory().with_file_name("web")).into_iter().flatten();
    let files = files.filter(|file| file.path().extension().is_some_and(|kind| kind == "rs"));
    let route = |line: &str| {
        let (method, path) = line.strip_prefix("#[")?.strip_suffix("\")]")?.split_once("(\"/app/")?;
        Some((method.to_uppercase(), format!("/app/{path}")))
    };
    let all: Vec<_> = files
        .flat_map(|file| std::fs::read_to_string(file.path()).unwrap().lines().filter_map(route).collect::<Vec<_>>())
        .collect();
    assert!(all.len() > 50, "{all:?}");
    all
}

/// Fills in a route's parameters with things that exist in `acme`.
fn addresser(site: &Site) -> impl Fn(&str) -> String + use<> {
    let (workspace, api) = (site.workspace("private"), &site.api);
    workspace.upload(&workload("hello")).set("name", "x");
    let cli = Terminal::in_workspace(site, terminal::CLOUD, "private", &workload("hello")).0;
    // Only a CLI's run has a redacted plan, and only a CLI's state a JSON rendering.
    cli.run("apply -auto-approve");
    cli.run("taint terraform_data.greeting");
    let (run, first) = (workspace.last_run().id, |path: &str| text(&api.all(path)[0]["id"]));
    let (user, set) = (
        text(&api.get("account/details").ok()["data"]["id"]),
        api.create("organizations/acme/varsets", json!({"name": "Set"})),
    );
    let shared = api.create(&format!("varsets/{set}/relationships/vars"), json!({"key": "k", "category": "env"}));
    api.send("POST", &workspace.path("/relationships/tags"), json!([{"attributes": {"name": "tagged"}}])).ok();
    api.post("organizations/acme/authentication-token", json!({})).ok();
    let ids = [
        ("relationships/vars {set}/variables", shared),
        ("vars variables", first(&workspace.path("/vars"))),
        ("varsets variable-sets", set.clone()),
        ("state-versions states", text(&workspace.state_versions("finalized")[0]["id"])),
        ("state-version-outputs outputs", first(&workspace.path("/current-state-version-outputs"))),
        ("authentication-tokens tokens", first(&format!("users/{user}/authentication-tokens"))),
        ("users", user),
        ("configuration-versions", first(&workspace.path("/configuration-versions"))),
        ("projects", first("organizations/acme/projects")),
        ("tags", first("organizations/acme/tags")),
        ("ssh-keys", api.create("organizations/acme/ssh-keys", json!({"name": "Key", "value": "text"}))),
        ("comments", api.create(&format!("runs/{run}/comments"), json!({"body": "Fine"}))),
        ("run-events", first(&format!("runs/{run}/run-events"))),
        ("plans", run.replacen("run", "plan", 1)),
        ("applies", run.replacen("run", "apply", 1)),
        ("runs", run),
        ("workspaces", workspace.id.clone()),
    ];
    move |route| {
        let mut path = route.replace("{variable}", "{id}");
        for (kind, id) in ids.iter().flat_map(|(kinds, id)| kinds.split(' ').map(move |kind| (kind, id))) {
            path = path.replace(&format!("/{kind}/{{id}}"), &format!("/{kind}/{id}"));
        }
        let names = [
            ("{organization}", "acme"),
            ("{workspace}", "private"),
            ("{name}", "private"),
            ("{set}", &set),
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
        let body = json!({"relationships": {"workspace": {"data": {"id": site.existing("private").id}}}});

        let document = nobody.get("openapi.json").ok();
        let paths = document["paths"].as_object().unwrap().iter();
        let open =
            paths.filter(|(_, methods)| methods.as_object().unwrap().values().any(|one| one["security"].is_null()));
        assert_eq!(
            open.map(|(path, _)| path).filter(|path| !path.starts_with("/signed/")).collect::<Vec<_>>(),
            ["/ping"]
        );
        let (operations, pages) = (operations(&document), pages());
        for (method, route, _) in &operations {
            let status = |api: &Api| api.send(method, &address(route)[1..], body.clone()).status;
            assert_eq!(status(&nobody), 401, "{method} {route}");
            if !["/organizations", "/account/details"].contains(&route.as_str()) {
                assert_eq!(status(&stranger), 404, "{method} {route}");
            }
        }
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
        for (_, route, _) in operations.iter().filter(|(method, ..)| method == "GET") {
            assert_eq!(site.api.get(&address(route)[1..]).status, 200, "{route}");
        }
        for (_, route) in pages.iter().filter(|(method, route)| method == "GET" && !route.ends_with("/authorize")) {
            assert!(own_pages.request("GET", &address(route)).send().unwrap().status().as_u16() < 400, "{route}");
        }
    });
}

/// The names in a schema's `properties`.
fn properties(document: &Value, schema: &Value) -> Vec<String> {
    let schema = schema["$ref"].as_str().map_or(schema, |place| document.pointer(&place[1..]).unwrap());
    schema["properties"].as_object().into_iter().flatten().map(|(name, _)| name.clone()).collect()
}

#[test]
fn bad_input_is_named_and_never_a_server_error() {
    story_per_database(|setup| {
        let site = Site::start(setup, &[]);
        let (address, document) = (addresser(&site), site.api.get("openapi.json").ok());
        let workspace = json!({"data": {"id": site.existing("private").id}});
        let odd_texts = [
            "",
            " ",
            "a\0b",
            "%_\\'\"",
            "\u{202e}😀",
            "../..",
            "-1",
            "99999999999999999999",
            "2026-13-40T00:00:00Z",
            &"x".repeat(5000),
        ];
        let odd_values: Vec<_> = odd_texts
            .iter()
            .flat_map(|text| [json!(text), json!([text])])
            .chain([json!(-1), json!(u64::MAX), json!(true), json!(null), json!({})])
            .collect();
        let (mut failures, mut fields) = (Vec::new(), 0);
        let mut operations = operations(&document);
        // Names are changed last, since other addresses have them.
        operations.sort_by_key(|(method, route, _)| {
            (method == "PATCH", route.ends_with("{organization}"), route.starts_with("/workspaces"))
        });
        for (method, route, operation) in operations {
            let path = address(&route)[1..].to_owned();
            let mut check = |what: &str, answer: api::Answer, must_name: Option<&str>| {
                let is_named = |name| (400..500).contains(&answer.status) && answer.body.contains(name);
                if answer.status >= 500 || !must_name.is_none_or(is_named) {
                    failures.push(format!("{method} {route} with {what:.200}: {} {:.300}", answer.status, answer.body));
                }
            };
            for parameter in operation["parameters"].as_array().unwrap() {
                let name = text(&parameter["name"]);
                for odd in odd_texts {
                    let request = match parameter["in"] == "query" {
                        true => site.api.request(&method, &path).query(&[(&name, odd)]),
                        false => {
                            let encoded: String =
                                format!("{odd}?").bytes().map(|byte| format!("%{byte:02X}")).collect();
                            site.api.request(&method, &address(&route.replace(&format!("{{{name}}}"), &encoded))[1..])
                        }
                    };
                    check(&format!("{name}={odd:?}"), send(request), None);
                }
            }
            let data = &operation["requestBody"]["content"]["application/vnd.api+json"]["schema"]["properties"]["data"];
            if data.is_null() {
                continue;
            }
            check("half a document", send(site.api.request(&method, &path).body("{\"data\":")), Some("JSON"));
            check("a number for data", site.api.send(&method, &path, json!(7)), Some("data"));
            if data["type"] == "array" {
                for odd in &odd_values {
                    check(&odd.to_string(), site.api.send(&method, &path, json!([{"id": odd}])), None);
                    check(
                        &odd.to_string(),
                        site.api.send(&method, &path, json!([{"attributes": {"key": odd, "name": odd}}])),
                        None,
                    );
                }
                continue;
            }
            // What some route or other requires, so that the odd value gets as far as the database.
            let usual = |n| json!({"name": format!("new-{fields}-{n}"), "key": format!("k{fields}_{n}"), "category": "env", "email": "ops@example.com", "value": "v", "body": "b", "plan-only": true, "serial": 9, "md5": workspace::md5("")});
            let usual = |n| if method == "POST" { usual(n) } else { json!({}) };
            let mut requests = Vec::new();
            for (index, name) in properties(&document, &data["properties"]["attributes"]).into_iter().enumerate() {
                for (n, value) in [json!(0.5)].iter().chain(&odd_values).enumerate() {
                    let mut attributes = usual(index * 100 + n);
                    attributes[&name] = value.clone();
                    requests.push((
                        json!({"attributes": attributes, "relationships": {"workspace": workspace}}),
                        (n == 0).then(|| name.clone()),
                    ));
                }
            }
            for name in properties(&document, &data["properties"]["relationships"]) {
                for wrong in [json!(7), json!({"id": "no-such-thing"}), json!([{"id": "no-such-thing"}])] {
                    let mut relationships = json!({"workspace": workspace});
                    relationships[&name] = json!({"data": wrong});
                    requests
                        .push((json!({"attributes": usual(9999), "relationships": relationships}), Some(name.clone())));
                }
            }
            for (data, must_name) in requests {
                fields += usize::from(must_name.is_some());
                check(&format!("{must_name:?} {data}"), site.api.send(&method, &path, data), must_name.as_deref());
            }
        }
        assert!(failures.is_empty() && fields > 100, "of {fields} fields:\n{}", failures.join("\n"));
    });
}

#[test]
fn the_openapi_document_is_valid() {
    let site = Site::start(Setup { engine: "tofu", postgres: false }, &["--workers", "0"]);
    std::fs::write(site.path("openapi.json"), site.api.get("openapi.json").body).unwrap();
    let verdict = succeed(command(python_tool("openapi-spec-validator")).arg(site.path("openapi.json")));
    assert!(verdict.ends_with(": OK"), "{verdict}");
}
