//! Teams, who is in them, and what they may reach.

use std::collections::BTreeMap;

use reqwest::Method;
use serde_json::{Value, json};

use crate::Import;
use crate::report::Topic;
use crate::resource::{Resource, link, members};

const SETTINGS: &[&str] =
    &["name", "visibility", "sso-team-id", "allow-member-token-management", "organization-access"];
const CUSTOM: &[&str] =
    &["access", "runs", "variables", "state-versions", "workspace-locking", "project-access", "workspace-access"];
const RULE: &[&str] = &["required-approvals", "required-approvals-on-destroy", "allow-self-approval"];

pub async fn copy(import: &Import<'_>) -> anyhow::Result<()> {
    let Import { source, destination, report, .. } = import;
    let (list, teams) = (import.own("teams"), source.list_if_any(&import.old("teams")).await?);
    let (present, mut open) = (destination.list(&list).await?, Vec::new());
    for team in &teams {
        let data = json!({"attributes": team.pick(SETTINGS)});
        let made = destination.ensure("teams", (&list, &present), &data, |one| one.is_named(team.name())).await;
        if let Some(made) = report.attempt(&team.title("Team"), made)? {
            import.remember(&team.id, &made);
            let mut rights = made.attributes["organization-access"].as_object().into_iter().flatten();
            let had = |right: &str| &team.attributes["organization-access"][right];
            match rights.find(|(right, has)| **has == true && *had(right) == false) {
                Some((right, _)) if team.name() != "owners" && present.iter().any(|one| one.id == made.id) => {
                    report.note(
                        Topic::Rights,
                        &team.title("Team"),
                        format!("here it has {right}, so nobody was added to it"),
                    );
                }
                _ => open.push(team.id.clone()),
            }
            for right in ["manage-policies", "manage-run-tasks", "manage-agent-pools"] {
                if *had(right) == true && *had("read-workspaces") == false {
                    report.note(Topic::Rights, &team.title("Team"), format!("here {right} also reads every workspace"));
                }
            }
        }
    }
    report.attempt("Members", seat_people(import, &teams, &open).await).map(drop)
}

/// Accounts cannot be copied, and nobody is sent an invitation unasked.
async fn seat_people(import: &Import<'_>, teams: &[Resource], open: &[String]) -> anyhow::Result<()> {
    const PEOPLE: &str = "organization-memberships";
    let here = import.destination.list(&import.own(PEOPLE)).await?;
    let here = BTreeMap::from_iter(here.iter().map(|one| (one.text("email").to_lowercase(), one)));
    for person in import.source.list_if_any(&import.old(PEOPLE)).await? {
        let (email, own) =
            (person.text("email"), teams.iter().filter(|team| person.all_related("teams").any(|id| id == team.id)));
        let Some(member) = here.get(&email.to_lowercase()) else {
            let names = Vec::from_iter(own.map(Resource::name)).join(", ");
            import.report.note(Topic::People, email, if names.is_empty() { "in no team" } else { &names });
            continue;
        };
        let new = own.filter(|team| open.contains(&team.id)).filter_map(|team| import.copy_of(&team.id));
        for team in new.filter(|team| member.all_related("teams").all(|id| id != team)) {
            let path = format!("teams/{team}/relationships/{PEOPLE}");
            import.report.attempt(
                email,
                import.destination.add("places in teams", Method::POST, &path, members([member.id.clone()])).await,
            )?;
        }
    }
    Ok(())
}

/// `kind` is `project` or `workspace`.
pub async fn copy_access(import: &Import<'_>, kind: &str, old: &Resource, new: &Resource) -> anyhow::Result<()> {
    let [theirs, list] = [old, new].map(|place| format!("team-{kind}s?filter[{kind}][id]={}", place.id));
    let (given, present) = (import.source.list_if_any(&theirs).await?, import.destination.list(&list).await?);
    for access in given {
        let team = import.needed_copy_of(access.related("team").unwrap_or_default())?;
        let attributes = access.pick(if access.text("access") == "custom" { CUSTOM } else { &["access"] });
        let data = json!({"attributes": attributes, "relationships": {"team": link(&team), kind: link(&new.id)}});
        import
            .destination
            .ensure("grants of access", (&list, &present), &data, |one| one.related("team") == Some(&team))
            .await?;
    }
    Ok(())
}

/// Gives a project's or a workspace's new attributes the approval rule that another Terrace has for it.
pub fn carry_rule(import: &Import<'_>, old: &Resource, attributes: &mut Value) -> anyhow::Result<()> {
    let Some(teams) = old.attributes["approver-team-ids"].as_array() else { return Ok(()) };
    let teams = teams.iter().filter_map(Value::as_str).map(|team| import.needed_copy_of(team));
    attributes["approver-team-ids"] = teams.collect::<anyhow::Result<_>>()?;
    RULE.iter().for_each(|&name| attributes[name] = old.attributes[name].clone());
    Ok(())
}
