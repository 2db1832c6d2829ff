//! What narrowing a list to a member's teams costs.

use crate::support::*;
use crate::{database, median, time_to_read};

const PROJECTS: usize = 100;
const WORKSPACES: usize = 10_000;
const TEAMS: usize = 50;
const PAIRS: usize = 101;

/// Half of the member's teams have a project, and the others 40 single workspaces each: 3,500 workspaces in all.
pub fn workspaces(postgres: bool) {
    let site = Site::start(Setup { engine: "tofu", postgres }, &["--workers", "0"]);
    let projects: Vec<_> = (0..PROJECTS).map(|n| site.project(&format!("Project {n}"))).collect();
    let teams: Vec<_> = (0..TEAMS).map(|n| site.team(&format!("team-{n}"))).collect();
    let (with_project, with_workspaces) = teams.split_at(TEAMS / 2);
    let give = |team: &str, place: &str| site.api.give(team, place, json!({"access": "write"})).ok();
    with_project.iter().zip(&projects).for_each(|(team, project)| _ = give(team, project));
    for n in 0..WORKSPACES {
        let project = json!({"project": {"data": {"type": "projects", "id": projects[n % PROJECTS]}}});
        let workspace = json!({"attributes": {"name": format!("service-{n}")}, "relationships": project});
        let made = site.api.send("POST", "organizations/acme/workspaces", workspace).ok();
        if n % PROJECTS >= 90 {
            give(&with_workspaces[n / PROJECTS % with_workspaces.len()], &text(&made["data"]["id"]));
        }
    }
    let member = site.member("member", &teams.iter().map(String::as_str).collect::<Vec<_>>());
    let owner = site.member("owner", &[&site.owners()]);
    if postgres {
        // As autovacuum would within a minute.
        site.sql("VACUUM ANALYZE");
    }
    let total =
        |who: &Person| who.api.get("organizations/acme/workspaces").ok()["meta"]["pagination"]["total-count"].take();
    assert_eq!((total(&owner), total(&member)), (json!(WORKSPACES), json!(3_500)));

    for (what, path) in [
        ("API", "organizations/acme/workspaces"),
        ("API, page 100", "organizations/acme/workspaces?page[number]=100"),
        ("API, search", "organizations/acme/workspaces?search[name]=service-9"),
        ("page", "/app/acme/workspaces"),
    ] {
        let time = |who: &Person| time_to_read(&who.api, &who.pages, path);
        let (owners, members): (Vec<_>, Vec<_>) = (0..PAIRS).map(|_| (time(&owner), time(&member))).unzip();
        let (owner, member) = (median(owners), median(members));
        println!(
            "list, {what}, {}: owner {owner:.1} ms, member {member:.1} ms, {:.2}x",
            database(postgres),
            member / owner
        );
    }
}
