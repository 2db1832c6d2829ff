//! The engine's CLI configuration: where Terrace is, the job's token, and the provider mirror.

use std::collections::BTreeSet;
use std::io::Read;
use std::path::Path;

use serde_json::json;
use terrace_model::hcl;

use super::inputs::{HOST, Mounts};
use super::{Context, open_regular};

/// What HCP Terraform's configurations say for "this server".
const GENERIC_HOST: &str = "localterraform.com";
const LONGEST_FILE: u64 = 1024 * 1024;

pub fn text(context: &Context, mounts: &Mounts) -> String {
    let (api, token) = (json!(format!("{}/api/v2/", context.worker.server.base_url())), context.token.expose());
    let mut config = String::new();
    for host in hostnames(context) {
        config += &format!(
            "host \"{host}\" {{\n  services = {{ \"tfe.v2\" = {api}, \"tfe.v2.1\" = {api}, \"state.v2\" = {api} }}\n}}\n\
             credentials \"{host}\" {{\n  token = \"{token}\"\n}}\n"
        );
    }
    if let Some(mirror) = &mounts.providers {
        let (path, mirrored) =
            (json!(context.worker.sandbox.inside(mirror)), json!(mirrored_providers(&mirror.source)));
        config += &format!(
            "provider_installation {{\n  filesystem_mirror {{\n    path = {path}\n  }}\n  direct {{\n    exclude = {mirrored}\n  }}\n}}\n"
        );
    }
    config
}

/// Every name by which `terraform_remote_state` may mean this server.
fn hostnames(context: &Context) -> BTreeSet<String> {
    let typed = context.job.from_cli.then(|| backend_hostname(context)).flatten();
    let names = context.job.hostnames.iter().chain(&typed).map(String::as_str).chain([HOST, GENERIC_HOST]);
    let is_plain =
        |name: &&str| !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || "-.:".contains(c));
    names.filter(is_plain).map(|name| name.trim_end_matches(":443").to_lowercase()).collect()
}

fn backend_hostname(context: &Context) -> Option<String> {
    let directory = context.journal.open_working_directory().ok()?;
    let names = directory.entries().ok()?.flatten().filter_map(|entry| entry.file_name().into_string().ok());
    names.filter(|name| name.ends_with(".tf")).find_map(|name| {
        let text = std::io::read_to_string(open_regular(&directory, &name).ok()?.take(LONGEST_FILE)).ok()?;
        text.contains("hostname").then(|| hcl::backend_hostname(&text))?
    })
}

/// Both of the engines' mirror layouts begin `HOST/NAMESPACE/TYPE`. For these, no registry is asked.
fn mirrored_providers(mirror: &Path) -> Vec<String> {
    let directories = walkdir::WalkDir::new(mirror).follow_links(true).min_depth(3).max_depth(3).into_iter().flatten();
    let addresses = directories.filter(|entry| entry.file_type().is_dir());
    let addresses = addresses.filter_map(|entry| Some(entry.path().strip_prefix(mirror).ok()?.to_str()?.to_owned()));
    addresses.filter(|address| !address.starts_with('.') && !address.contains("/.")).collect()
}
