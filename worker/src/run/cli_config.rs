//! The engine's CLI configuration: where Terrace is, the job's token, and the provider mirror.

use std::collections::BTreeSet;
use std::io::Read;
use std::path::Path;

use serde_json::json;
use terrace_model::hcl;
use terrace_model::registry::GENERIC_HOST;

use super::inputs::{HOST, Mounts};
use super::{Context, open_regular};
use crate::Registry;

pub const FILE: &str = "cli.tfrc";
const LONGEST_FILE: u64 = 1024 * 1024;

/// `cached` are the providers whose locked versions are in the cache, so that no registry need be asked.
pub fn text(context: &Context, mounts: &Mounts, cached: &[String]) -> String {
    let (base, token) = (context.worker.server.base_url(), context.token.expose());
    let [api, modules] = ["v2", "registry/v1/modules"].map(|path| json!(format!("{base}/api/{path}/")));
    let mut config = String::new();
    for host in hostnames(context) {
        config += &format!(
            "host \"{host}\" {{\n  services = {{ \"tfe.v2\" = {api}, \"tfe.v2.1\" = {api}, \"state.v2\" = {api}, \
             \"modules.v1\" = {modules} }}\n}}\n\
             credentials \"{host}\" {{\n  token = \"{token}\"\n}}\n"
        );
    }
    for Registry { host, url } in &context.worker.config.provider_registries {
        let modules = json!(url.join("../modules/").map(String::from).unwrap_or_default());
        config += &format!(
            "host \"{host}\" {{\n  services = {{ \"providers.v1\" = \"{url}\", \"modules.v1\" = {modules} }}\n}}\n"
        );
    }
    let mirror =
        |mount| format!("  filesystem_mirror {{\n    path = {}\n  }}\n", json!(context.worker.sandbox.inside(mount)));
    let mirrors = String::from_iter(mounts.providers.iter().chain([&mounts.cache]).map(mirror));
    let settled = json!([&given_providers(context), cached].concat());
    config + &format!("provider_installation {{\n{mirrors}  direct {{\n    exclude = {settled}\n  }}\n}}\n")
}

/// Those in `--provider-dir`.
pub fn given_providers(context: &Context) -> Vec<String> {
    context.worker.config.provider_dir.as_deref().map(mirrored_providers).unwrap_or_default()
}

/// Every name by which `terraform_remote_state` or a module's source may mean this server.
pub fn hostnames(context: &Context) -> BTreeSet<String> {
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
