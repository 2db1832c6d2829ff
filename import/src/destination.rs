//! The only code that writes. In a dry run it counts what it would have written.

use backon::Retryable;
use bytes::Bytes;
use reqwest::Method;
use serde_json::{Value, json};

use crate::client::{self, Client, Lost, Refusal};
use crate::report::Report;
use crate::resource::Resource;

/// The id of what a dry run would create. Nothing has it.
const UNMADE: &str = "unmade";
const LOCK_REASON: &str = "It is being imported. If the import has stopped, run it again.";

pub struct Destination<'a> {
    client: Client,
    is_dry_run: bool,
    report: &'a Report,
}

impl<'a> Destination<'a> {
    pub fn new(client: Client, is_dry_run: bool, report: &'a Report) -> Self {
        Self { client, is_dry_run, report }
    }

    pub async fn read(&self, path: &str) -> anyhow::Result<Resource> {
        self.client.read(path).await
    }

    pub async fn list(&self, path: &str) -> anyhow::Result<Vec<Resource>> {
        if self.is_dry_run { self.client.list_if_any(path).await } else { self.client.list(path).await }
    }

    /// If an answer is lost, it looks in the list for what it made before it asks again.
    pub async fn create(
        &self,
        kind: &'static str,
        path: &str,
        data: &Value,
        (list, is_it): (&str, impl Fn(&Resource) -> bool),
    ) -> anyhow::Result<Resource> {
        let creating = || async {
            match self.client.send(Method::POST, self.client.address(path)?, document(data)).await {
                Err(error) if error.is::<Lost>() => self.list(list).await?.into_iter().find(&is_it).ok_or(error),
                answer => client::resource(&answer?),
            }
        };
        let made = match self.is_dry_run {
            true => Resource { id: UNMADE.to_owned(), attributes: data["attributes"].clone(), ..Resource::default() },
            false => creating.retry(client::pauses()).when(|error| error.is::<Lost>()).await?,
        };
        self.report.count(kind, 1);
        Ok(made)
    }

    /// The one of `present` that fits, or else a new one in the list.
    pub async fn ensure(
        &self,
        kind: &'static str,
        (list, present): (&str, &[Resource]),
        data: &Value,
        is_it: impl Fn(&Resource) -> bool,
    ) -> anyhow::Result<Resource> {
        match present.iter().find(|one| is_it(one)) {
            Some(found) => Ok(found.clone()),
            None => self.create(kind, list.split_once('?').map_or(list, |(path, _)| path), data, (list, is_it)).await,
        }
    }

    /// Adds members to a relationship, which is safe to repeat.
    pub async fn add(&self, kind: &'static str, method: Method, path: &str, members: Value) -> anyhow::Result<()> {
        let count = members.as_array().map_or(0, Vec::len);
        if count > 0 && !self.is_dry_run {
            self.client.repeat(method, self.client.address(path)?, document(&members)).await?;
        }
        self.report.count(kind, count);
        Ok(())
    }

    /// With `is_wanted` false, it is given up.
    pub async fn set_lock(&self, workspace: &str, is_wanted: bool) -> anyhow::Result<()> {
        if self.is_dry_run {
            return Ok(());
        }
        let (path, action) = (format!("workspaces/{workspace}"), if is_wanted { "lock" } else { "unlock" });
        let (url, data) =
            (self.client.address(&format!("{path}/actions/{action}"))?, json!({"attributes": {"reason": LOCK_REASON}}));
        match self.client.repeat(Method::POST, url, document(&data)).await {
            Err(error) if Refusal::has(&error, 409) => {
                if has_our_lock(&self.read(&path).await?) == is_wanted {
                    Ok(())
                } else {
                    Err(error)
                }
            }
            answer => answer.map(drop),
        }
    }

    /// The server refuses a file that does not have the checksum, and takes a repeat for the same version.
    pub async fn write_state(&self, workspace: &str, serial: &Value, md5: &str, file: Bytes) -> anyhow::Result<()> {
        let url = self.client.address(&format!("workspaces/{workspace}/state-versions"))?;
        let data = json!({"attributes": {"serial": serial, "md5": md5, "force": true}});
        let announced = client::resource(&self.client.repeat(Method::POST, url, document(&data)).await?)?;
        self.client
            .repeat(Method::PUT, self.client.follow(announced.text("hosted-state-upload-url"))?, file)
            .await
            .map(drop)
    }
}

pub fn has_our_lock(workspace: &Resource) -> bool {
    workspace.text("locked-reason") == LOCK_REASON
}

fn document(data: &Value) -> Bytes {
    json!({"data": data}).to_string().into()
}
