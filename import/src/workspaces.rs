//! A workspace with its settings, and all that is its own.

use anyhow::Context;
use serde_json::json;

use crate::client::Refusal;
use crate::destination::has_our_lock;
use crate::report::Topic;
use crate::resource::{Resource, link};
use crate::{Import, leftovers, projects, states, teams, variables};

/// A workspace comes without one of these rather than not at all.
const SETTINGS: &[&str] = &[
    "description",
    "terraform-version",
    "working-directory",
    "terragrunt",
    "auto-apply",
    "auto-apply-run-trigger",
    "queue-all-runs",
    "supersede-runs",
    "allow-destroy-plan",
    "speculative-enabled",
    "file-triggers-enabled",
    "trigger-prefixes",
    "trigger-patterns",
    "assessments-enabled",
    "structured-run-output-enabled",
    "global-remote-state",
    "project-remote-state",
];

/// Only Terrace says which engine it is.
pub fn engine_of<'a>(old: &'a Resource, attribute: &str) -> &'a str {
    old.attributes[attribute].as_str().unwrap_or("terraform")
}

/// A new one stays locked until it has its variables and its newest state.
pub async fn copy(import: &Import<'_>, old: &Resource, sets: &[variables::Set]) -> anyhow::Result<()> {
    let (new, title, report) = (find_or_create(import, old).await?, old.title("Workspace"), import.report);
    import.remember(&old.id, &new);
    projects::note_expiry(import, &title, old);
    let [theirs, own] = [old, &new].map(|one| format!("workspaces/{}/vars", one.id));
    let essentials = [
        report.attempt(&title, variables::copy(import, &title, &theirs, &own).await)?,
        report.attempt(&title, variables::join_sets(import, sets, old, &new).await)?,
        report.attempt(&title, states::copy(import, old, &new).await.context("its state"))?,
    ];
    if !import.order.is_dry_run && has_our_lock(&import.destination.read(&format!("workspaces/{}", new.id)).await?) {
        match essentials.contains(&None) {
            true => report.note(Topic::Failed, &title, "it stays locked"),
            false => import.destination.set_lock(&new.id, false).await?,
        }
    }
    report.attempt(&title, projects::copy_tags(import, "workspaces", old, &new).await.context("its tags"))?;
    report.attempt(&title, teams::copy_access(import, "workspace", old, &new).await.context("its teams"))?;
    leftovers::of_workspace(import, old, &new).await
}

async fn find_or_create(import: &Import<'_>, old: &Resource) -> anyhow::Result<Resource> {
    let (name, mark) = (terrace_model::names::slug("name", old.name()), format!("An import of {}", old.id));
    let (name, all) = (name.map_err(|invalid| Refusal::of_ours(invalid.message))?, import.own("workspaces"));
    match import.destination.read(&format!("{all}/{name}")).await {
        Ok(new) if new.text("source-name") == mark => return Ok(new),
        Ok(_) => return Err(Refusal::of_ours("Another workspace has that name here. Rename one of them.")),
        Err(error) if Refusal::has(&error, 404) => {}
        Err(error) => return Err(error),
    }
    let mut attributes = old.pick(SETTINGS);
    (attributes["name"], attributes["source-name"]) = (name.as_str().into(), mark.as_str().into());
    attributes["engine"] = engine_of(old, "engine").into();
    attributes["inherits-project-auto-destroy"] = false.into();
    projects::carry_execution(import, "", old, &mut attributes)?;
    if old.attributes["setting-overwrites"]["approvals"] == true {
        teams::carry_rule(import, old, &mut attributes)?;
    }
    let mut data = json!({"attributes": attributes, "relationships": {}});
    if let Some(project) = old.related("project") {
        data["relationships"]["project"] = link(&import.needed_copy_of(project)?);
    }
    let search = format!("{all}?search[name]={name}");
    loop {
        let made = import
            .destination
            .create("workspaces", &all, &data, (&search, |one| one.text("source-name") == mark))
            .await;
        let refusal = made.as_ref().err().and_then(|error| error.downcast_ref::<Refusal>());
        let setting = refusal.and_then(|refusal| refusal.field.as_deref()).filter(|field| SETTINGS.contains(field));
        let dropped = setting.and_then(|setting| data["attributes"].as_object_mut()?.remove_entry(setting));
        let Some(((setting, value), refusal)) = dropped.zip(refusal) else {
            let made = made?;
            return import.destination.set_lock(&made.id, true).await.map(|()| made);
        };
        import.report.note(Topic::Settings, &old.title("Workspace"), format!("{setting} was {value}. {refusal}"));
    }
}
