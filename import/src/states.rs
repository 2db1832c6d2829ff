//! A workspace's state history, oldest first.

use backon::Retryable;
use bytes::Bytes;
use md5::{Digest, Md5};
use reqwest::Method;

use crate::Import;
use crate::client::{self, Lost, Refusal};
use crate::destination::has_our_lock;
use crate::report::Topic;
use crate::resource::Resource;

const LINK: &str = "hosted-state-download-url";

/// It takes the lock if it has anything to write, and leaves the unlocking to its caller.
pub async fn copy(import: &Import<'_>, old: &Resource, new: &Resource) -> anyhow::Result<()> {
    let Import { source, destination, report, order, .. } = import;
    let title = old.title("Workspace");
    if old.attributes["locked"] == true {
        report.note(Topic::States, &title, "it was locked at the source, where a run may be changing it");
    }
    let mut history = source.list(&path(&order.organization, old)).await?;
    history.retain(|one| !["pending", "discarded"].contains(&one.text("status")));
    history.reverse();
    let mut missing = unseen(import, &history, new).await?;
    if order.is_dry_run {
        report.count(
            "state versions",
            missing.unwrap_or_default().iter().filter(|one| !one.text(LINK).is_empty()).count(),
        );
    } else if missing.is_some_and(|missing| !missing.is_empty()) {
        destination.set_lock(&new.id, true).await?;
        // Until now, a run could have written one.
        missing = unseen(import, &history, new).await?;
        append(import, &title, missing.unwrap_or_default(), new).await?;
    }
    const ASTRAY: &str = "its state here is none that the source has, so it was left as it is";
    match missing {
        None if has_our_lock(new) => return Err(Refusal::of_ours(ASTRAY)),
        None => report.note(Topic::States, &title, ASTRAY),
        Some(_) => {}
    }
    Ok(())
}

fn path(organization: &str, workspace: &Resource) -> String {
    format!("state-versions?filter[organization][name]={organization}&filter[workspace][name]={}", workspace.name())
}

/// Those after the copy's current one. `None` if that is not among them.
async fn unseen<'a>(
    import: &Import<'_>,
    history: &'a [Resource],
    new: &Resource,
) -> anyhow::Result<Option<&'a [Resource]>> {
    let own = import.destination.list(&path(&import.order.new_name, new)).await?;
    let Some(current) = own.first() else { return Ok(Some(history)) };
    // A history can come back to a file that it had before, and can lose its oldest versions.
    let expected = history.len().min(own.len() - 1);
    for index in (expected..history.len()).chain((0..expected).rev()) {
        if is_copied_as(import, &history[index], current).await? {
            return Ok(Some(&history[index + 1..]));
        }
    }
    Ok(None)
}

async fn is_copied_as(import: &Import<'_>, old: &Resource, new: &Resource) -> anyhow::Result<bool> {
    if old.attributes["serial"] != new.attributes["serial"] {
        return Ok(false);
    } else if old.text("md5") == new.text("md5") {
        return Ok(true);
    }
    match download(import, old).await {
        Err(error) if Refusal::has(&error, 404) => Ok(false),
        file => Ok(file?.1 == new.text("md5")),
    }
}

async fn append(import: &Import<'_>, title: &str, versions: &[Resource], new: &Resource) -> anyhow::Result<()> {
    for (index, version) in versions.iter().enumerate() {
        let serial = &version.attributes["serial"];
        let copying = async {
            let (file, md5) = download(import, version).await?;
            import.destination.write_state(&new.id, serial, &md5, file).await
        };
        let is_newest = index + 1 == versions.len();
        match copying.await {
            Ok(()) => import.report.count("state versions", 1),
            // Too old a format, too large, or past the source's retention.
            Err(error) if !is_newest && [404, 413, 422].into_iter().any(|status| Refusal::has(&error, status)) => {
                import.report.note(
                    Topic::States,
                    title,
                    format!("the earlier version with serial {serial} was left out. {error}"),
                )
            }
            Err(error) => return Err(error.context(format!("serial {serial}"))),
        }
    }
    Ok(())
}

/// With its checksum. HCP Terraform gives none to compare with, and Terrace does.
async fn download(import: &Import<'_>, version: &Resource) -> anyhow::Result<(Bytes, String)> {
    if version.text(LINK).is_empty() {
        return Err(
            Refusal { status: 404, detail: "The source no longer has its file.".to_owned(), field: None }.into()
        );
    }
    let (url, given) = (import.source.follow(version.text(LINK))?, version.text("md5").to_lowercase());
    let fetching = || async {
        let file = import.source.repeat(Method::GET, url.clone(), Bytes::new()).await?;
        let md5_after = |start: &str| hex::encode(Md5::new_with_prefix(start).chain_update(&file).finalize());
        // Terrace drops a byte order mark after it has taken the checksum.
        match md5_after("") {
            md5 if given.is_empty() || md5 == given || md5_after("\u{feff}") == given => Ok((file, md5)),
            md5 => Err(Refusal::of_ours(format!("The file's checksum is {md5}, but the source lists {given}."))),
        }
    };
    fetching.retry(client::pauses().with_max_times(2)).when(|error| !error.is::<Lost>()).await
}
