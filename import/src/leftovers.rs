//! Names what is not copied, most of it because its credentials cannot be read.

use crate::Import;
use crate::client::Refusal;
use crate::report::Topic;
use crate::resource::Resource;

pub async fn of_organization(import: &Import<'_>) -> anyhow::Result<()> {
    for (collection, kind) in [
        ("oauth-clients", "VCS connection"),
        ("policy-sets", "Policy set"),
        ("tasks", "Run task"),
        ("ssh-keys", "SSH key"),
        ("registry-modules", "Module"),
    ] {
        for one in absent(import, &import.old(collection), &import.own(collection)).await? {
            let topic = if one.text("kind") == "sentinel" { Topic::Sentinel } else { Topic::Others };
            let name = Some(one.name()).filter(|name| !name.is_empty()).unwrap_or(one.text("service-provider"));
            import.report.note(topic, kind, name);
        }
    }
    Ok(())
}

pub async fn of_workspace(import: &Import<'_>, old: &Resource, new: &Resource) -> anyhow::Result<()> {
    let (title, repository) = (old.title("Workspace"), &old.attributes["vcs-repo"]);
    if let Some(name) = repository["identifier"].as_str().filter(|_| new.attributes["vcs-repo"].is_null()) {
        let branch = repository["branch"].as_str().filter(|branch| !branch.is_empty()).unwrap_or("the default branch");
        let place =
            repository["tags-regex"].as_str().filter(|tags| !tags.is_empty()).map(|tags| format!("the tags {tags}"));
        import.report.note(Topic::Repositories, &title, format!("{name}, {}", place.as_deref().unwrap_or(branch)));
    }
    let [theirs, own] = [old, new].map(|one| format!("workspaces/{}/notification-configurations", one.id));
    for one in absent(import, &theirs, &own).await? {
        import.report.note(Topic::Others, &title, one.title("the notification"));
    }
    Ok(())
}

/// Those that have no namesake here.
async fn absent(import: &Import<'_>, theirs: &str, own: &str) -> anyhow::Result<Vec<Resource>> {
    let mut all = match import.source.list_if_any(theirs).await {
        Err(error) if Refusal::has(&error, 403) => {
            import.report.note(Topic::Others, theirs, "TFE_TOKEN may not list these");
            Vec::new()
        }
        listed => listed?,
    };
    let present = if all.is_empty() { Vec::new() } else { import.destination.list(own).await? };
    all.retain(|old| present.iter().all(|one| !one.is_named(old.name())));
    Ok(all)
}
