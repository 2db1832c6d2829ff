//! Variables, and their sets. A sensitive one comes as a name that waits for its value.

use reqwest::Method;
use serde_json::json;

use crate::Import;
use crate::report::Topic;
use crate::resource::{Resource, members};

pub async fn copy(import: &Import<'_>, holder: &str, theirs: &str, own: &str) -> anyhow::Result<()> {
    let (given, present) = (import.source.list(theirs).await?, import.destination.list(own).await?);
    for old in given {
        let mut attributes = old.pick(&["key", "value", "description", "category", "hcl", "sensitive", "apply-only"]);
        if old.attributes["sensitive"] == true {
            (attributes["value"], attributes["value-missing"]) = (json!(null), json!(true));
        }
        let is_it = |one: &Resource| ["key", "category"].iter().all(|name| one.text(name) == old.text(name).trim());
        let new =
            import.destination.ensure("variables", (own, &present), &json!({"attributes": attributes}), is_it).await;
        let new = import.report.attempt(&format!("{holder}, variable {}", old.text("key")), new)?;
        if new.is_some_and(|new| new.attributes["value-missing"] == true) {
            import.report.note(Topic::Secrets, holder, old.text("key"));
        }
    }
    Ok(())
}

pub async fn copy_sets(import: &Import<'_>) -> anyhow::Result<()> {
    let list = import.own("varsets");
    let present = import.destination.list(&list).await?;
    for set in import.source.list_if_any(&import.old("varsets")).await? {
        import.report.attempt(&set.title("Variable set"), copy_set(import, &set, (&list, &present)).await)?;
    }
    Ok(())
}

async fn copy_set(import: &Import<'_>, old: &Resource, present: (&str, &[Resource])) -> anyhow::Result<()> {
    let mut data = json!({"attributes": old.pick(&["name", "description", "global", "priority"])});
    if let Some(project) = old.related("parent").filter(|_| old.relationships["parent"]["data"]["type"] == "projects") {
        data["relationships"] =
            json!({"parent": {"data": {"type": "projects", "id": import.needed_copy_of(project)?}}});
    }
    let new = import.destination.ensure("variable sets", present, &data, |one| one.is_named(old.name())).await?;
    let path = |set: &Resource, relationship| format!("varsets/{}/relationships/{relationship}", set.id);
    copy(import, &old.title("Variable set"), &path(old, "vars"), &path(&new, "vars")).await?;
    for kind in ["projects", "workspaces"].into_iter().filter(|_| old.attributes["global"] != true) {
        let users = old.all_related(kind).filter_map(|id| import.copy_of(id));
        let missing = members(users.filter(|user| new.all_related(kind).all(|id| id != user)));
        import.destination.add("uses of variable sets", Method::POST, &path(&new, kind), missing).await?;
    }
    Ok(())
}
