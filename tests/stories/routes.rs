//! What must hold for every route. The lists come from the program, so a new route is tested without anyone remembering to.

use crate::support::addresses::Addresses;
use crate::support::api::send;
use crate::support::process::{command, succeed};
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

/// The names in a schema's `properties`.
fn properties(document: &Value, schema: &Value) -> Vec<String> {
    let schema = schema["$ref"].as_str().map_or(schema, |place| document.pointer(&place[1..]).unwrap());
    schema["properties"].as_object().into_iter().flatten().map(|(name, _)| name.clone()).collect()
}

#[test]
fn bad_input_is_named_and_never_a_server_error() {
    story_per_database(|setup| {
        let site = Site::start(setup, addresses::FLAGS);
        let (addresses, document) = (Addresses::make(&site), site.api.get("openapi.json").ok());
        let address = |route: &str| addresses.fill(route);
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

/// Each address names something real, so that the generated documents get past the lookup.
#[test]
fn schemathesis_finds_no_server_error() {
    story_per_database(|setup| {
        let site = Site::start(setup, addresses::FLAGS);
        let (addresses, mut document) = (Addresses::make(&site), site.api.get("openapi.json").ok());
        let (mut paths, mut count) = (json!({}), 0);
        for (method, route, mut operation) in operations(&document) {
            operation["parameters"].as_array_mut().unwrap().retain(|parameter| parameter["in"] != "path");
            paths[addresses.fill(&route)][method.to_lowercase()] = operation;
        }
        document["paths"] = paths;
        std::fs::write(site.path("openapi.json"), document.to_string()).unwrap();
        // What renames or removes comes last.
        for methods in ["GET", "POST|PUT", "PATCH", "DELETE"] {
            site.api.get("account/details").ok();
            let mut run = command(python_tool("schemathesis"));
            run.args([
                "run",
                "openapi.json",
                "--checks=not_a_server_error",
                "--phases=fuzzing",
                "--seed=1",
                "--no-shrink",
            ]);
            run.args(["--suppress-health-check=all", "--request-timeout=120", "--include-method-regex", methods]);
            run.args(["--max-examples", if is_full() { "6" } else { "3" }, "--url", &format!("{}/api/v2", site.url)]);
            let report = succeed(
                run.args(["--header", &format!("Authorization: Bearer {}", site.api.token)]).current_dir(site.path("")),
            );
            count += report.split("Tested: ").nth(1).unwrap().lines().next().unwrap().parse::<usize>().unwrap();
        }
        assert!(count > 200, "{count} operations");
    });
}
