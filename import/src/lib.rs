//! Copies an organization through the API. It keeps no record of its own: each step looks at what the destination
//! has, and adds only what is missing. So running it again resumes it, and nothing there is ever overwritten.

mod client;
mod destination;
mod leftovers;
mod links;
mod projects;
mod report;
mod resource;
mod states;
mod teams;
mod variables;
mod workspaces;

use std::cell::RefCell;
use std::collections::BTreeMap;

use anyhow::Context;
pub use client::Endpoint;
use futures_util::{StreamExt, TryStreamExt, stream};
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
pub use report::Report;
use serde_json::json;

use self::client::{Client, Refusal};
use self::destination::Destination;
use self::resource::Resource;

/// Few enough to stay near HCP Terraform's 30 requests a second.
const AT_ONCE: usize = 4;

pub struct Order {
    pub source: Endpoint,
    pub organization: String,
    pub destination: Endpoint,
    /// The organization's name at the destination.
    pub new_name: String,
    pub is_dry_run: bool,
}

struct Import<'a> {
    source: Client,
    destination: Destination<'a>,
    order: &'a Order,
    report: &'a Report,
    /// By the source's id, that of its copy.
    ids: RefCell<BTreeMap<String, String>>,
}

/// The report has what was done, even if this fails.
pub async fn run(order: &Order, report: &Report) -> anyhow::Result<()> {
    let import = Import {
        source: Client::new(&order.source)?,
        destination: Destination::new(Client::new(&order.destination)?, order.is_dry_run, report),
        order,
        report,
        ids: RefCell::default(),
    };
    import.open().await?;
    teams::copy(&import).await?;
    projects::copy(&import).await?;
    let sets = variables::copy_sets(&import).await?;
    let all = import.source.list(&import.old("workspaces")).await?;
    import.each("Workspaces", &all, |one| workspaces::copy(&import, one, &sets)).await?;
    import.each("Links", &all, |one| links::copy(&import, one)).await?;
    leftovers::of_organization(&import).await
}

fn is_owned(organization: &Resource) -> bool {
    organization.attributes["permissions"]["can-destroy"] == true
}

impl Import<'_> {
    async fn open(&self) -> anyhow::Result<()> {
        let Order { source, organization, destination, new_name, .. } = self.order;
        let unreadable = || format!("Cannot read {organization} at {} with TFE_TOKEN", source.url);
        let old = self.source.read(&format!("organizations/{organization}")).await.with_context(unreadable)?;
        // What a token may not see is answered as if it did not exist.
        anyhow::ensure!(is_owned(&old), "TFE_TOKEN must be that of an owner of {organization}.");
        let unusable = || format!("TERRACE_TOKEN must be a person's token at {}", destination.url);
        self.destination.read("account/details").await.with_context(unusable)?;
        match self.destination.read(&format!("organizations/{new_name}")).await {
            Ok(new) => {
                let is_same = new.text("external-id") == old.text("external-id");
                anyhow::ensure!(!is_same, "The source and the destination are the same organization.");
                anyhow::ensure!(is_owned(&new), "TERRACE_TOKEN must be that of an owner of {new_name}.");
                Ok(())
            }
            Err(error) if Refusal::has(&error, 404) => {
                let attributes = json!({"name": new_name, "email": old.text("email"), "default-engine": workspaces::engine_of(&old, "default-engine")});
                let (find, data) = (format!("organizations?q={new_name}"), json!({"attributes": attributes}));
                let creating = self.destination.create(
                    "organizations",
                    "organizations",
                    &data,
                    (&find, |one| one.is_named(new_name)),
                );
                creating.await.map(drop).with_context(|| format!("Cannot create the organization {new_name}"))
            }
            Err(error) => Err(error),
        }
    }

    async fn each<'w, F: Future<Output = anyhow::Result<()>>>(
        &self,
        title: &'static str,
        workspaces: &'w [Resource],
        copy: impl Fn(&'w Resource) -> F,
    ) -> anyhow::Result<()> {
        let style = ProgressStyle::with_template("{prefix:10} {bar:30} {pos}/{len} {eta:>4} {wide_msg}")?;
        let bar = ProgressBar::new(workspaces.len() as u64).with_style(style).with_prefix(title);
        let (bar, copy) = (&bar.with_finish(ProgressFinish::AndClear), &copy);
        let step = |workspace: &'w Resource| async move {
            bar.set_message(terrace_model::names::plain(workspace.name()));
            self.report.attempt(&workspace.title("Workspace"), copy(workspace).await)?;
            bar.inc(1);
            Ok(())
        };
        stream::iter(workspaces).map(step).buffer_unordered(AT_ONCE).try_collect().await
    }

    fn old(&self, collection: &str) -> String {
        format!("organizations/{}/{collection}", self.order.organization)
    }

    fn own(&self, collection: &str) -> String {
        format!("organizations/{}/{collection}", self.order.new_name)
    }

    fn remember(&self, old: &str, new: &Resource) {
        self.ids.borrow_mut().insert(old.to_owned(), new.id.clone());
    }

    fn copy_of(&self, old: &str) -> Option<String> {
        self.ids.borrow().get(old).cloned()
    }

    /// For what must not be copied without it.
    fn needed_copy_of(&self, old: &str) -> anyhow::Result<String> {
        self.copy_of(old).ok_or_else(|| Refusal::of_ours(format!("It needs {old}, which was not copied.")))
    }
}
