//! Members of `acme`, their teams, and what those may do.

use super::api::{Answer, Api};
use super::pages::Pages;
use super::site::PASSWORD;
use super::*;

pub const MEMBERSHIPS: &str = "organizations/acme/organization-memberships";

pub struct Person {
    pub id: String,
    /// Empty for someone who is not in `acme`.
    pub membership: String,
    pub api: Api,
    pub pages: Pages,
}

impl Site {
    pub fn outsider(&self, name: &str) -> Person {
        let (api, pages) = (self.user(name), Pages::sign_in(&self.url, name, PASSWORD));
        let id = text(&api.get("account/details").ok()["data"]["id"]);
        Person { id, membership: String::new(), api, pages }
    }

    pub fn site_admin(&self) -> Person {
        self.admin(&["create-user", "root", "--email", "root@example.com", "--site-admin", "--password-stdin"])
            .unwrap();
        let api = Api::new(&self.url, &self.admin(&["create-token", "root"]).unwrap());
        let (id, pages) =
            (text(&api.get("account/details").ok()["data"]["id"]), Pages::sign_in(&self.url, "root", PASSWORD));
        Person { id, membership: String::new(), api, pages }
    }

    /// Returns the membership's id, and the path of its link.
    pub fn invite(&self, email: &str, teams: &[&str]) -> (String, String) {
        let made = self.api.invite(email, teams).ok();
        (text(&made["data"]["id"]), text(&made["data"]["attributes"]["invitation-url"]).replace(&self.url, ""))
    }

    pub fn member(&self, name: &str, teams: &[&str]) -> Person {
        let (person, (membership, link)) = (self.outsider(name), self.invite(&format!("{name}@example.com"), teams));
        assert_eq!(person.pages.submit(&link, &[]).status, 303);
        Person { membership, ..person }
    }

    pub fn team(&self, name: &str) -> String {
        self.team_with(name, &[])
    }

    pub fn team_with(&self, name: &str, rights: &[&str]) -> String {
        let rights: Value = rights.iter().map(|&right| (right, true)).collect();
        self.api.create(
            "organizations/acme/teams",
            json!({"name": name, "visibility": "organization", "organization-access": rights}),
        )
    }

    pub fn owners(&self) -> String {
        text(&self.api.all("organizations/acme/teams?filter[names]=owners")[0]["id"])
    }

    /// A new team that has one level of access to a workspace or a project.
    pub fn team_on(&self, name: &str, place: &str, level: &str) -> String {
        let team = self.team(name);
        self.api.give(&team, place, json!({"access": level})).ok();
        team
    }

    pub fn project(&self, name: &str) -> String {
        self.api.create("organizations/acme/projects", json!({"name": name}))
    }
}

impl Api {
    pub fn invite(&self, email: &str, teams: &[&str]) -> Answer {
        let teams: Value = teams.iter().map(|id| json!({"id": id})).collect();
        self.send(
            "POST",
            MEMBERSHIPS,
            json!({"attributes": {"email": email}, "relationships": {"teams": {"data": teams}}}),
        )
    }

    pub fn give(&self, team: &str, place: &str, attributes: Value) -> Answer {
        let kind = if place.starts_with("ws-") { "workspace" } else { "project" };
        let relationships = json!({"team": {"data": {"id": team}}, kind: {"data": {"id": place}}});
        self.send("POST", &format!("team-{kind}s"), json!({"attributes": attributes, "relationships": relationships}))
    }

    /// `method` is POST to add and DELETE to remove.
    pub fn roster(&self, method: &str, team: &str, username: &str) -> Answer {
        self.send(method, &format!("teams/{team}/relationships/users"), json!([{"type": "users", "id": username}]))
    }

    /// Creates a token, and returns the API as it sees it.
    #[track_caller]
    pub fn token_at(&self, path: &str) -> Self {
        Self { token: text(&self.post(path, json!({})).ok()["data"]["attributes"]["token"]), ..self.clone() }
    }

    pub fn team_token(&self, team: &str) -> Self {
        self.token_at(&format!("teams/{team}/authentication-token"))
    }
}

impl Workspace {
    pub fn seen_by(&self, api: &Api) -> Self {
        Self { api: api.clone(), ..self.clone() }
    }

    pub fn move_to(&self, project: &str) -> Answer {
        self.api.send("PATCH", &self.path(""), json!({"relationships": {"project": {"data": {"id": project}}}}))
    }
}

impl Person {
    pub fn acts(&self, run: &Run, action: &str) -> Answer {
        self.api.post(&format!("runs/{}/actions/{action}", run.id), json!({}))
    }

    /// Each as its reason and its workspace.
    pub fn inbox(&self) -> Vec<String> {
        let describe = |item: &Value| {
            format!("{} {}", text(&item["attributes"]["reason"]), text(&item["attributes"]["workspace-name"]))
        };
        self.api.all("account/inbox").iter().map(describe).collect()
    }
}
