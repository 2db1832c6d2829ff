//! Variables, and their sets. A sensitive one comes as a name that waits for its value.

use reqwest::Method;
use serde_json::json;

use crate::Import;
use crate::client::Refusal;
use crate::report::Topic;
use crate::resource::{Resource, members};

/// One of the source's sets.
pub struct Set {
    old: Resource,
    /// `None` unless it came with all its variables.
    new: Option<Resource>,
}

/// Tries them all, and then fails if any was refused.
pub async fn copy(import: &Import<'_>, holder: &str, theirs: &str, own: &str) -> anyhow::Result<()> {
    let (given, present) = (import.source.list(theirs).await?, import.destination.list(own).await?);
    let mut is_whole = true;
    for old in given {
        let mut attributes = old.pick(&["key", "value", "description", "category", "sensitive", "apply-only"]);
        if old.attributes["sensitive"] == true {
            (attributes["value"], attributes["value-missing"]) = (json!(null), json!(true));
        }
        // HCP Terraform lets an environment variable have the mark, and ignores it.
        attributes["hcl"] = (old.attributes["hcl"] == true && old.text("category") != "env").into();
        let is_it = |one: &Resource| ["key", "category"].iter().all(|name| one.text(name) == old.text(name).trim());
        let new =
            import.destination.ensure("variables", (own, &present), &json!({"attributes": attributes}), is_it).await;
        let new = import.report.attempt(&format!("{holder}, variable {}", old.text("key")), new)?;
        is_whole &= new.is_some();
        if new.is_some_and(|new| new.attributes["value-missing"] == true) {
            import.report.note(Topic::Secrets, holder, old.text("key"));
        }
    }
    if is_whole { Ok(()) } else { Err(Refusal::of_ours("Not all of its variables were copied.")) }
}

pub async fn copy_sets(import: &Import<'_>) -> anyhow::Result<Vec<Set>> {
    let list = import.own("varsets");
    let (present, mut sets) = (import.destination.list(&list).await?, Vec::new());
    for old in import.source.list_if_any(&import.old("varsets")).await? {
        let new = import.report.attempt(&old.title("Variable set"), copy_set(import, &old, (&list, &present)).await)?;
        sets.push(Set { old, new });
    }
    Ok(sets)
}

async fn copy_set(import: &Import<'_>, old: &Resource, present: (&str, &[Resource])) -> anyhow::Result<Resource> {
    let mut data = json!({"attributes": old.pick(&["name", "description", "global", "priority"])});
    if let Some(project) = old.related("parent").filter(|_| old.relationships["parent"]["data"]["type"] == "projects") {
        data["relationships"] =
            json!({"parent": {"data": {"type": "projects", "id": import.needed_copy_of(project)?}}});
    }
    let new = import.destination.ensure("variable sets", present, &data, |one| one.is_named(old.name())).await?;
    let reach = |set: &Resource| ["global", "priority"].map(|name| set.attributes[name] == true);
    if reach(&new) != reach(old) {
        return Err(Refusal::of_ours(
            "A set of that name is here, with another scope or priority. Rename one of them.",
        ));
    }
    copy(import, &old.title("Variable set"), &path(old, "vars"), &path(&new, "vars")).await?;
    let projects = old.all_related("projects").filter_map(|id| import.copy_of(id));
    add_users(import, &new, "projects", projects).await.map(|()| new)
}

/// Gives a workspace the sets that it had. It fails if one of those, or of its project's, is not whole.
pub async fn join_sets(import: &Import<'_>, sets: &[Set], old: &Resource, new: &Resource) -> anyhow::Result<()> {
    for set in sets {
        let is_named = set.old.all_related("workspaces").any(|id| id == old.id);
        let is_inherited = set.old.attributes["global"] == true
            || set.old.all_related("projects").any(|id| Some(id) == old.related("project"));
        match &set.new {
            Some(copy) if is_named => add_users(import, copy, "workspaces", [new.id.clone()].into_iter()).await?,
            None if is_named || is_inherited => {
                return Err(Refusal::of_ours(format!("It needs the variable set {}.", set.old.name())));
            }
            _ => {}
        }
    }
    Ok(())
}

async fn add_users(
    import: &Import<'_>,
    set: &Resource,
    kind: &str,
    users: impl Iterator<Item = String>,
) -> anyhow::Result<()> {
    let is_missing = |user: &String| set.attributes["global"] != true && set.all_related(kind).all(|id| id != user);
    import
        .destination
        .add("uses of variable sets", Method::POST, &path(set, kind), members(users.filter(is_missing)))
        .await
}

fn path(set: &Resource, relationship: &str) -> String {
    format!("varsets/{}/relationships/{relationship}", set.id)
}
