//! `terrace import`.

use std::path::PathBuf;

use anyhow::Context;
use clap::Args;
use terrace_import::{Endpoint, Order, Report};
use terrace_model::names;
use url::Url;

#[derive(Args)]
#[command(after_help = "It takes an owner's token for the source from TFE_TOKEN, and yours here from TERRACE_TOKEN.")]
pub struct Import {
    /// HCP Terraform, Terraform Enterprise or another Terrace, such as https://app.terraform.io. It is only read
    #[arg(long, value_parser = server, value_name = "URL")]
    from: Url,
    /// The organization to copy
    #[arg(long, value_name = "NAME")]
    organization: String,
    /// The Terrace to copy it to
    #[arg(long, env = "TERRACE_URL", value_parser = server, value_name = "URL")]
    url: Url,
    /// Its name there, if that is to be another
    #[arg(long = "as", value_name = "NAME")]
    new_name: Option<String>,
    /// Says what would be copied, and changes nothing
    #[arg(long)]
    dry_run: bool,
    /// Certificates to trust for either server
    #[arg(long, env = "TERRACE_CA_FILE", value_name = "FILE")]
    ca_file: Option<PathBuf>,
}

/// People give a hostname, as in a `cloud` block, or the address of a page.
fn server(text: &str) -> anyhow::Result<Url> {
    let text = names::trim(text);
    let url = Url::parse(&if text.contains("://") { text.to_owned() } else { format!("https://{text}") })?;
    anyhow::ensure!(["http", "https"].contains(&url.scheme()), "it must begin with https:// or http://");
    Ok(url.origin().ascii_serialization().parse()?)
}

impl Import {
    pub async fn run(self) -> anyhow::Result<()> {
        let read =
            |path: &PathBuf| std::fs::read(path).with_context(|| format!("Cannot read --ca-file {}", path.display()));
        let certificates = self.ca_file.as_ref().map(read).transpose()?.unwrap_or_default();
        let endpoint = |url, variable| {
            let token = std::env::var(variable).ok().filter(|token| !names::trim(token).is_empty());
            let token = token.with_context(|| format!("Set {variable} to a token for {url}"))?;
            anyhow::Ok(Endpoint { url, token: names::trim(&token).into(), certificates: certificates.clone() })
        };
        let order = Order {
            organization: names::slug("--organization", &self.organization)?,
            new_name: names::slug("--as", self.new_name.as_ref().unwrap_or(&self.organization))?,
            source: endpoint(self.from, "TFE_TOKEN")?,
            destination: endpoint(self.url, "TERRACE_TOKEN")?,
            is_dry_run: self.dry_run,
        };
        let report = Report::default();
        let outcome = terrace_import::run(&order, &report).await;
        if outcome.is_err() && report.is_empty() {
            return outcome;
        }
        print!("{}", report.text(self.dry_run)?);
        outcome.context("The import stopped, and goes on from there if you run it again")?;
        anyhow::ensure!(report.failures() == 0, "Not all could be copied. See FAILED above.");
        Ok(())
    }
}
