//! Projects, and what they have in common with workspaces: tags, and the place where runs happen.

use reqwest::Method;
use serde_json::{Value, json};

use crate::client::Refusal;
use crate::report::Topic;
use crate::resource::Resource;
use crate::{Import, teams};

pub async fn copy(import: &Import<'_>) -> anyhow::Result<()> {
    import.report.attempt("Agent pools", copy_pools(import).await)?;
    let list = import.own("projects");
    let present = import.destination.list(&list).await?;
    for project in import.source.list_if_any(&import.old("projects")).await? {
        import.report.attempt(&project.title("Project"), copy_one(import, &project, (&list, &present)).await)?;
    }
    Ok(())
}

async fn copy_one(import: &Import<'_>, old: &Resource, present: (&str, &[Resource])) -> anyhow::Result<()> {
    let mut attributes = old.pick(&["name", "description"]);
    teams::carry_rule(import, old, &mut attributes)?;
    if old.attributes["setting-overwrites"]["default-execution-mode"] == true {
        carry_execution(import, "default-", old, &mut attributes)?;
    }
    let data = json!({"attributes": attributes});
    let new = import.destination.ensure("projects", present, &data, |one| one.is_named(old.name())).await?;
    if is_laxer(&new.attributes, &data["attributes"]) {
        return Err(Refusal::of_ours(
            "A project of that name is here, with a laxer approval rule. Give it the source's.",
        ));
    }
    import.remember(&old.id, &new);
    note_expiry(import, &old.title("Project"), old);
    copy_tags(import, "projects", old, &new).await?;
    teams::copy_access(import, "project", old, &new).await
}

/// No approver teams means anyone who may apply.
fn is_laxer(rule: &Value, wanted: &Value) -> bool {
    let [teams, wanted_teams] =
        [rule, wanted].map(|one| one["approver-team-ids"].as_array().cloned().unwrap_or_default());
    let required = ["required-approvals", "required-approvals-on-destroy"];
    required.iter().any(|name| rule[name].as_u64() < wanted[name].as_u64())
        || rule["allow-self-approval"] == true && wanted["allow-self-approval"] == false
        || !wanted_teams.is_empty() && (teams.is_empty() || teams.iter().any(|team| !wanted_teams.contains(team)))
}

/// They have no agents. But what ran in a private network then waits for one, and does not go to the shared workers.
async fn copy_pools(import: &Import<'_>) -> anyhow::Result<()> {
    let list = import.own("agent-pools");
    let present = import.destination.list(&list).await?;
    for pool in import.source.list_if_any(&import.old("agent-pools")).await? {
        let data = json!({"attributes": {"name": pool.name(), "organization-scoped": true}});
        let new =
            import.destination.ensure("agent pools", (&list, &present), &data, |one| one.is_named(pool.name())).await?;
        import.remember(&pool.id, &new);
        let is_limited = pool.attributes["organization-scoped"] == false;
        import.report.note(
            Topic::Others,
            &pool.title("Agent pool"),
            if is_limited { "who may use it, and then its agents" } else { "its agents" },
        );
    }
    Ok(())
}

/// `prefix` is what a project's attributes begin with.
pub fn carry_execution(
    import: &Import<'_>,
    prefix: &str,
    old: &Resource,
    attributes: &mut Value,
) -> anyhow::Result<()> {
    let (mode, pool) = (format!("{prefix}execution-mode"), format!("{prefix}agent-pool"));
    if old.text(&mode) == "agent" {
        attributes[format!("{pool}-id")] = import.needed_copy_of(old.related(&pool).unwrap_or("an agent pool"))?.into();
    }
    attributes[&mode] = old.attributes[&mode].clone();
    Ok(())
}

/// A copy that expired would destroy what the source still manages.
pub fn note_expiry(import: &Import<'_>, title: &str, old: &Resource) {
    for name in
        ["auto-destroy-at", "auto-destroy-activity-duration"].into_iter().filter(|name| !old.text(name).is_empty())
    {
        import.report.note(Topic::Settings, title, format!("{name} was {}", old.text(name)));
    }
}

pub async fn copy_tags(import: &Import<'_>, collection: &str, old: &Resource, new: &Resource) -> anyhow::Result<()> {
    let [theirs, own] = [old, new].map(|one| format!("{collection}/{}/tag-bindings", one.id));
    let (bound, present) = (import.source.list_if_any(&theirs).await?, import.destination.list(&own).await?);
    let plain = old.attributes["tag-names"].as_array().into_iter().flatten().filter_map(Value::as_str);
    let mut all = std::collections::BTreeMap::from_iter(plain.map(|name| (name, "")));
    all.extend(bound.iter().map(|one| (one.text("key"), one.text("value"))));
    all.retain(|key, _| present.iter().all(|one| !one.text("key").eq_ignore_ascii_case(key)));
    let missing = all.into_iter().map(|(key, value)| json!({"attributes": {"key": key, "value": value}}));
    import.destination.add("tags", Method::PATCH, &own, missing.collect()).await
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_rule_is_laxer_if_fewer_or_other_people_could_approve() {
        let rule = |count, own, teams: &[&str]| json!({"required-approvals": count, "allow-self-approval": own, "approver-team-ids": teams});
        let wanted = rule(2, false, &["a", "b"]);
        for laxer in [rule(1, false, &["a"]), rule(2, true, &["a"]), rule(2, false, &[]), rule(2, false, &["a", "c"])] {
            assert!(is_laxer(&laxer, &wanted), "{laxer}");
        }
        assert!(!is_laxer(&rule(3, false, &["b"]), &wanted) && !is_laxer(&rule(0, true, &[]), &json!({})));
    }
}
