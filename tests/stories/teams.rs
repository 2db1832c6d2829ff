//! What teams give, and what their managers cannot give themselves.

use crate::support::workspace::bare_state;
use crate::support::*;

#[test]
fn two_pages_say_who_can_apply_and_what_a_person_can_reach() {
    story_per_database(|setup| {
        let site = Site::start(setup, &["--workers", "0"]);
        let (network, billing, project) =
            (site.workspace("network"), site.workspace("billing"), site.project("Platform"));
        network.move_to(&project).ok();
        let (platform, readers) =
            (site.team_on("<i>platform</i>", &project, "write"), site.team_on("readers", &network.id, "read"));
        site.api.give(&readers, &billing.id, json!({"access": "custom", "variables": "write"})).ok();
        let (both, _) = (site.member("both", &[&platform, &readers]), site.member("reader", &[&readers]));

        let people = site.api.all(&network.path("/people"));
        let line = |one: &Value| {
            let teams: Vec<_> =
                one["attributes"]["through"].as_array().unwrap().iter().map(|way| text(&way["team"])).collect();
            format!("{} {} {}", text(&one["attributes"]["username"]), one["attributes"]["can-apply"], teams.join(","))
        };
        assert_eq!(
            people.iter().map(line).collect::<Vec<_>>(),
            ["admin true owners", "both true <i>platform</i>,readers", "reader false readers"]
        );
        let page = site.pages().read(&network.page("/access"));
        assert_has(&page, "Write through &#60;i&#62;platform");
        let page = both.pages.read(&format!("/app/acme/members/{}", both.membership));
        for words in ["Every workspace in Platform", "billing", "Reads runs, edits variables"] {
            assert_has(&page, words);
        }
        assert_eq!(both.api.all(&format!("organization-memberships/{}/access", both.membership)).len(), 3);

        let listed = both.api.all("organizations/acme/workspaces");
        let may =
            |right: &str| listed.iter().map(|one| one["attributes"]["permissions"][right] == true).collect::<Vec<_>>();
        assert_eq!((may("can-queue-apply"), may("can-update-variable")), (vec![false, true], vec![true, true]));
        assert_eq!(both.api.each("organizations/acme/projects?sort=name", "name"), ["Default Project", "Platform"]);
    });
}

#[test]
fn nobody_gives_more_than_they_have() {
    story_per_database(|setup| {
        let site = Site::start(setup, &["--workers", "0"]);
        let (managers, wide, owners) = (
            site.team_with("managers", &["manage-organization-access"]),
            site.team_with("wide", &["manage-workspaces"]),
            site.owners(),
        );
        let (manager, other) = (site.member("manager", &[&managers]), site.member("other", &[&wide]));
        let rights = json!({"organization-access": {"manage-projects": true}});
        manager.api.patch(&format!("teams/{managers}"), rights).is_refused(403, "that you manage and have");
        for team in [&wide, &owners] {
            let attempts = [
                manager.api.roster("POST", team, "manager"),
                manager.api.invite("double@example.com", &[team]),
                manager.api.post(&format!("teams/{team}/authentication-token"), json!({})),
                manager.api.patch(&format!("teams/{team}"), json!({"sso-team-id": "mine"})),
            ];
            assert_eq!(attempts.map(|answer| answer.status), [403; 4]);
        }
        manager.api.delete(&format!("organization-memberships/{}", other.membership)).is_refused(403, "may not manage");
        let (pending, _) = site.invite("owner@example.com", &[&owners]);
        manager
            .api
            .post(&format!("organization-memberships/{pending}/actions/resend"), json!({}))
            .is_refused(403, "may not manage");
        manager.api.invite("bait@example.com", &[]).ok();
        site.api.roster("POST", &owners, "bait@example.com").is_refused(409, "Send the invitation again");
        assert_eq!(
            site.api.token_at("organizations/acme/authentication-token").roster("POST", &owners, "manager").status,
            403
        );

        let (project, clerks) = (site.project("Platform"), site.team("clerks"));
        site.api.patch(&format!("projects/{project}"), json!({"required-approvals": 1})).ok();
        let custom = json!({"access": "custom", "project-access": {"teams": "manage", "settings": "update"}, "workspace-access": {"create": true, "runs": "plan"}});
        let own = text(&site.api.give(&clerks, &project, custom).ok()["data"]["id"]);
        let clerk = site.member("clerk", &[&clerks]);
        clerk
            .api
            .patch(&format!("team-projects/{own}"), json!({"access": "admin"}))
            .is_refused(403, "do not have yourself");
        for change in [json!({"required-approvals": 0}), json!({"default-execution-mode": "local"})] {
            clerk.api.patch(&format!("projects/{project}"), change).is_refused(403, "Only an admin");
        }
        let create = |mut attributes: Value| {
            attributes["name"] = "new".into();
            let relationships = json!({"project": {"data": {"id": project}}});
            clerk.api.send(
                "POST",
                "organizations/acme/workspaces",
                json!({"attributes": attributes, "relationships": relationships}),
            )
        };
        for settings in
            [json!({"auto-apply": true}), json!({"required-approvals": 0}), json!({"execution-mode": "local"})]
        {
            create(settings).is_refused(403, "Only an admin");
        }
        assert_eq!(create(json!({})).ok()["data"]["attributes"]["required-approvals"], 1);
        assert_eq!(clerk.api.post("organizations/acme/workspaces", json!({"name": "elsewhere"})).status, 403);
    });
}

