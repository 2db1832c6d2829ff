//! Reading the audit trail.

use crate::support::api::send;
use crate::support::pages::Pages;
use crate::support::workspace::bare_state;
use crate::support::*;

const EVENTS: &str = "organizations/acme/audit-events";

#[test]
fn an_event_has_who_what_when_and_from_where_and_never_a_secret() {
    story_per_database(|setup| {
        let site = Site::start(setup, &["--workers", "0", "--trusted-proxy", "127.0.0.1"]);
        let (workspace, root) = (site.workspace("app"), site.site_admin());
        let latest = |query: &str| site.api.all(&format!("{EVENTS}?{query}"))[0]["attributes"].clone();
        let sides = |event: &Value, field: &str| ["before", "after"].map(|side| event["details"][side][field].clone());
        let change =
            site.api.request("PATCH", &workspace.path("")).json(&json!({"data": {"attributes": {"auto-apply": true}}}));
        send(change.header("x-forwarded-for", "192.0.2.66, 198.51.100.7")).ok();
        let event = latest("filter[action]=workspace.up");
        assert_eq!(
            ["actor-name", "address", "target-name"].map(|field| text(&event[field])),
            ["admin", "198.51.100.7", "app"]
        );
        assert_eq!(sides(&event, "auto_apply"), [false, true]);

        workspace.set("region", "canary-north").set("region", "canary-south");
        assert_eq!(sides(&latest("filter[about]=APP"), "value"), ["canary-north", "canary-south"]);
        assert_eq!(site.traces_of("canary-north"), [""; 0]);
        workspace.variable(json!({"key": "region", "category": "terraform", "sensitive": true}));
        assert_lacks(&json!(site.api.all(EVENTS)).to_string(), "canary-");
        for value in ["secret-one", "secret-two"] {
            workspace.variable(json!({"key": "password", "value": value, "category": "env", "sensitive": true}));
        }
        assert_eq!(sides(&latest(""), "value"), ["(sensitive, version 1)", "(sensitive, version 2)"]);
        workspace.write_state(&bare_state(1, "note")).ok();
        workspace.state();
        assert_eq!(
            ["action", "workspace"].map(|field| text(&latest("filter[actor]=Admin")[field])),
            ["state.download", "app"]
        );
        assert_eq!(
            [
                site.api.all(&format!("{EVENTS}?since=2999-01-01")).len(),
                site.api.all(&format!("{EVENTS}?until=2001-01-01")).len()
            ],
            [0, 0]
        );
        site.api.get(&format!("{EVENTS}?since=yesterday")).is_refused(422, "must look like");

        Pages::signed_out(&site.url).post("/sign-in", &[("username", "admin"), ("password", "secret-guess")]);
        assert_eq!(
            root.api.each("admin/audit-events?filter[action]=user.sign", "action"),
            ["user.sign_in_failed", "user.sign_in"]
        );
        workspace.set("zone", "plain-east");
        let everything = root.api.get("admin/audit-events/export?format=json").body;
        assert_has(&everything, "plain-east");
        assert_lacks(&everything, "secret-");
    });
}

#[test]
fn an_export_is_whole_and_keeps_formulas_and_markup_as_text() {
    story_per_database(|setup| {
        let site = Site::start(setup, &["--workers", "0"]);
        let (formula, markup) = ("=HYPERLINK(\"x\";\"é\")", "<script>alert(1)</script>");
        site.api.patch(&format!("teams/{}", site.team(markup)), json!({"sso-team-id": markup})).ok();
        let team = site.team(formula);
        for round in 0..210 {
            let change = site
                .api
                .request("PATCH", &format!("teams/{team}"))
                .json(&json!({"data": {"attributes": {"sso-team-id": round.to_string()}}}));
            send(change.header("x-forwarded-for", "192.0.2.66")).ok();
        }
        let (pages, query) = (site.pages(), format!("about={team}"));
        let file = pages.read(&format!("/app/acme/audit/export?format=csv&{query}"));
        let rows: Vec<_> = csv::Reader::from_reader(file.as_bytes()).into_records().map(Result::unwrap).collect();
        assert_eq!(rows.len(), 210);
        assert_eq!([&rows[209][4], &rows[209][7]], ["127.0.0.1", &format!("'{formula}")]);
        let events: Value =
            serde_json::from_str(&pages.read(&format!("/app/acme/audit/export?format=json&{query}"))).unwrap();
        assert_eq!([0, 209].map(|at| text(&events[at]["details"]["after"]["sso_group"])), ["209", "0"]);
        assert_eq!(site.audit().last().unwrap(), "admin audit.export");
        assert_has(&pages.read(&format!("/app/acme/audit?{query}&page=5")), "<del>(none)</del> → 0");
        let page = pages.read("/app/acme/audit?action=team.update&page=5");
        assert!(page.contains("&#60;script&#62;alert") && !page.contains(markup));

        let reader = site.api.token_at("organizations/acme/authentication-token?token=audit-trails");
        let page = reader.get("organization/audit-trail?page[size]=1&page[number]=4").ok();
        assert_eq!(page["pagination"]["total_count"], site.api.all(EVENTS).len());
        let (resource, auth) = (&page["data"][0]["resource"], &page["data"][0]["auth"]);
        assert_eq!(
            [&resource["type"], &resource["action"], &resource["id"], &auth["description"]],
            ["team", "update", &team, "admin"]
        );
        let since = reader.get(&format!("organization/audit-trail?since={}", text(&page["data"][0]["timestamp"]))).ok();
        assert_eq!(since["pagination"]["total_count"], 3);
    });
}
