//! What ties a workspace to others. It comes once they all exist.

use reqwest::Method;
use serde_json::json;

use crate::Import;
use crate::resource::{Resource, link, members};

pub async fn copy(import: &Import<'_>, old: &Resource) -> anyhow::Result<()> {
    let Some(new) = import.copy_of(&old.id) else { return Ok(()) };
    let Import { source, destination, .. } = import;
    let both = |rest: &str| [&old.id, &new].map(|id| format!("workspaces/{id}/{rest}"));

    if ["global-remote-state", "project-remote-state"].iter().all(|name| old.attributes[name] != true) {
        let [theirs, own] = both("relationships/remote-state-consumers?show_only_configured=true");
        let (given, present) = (source.list_if_any(&theirs).await?, destination.list(&own).await?);
        let readers = given.iter().filter_map(|reader| import.copy_of(&reader.id));
        let missing = members(readers.filter(|reader| present.iter().all(|one| one.id != *reader)));
        destination.add("readers of state", Method::POST, &own, missing).await?;
    }

    let [theirs, own] = both("run-triggers?filter[run-trigger][type]=inbound");
    let (given, present) = (source.list_if_any(&theirs).await?, destination.list(&own).await?);
    for trigger in given {
        let cause = import.needed_copy_of(trigger.related("sourceable").unwrap_or_default())?;
        let data = json!({"attributes": trigger.pick(&["only-if-outputs-change"]), "relationships": {"sourceable": link(&cause)}});
        destination
            .ensure("run triggers", (&own, &present), &data, |one| one.related("sourceable") == Some(&cause))
            .await?;
    }
    Ok(())
}
