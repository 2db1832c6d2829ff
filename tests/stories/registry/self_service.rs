//! Workspaces that are made from a form.

use crate::support::api::Answer;
use crate::support::browser::browse;
use crate::support::*;

#[test]
fn someone_with_no_hcl_fills_in_a_form_and_later_moves_to_a_newer_version() {
    story(|setup| {
        let site = Site::start(setup, &[]);
        site.api.patch("organizations/acme", json!({"default-engine": setup.engine})).ok();
        let project = site.project("Shops");
        site.member("developer", &[&site.team_on("developers", &project, "maintain")]);
        let uses = json!({"projects": {"data": [{"id": project}]}});
        let set = site.api.send(
            "POST",
            "organizations/acme/varsets",
            json!({"attributes": {"name": "Region"}, "relationships": uses}),
        );
        let variable = json!({"key": "region", "value": "north", "category": "terraform"});
        site.api.post(&format!("varsets/{}/relationships/vars", text(&set.ok()["data"]["id"])), variable).ok();
        let newer = workload("storefront")
            .with("cdn.tf", "variable \"cdn\" { type = bool }\noutput \"cdn\" { value = var.cdn }");
        for (name, files) in [("first", workload("storefront")), ("second", newer)] {
            std::fs::write(site.path(name), files.archive()).unwrap();
        }
        browse(
            &site,
            "self_service.js",
            json!({"first": site.path("first"), "second": site.path("second"), "secrets": ["key-canary"]}),
        );
        let shop = json!({
            "title": "${file(\"/etc/passwd\")} <b>", "region": "north", "size": "large", "replicas": 3,
            "domains": ["a.example", "%{ if x }$${y}"], "labels": {"team": "${z}"}, "limits": {"cpu": 2, "burst": null},
        });
        assert_eq!(site.existing("boutique").outputs(), json!({"shop": shop, "has_key": true, "cdn": true}));
    });
}

#[test]
fn answers_are_checked_and_the_project_s_rules_hold() {
    story_per_database(|setup| {
        let site = Site::start(setup, &[]);
        let (module, project) = (site.module("storefront"), site.project("Guarded"));
        site.api.patch(&format!("projects/{project}"), json!({"required-approvals": 1})).ok();
        site.policy_set(
            json!({"name": "All", "global": true}),
            &[&site.policy("Careful", "advisory", automation::NO_CREATING)],
        );
        module.publish("1.0.0", &workload("storefront")).ok();
        let regions = json!({"data": [{"attributes": {"variable-name": "region", "options": ["north", "south"]}}]});
        let offer = format!("no-code-modules/{}", module.offer(json!({"variable-options": regions})));
        let developer = site.member("developer", &[&site.team_on("developers", &project, "maintain")]).api;
        let send = |path: &str, variables: Value| -> Answer {
            let pairs = variables.as_object().unwrap().iter();
            let members =
                Value::from_iter(pairs.map(|(key, value)| json!({"attributes": {"key": key, "value": value}})));
            let relationships = json!({"project": {"data": {"id": project}}, "vars": {"data": members}});
            developer.send(
                "POST",
                path,
                json!({"attributes": {"name": "shop", "engine": setup.engine}, "relationships": relationships}),
            )
        };
        let path = format!("{offer}/workspaces");
        let refusal = send(&path, json!({"replicas": "many", "region": "east", "colour": "red", "limits": "{}"}));
        for words in [
            "replicas must be a number",
            "region must be one of: north, south",
            "no input colour",
            "limits needs",
            "title is required",
        ] {
            refusal.is_refused(422, words);
        }
        assert_eq!(site.api.all("organizations/acme/workspaces").len(), 0);

        let workspace =
            Workspace::new(&developer, &send(&path, json!({"title": "Shop", "region": "south"})).ok()["data"]);
        let run = workspace.run_number(1).confirm("+1 ~0 -0").reaches("confirmed");
        assert_has(&run.verdicts(), "(advisory): failed");
        site.api.post(&format!("runs/{}/actions/approve", run.id), json!({})).ok();
        run.reaches("applied");
        wait_until("the use", || module.users() == ["shop 1.0.0"]);

        module
            .publish("2.0.0", &workload("storefront").with("more.tf", "resource \"terraform_data\" \"more\" {}"))
            .ok();
        module.publish("3.0.0-beta", &workload("hello")).ok();
        module.deprecate("1.0.0", "Old.");
        send(&format!("{path}/{}/upgrade", workspace.id), json!({})).ok();
        let upgrade = workspace.run_number(2).reaches("planned_and_saved");
        assert_eq!(upgrade.counts("plan"), "+1 ~0 -0");
        upgrade.act("discard").ok();
        assert_has(
            &workspace.run().is_empty().log("plan"),
            "Version 1.0.0 of the module acme/storefront/null is deprecated.",
        );

        module.publish("2.1.0", &workload("storefront").with("README.md", "Only the words are new.")).ok();
        let (pages, page) = (site.pages(), workspace.page("/upgrade"));
        pages.submit(&page, &[("version", "2.0.0")]).is_refused(409, "is now 2.1.0");
        workspace.variable(json!({"key": "replicas", "value": "null", "hcl": true}));
        assert_eq!(pages.submit(&page, &[("version", "2.1.0"), ("input.replicas", "")]).status, 303);
        assert_has(&site.api.get(&workspace.path("/vars")).body, "replicas");
        workspace.run_number(4).reaches("planned_and_saved").act("discard").ok();
        workspace.set("replicas", "1");
        send(&format!("{path}/{}/upgrade", workspace.id), json!({"replicas": ""})).ok();
        let empty = workspace.run_number(5).reaches("planned_and_saved");
        assert_eq!(empty.counts("plan"), "+0 ~0 -0");
        empty.act("apply").ok();
        site.api.post(&format!("runs/{}/actions/approve", empty.id), json!({})).ok();
        wait_until("the new version", || module.users() == ["shop 2.1.0"]);
        module.deprecate("2.1.0", "A mistake.");
        assert_has(&pages.read(&page), "Change the answers of shop");
        assert!(site.audit().contains(&"developer workspace.set_up".to_owned()));

        site.api.patch(&offer, json!({"enabled": false})).ok();
        send(&path, json!({})).is_refused(409, "not marked as ready to use");
        site.api.delete(&module.path("")).ok();
        wait_until("its blobs to be released", || site.sql("SELECT owner FROM blobs WHERE role = 'module'").is_empty());
        workspace.run().is_empty();
    });
}