#[test]
fn a_workspaces_admin_stays_within_it() {
    story_per_database(|setup| {
        let site = Site::start(setup, &["--workers", "0"]);
        let (workspace, unseen, project) =
            (site.workspace("app"), site.workspace("unseen"), site.project("Credentials"));
        let team = site.team_on("admins", &workspace.id, "admin");
        let admin = site.member("local", &[&team]);
        let theirs = workspace.seen_by(&admin.api);
        theirs.move_to(&project).is_refused(422, "not found here");
        site.api.give(&team, &project, json!({"access": "admin"})).ok();
        assert_eq!(theirs.move_to(&project).status, 403);

        let consumers = workspace.path("/relationships/remote-state-consumers");
        admin.api.send("POST", &consumers, json!([{"id": unseen.id}])).is_refused(422, "not found here");
        site.api.send("POST", &consumers, json!([{"id": unseen.id}])).ok();
        admin.api.send("PATCH", &consumers, json!([])).ok();
        assert_eq!(site.api.each(&consumers, "name"), ["unseen"]);

        let mut state = bare_state(1, "busy");
        state["resources"] =
            json!([{"mode": "managed", "type": "a", "name": "b", "provider": "c", "instances": [{"attributes": {}}]}]);
        theirs.write_state(&state).ok();
        admin.api.delete(&workspace.path("")).is_refused(409, "still manages 1 resource");
        site.api.patch("organizations/acme", json!({"allow-force-delete-workspaces": true})).ok();
        admin.api.delete(&workspace.path("")).ok();
    });
}

#[test]
fn a_teams_tokens_note_their_use_and_end_with_the_team() {
    story_per_database(|setup| {
        let site = Site::start(setup, &["--workers", "0"]);
        let workspace = site.workspace("app");
        let team = site.team_on("deploy", &workspace.id, "write");
        let (member, sole) = (site.member("member", &[&team]), format!("teams/{team}/authentication-token"));
        let (replaced, token) = (member.api.team_token(&team), member.api.team_token(&team));
        assert_eq!(site.api.attributes(&sole)["last-used-at"], Value::Null);
        assert_eq!(replaced.get(&workspace.path("")).status, 401);
        workspace.seen_by(&token).act("lock").ok();
        assert!(site.api.attributes(&sole)["last-used-at"].is_string());
        workspace.act("unlock").is_refused(409, "locked by Team deploy (team token)");
        site.api.patch(&format!("teams/{team}"), json!({"allow-member-token-management": false})).ok();
        assert_eq!([&member.api, &token].map(|api| api.post(&sole, json!({})).status), [403, 403]);
        site.api.delete(&format!("teams/{team}")).ok();
        assert_eq!(token.get(&workspace.path("")).status, 401);
        workspace.act("force-unlock").ok();
    });
}
