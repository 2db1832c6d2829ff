//! Keeps a repository's name, its webhook and its list of pull requests as they are at the service.

use serde_json::{Value, json};
use terrace_model::forge::encoded;

use super::client::Client;
use super::connections::Method;
use super::pulls;
use super::trouble::{Kind, Outcome, Trouble};
use crate::access::Actor;
use crate::platform::bus::Topic;
use crate::repositories::{self, Repository};
use crate::{audit, jobs};

pub async fn perform(client: &Client<'_>, repository: Repository) -> Outcome<()> {
    if !repositories::is_followed(client.app.db.reader(), repository.id).await? {
        // Whatever the service refuses for good is left there.
        remove_hook(client, &repository)
            .await
            .or_else(|trouble| if trouble.is_lasting() { Ok(()) } else { Err(trouble) })?;
        return keep_hook(client, &repository, None, None).await;
    }
    let repository = identify(client, repository).await?;
    match ensure_hook(client, &repository).await {
        Ok(id) => keep_hook(client, &repository, id, None).await?,
        Err(refusal) if refusal.is_lasting() => keep_hook(client, &repository, None, Some(refusal.message)).await?,
        Err(trouble) => return Err(trouble),
    }
    let open = match client.list(&(repository.path(client.forge) + client.forge.open_pulls())).await {
        // The repository is there, so it is empty, is a mirror, or has pull requests turned off.
        Err(Trouble { kind: Kind::Missing, .. }) => Vec::new(),
        listed => listed?,
    };
    Ok(pulls::track::compare(client.app, &repository, open.iter().map(|pull| client.forge.pull(pull)).collect())
        .await?)
}

/// Follows a rename, a transfer or a new default branch.
pub async fn identify(client: &Client<'_>, known: Repository) -> Outcome<Repository> {
    let found = client.repository(&client.forge.by_id(&known.external_id)).await?;
    if (&found.name, &found.default_branch) == (&known.name, &known.default_branch) {
        return Ok(known);
    }
    let (tx, url) = (client.app.db.begin().await?, client.connection.clone_url(&found.name));
    let row = Repository {
        url,
        name: found.name,
        default_branch: found.default_branch,
        ..repositories::lock(&tx, known.id).await?
    };
    tx.save(&row).await?;
    let names = |one: &Repository| json!({"name": one.name, "default_branch": one.default_branch});
    let change = audit::change(names(&known), names(&row));
    audit::record_event(&tx, &Actor::System, Some(row.organization_id), "repository.update", row.id, change).await?;
    jobs::request_checkout(&tx, row.id).await?;
    tx.commit().await?;
    Ok(row)
}

/// It looks first, because the answer to an earlier try may have been lost.
async fn ensure_hook(client: &Client<'_>, repository: &Repository) -> Outcome<Option<String>> {
    let Client { app, connection, forge } = client;
    if connection.method == Method::App {
        return Ok(None);
    }
    let (path, url) = (repository.path(*forge) + "/hooks", connection.hook_url(app));
    if let Some((id, _)) = client.list(&path).await?.iter().map(|hook| forge.hook(hook)).find(|(_, to)| *to == url) {
        return Ok(Some(id));
    }
    // It leads to an address that Terrace had before.
    remove_hook(client, repository).await?;
    Ok(Some(forge.hook(&client.send("POST", &path, &forge.new_hook(&url, &connection.hook_secret(app)?)).await?).0))
}

pub async fn remove_hook(client: &Client<'_>, repository: &Repository) -> Outcome<()> {
    let Some(id) = &repository.hook_id else { return Ok(()) };
    match client.send("DELETE", &format!("{}/hooks/{}", repository.path(client.forge), encoded(id)), &Value::Null).await
    {
        Ok(_) | Err(Trouble { kind: Kind::Missing, .. }) => Ok(()),
        Err(trouble) => Err(trouble),
    }
}

async fn keep_hook(
    client: &Client<'_>,
    known: &Repository,
    id: Option<String>,
    problem: Option<String>,
) -> Outcome<()> {
    let hook_id = id.or(known.hook_id.clone().filter(|_| problem.is_some()));
    if (&hook_id, &problem) == (&known.hook_id, &known.hook_problem) {
        return Ok(());
    }
    let tx = client.app.db.begin().await?;
    tx.save(&Repository { hook_id, hook_problem: problem, ..repositories::lock(&tx, known.id).await? }).await?;
    tx.notify(Topic::Organization(known.organization_id));
    Ok(tx.commit().await?)
}
