//! The SSH key for private modules. It is gone after `init`, before any provider or provisioner starts.
//! Terragrunt needs it for a unit's source, so a unit's own hooks and functions can read it.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use anyhow::bail;
use terrace_model::git;

use super::Context;
use super::inputs::Mounts;

const DIRECTORY: &str = "ssh";

pub fn write(context: &Context) -> anyhow::Result<()> {
    let Some(key) = &context.job.module_key else { return Ok(()) };
    if git::private_key(key.private_key.expose()).is_err() {
        bail!(
            "The workspace's SSH key, {}, is not a private key. Add the whole key again, from `-----BEGIN` on.",
            key.name
        );
    }
    let input = Mounts::of(context).input;
    let (outside, inside) = (input.source.join(DIRECTORY), context.worker.sandbox.inside(&input).join(DIRECTORY));
    let (inside, checking) = (inside.display(), if key.known_hosts.is_empty() { "no" } else { "yes" });
    let settings = format!(
        "IdentityFile \"{inside}/key\"\nIdentitiesOnly yes\nBatchMode yes\nUpdateHostKeys no\nStrictHostKeyChecking {checking}\n\
         GlobalKnownHostsFile \"{inside}/known_hosts\"\nUserKnownHostsFile /dev/null\n"
    );
    fs::create_dir(&outside)?;
    fs::write(outside.join("config"), settings)?;
    fs::write(outside.join("known_hosts"), format!("{}\n", key.known_hosts))?;
    fs::write(outside.join("key"), key.private_key.expose())?;
    Ok(fs::set_permissions(outside.join("key"), fs::Permissions::from_mode(0o600))?)
}

pub fn environment(context: &Context) -> Option<(String, String)> {
    context.job.module_key.as_ref()?;
    let input = Mounts::of(context).input;
    let settings = context.worker.sandbox.inside(&input).join(DIRECTORY).join("config").display().to_string();
    Some(("GIT_SSH_COMMAND".to_owned(), format!("ssh -F '{}'", settings.replace('\'', r"'\''"))))
}

pub fn remove(context: &Context) -> std::io::Result<()> {
    match context.job.module_key {
        Some(_) => fs::remove_dir_all(Mounts::of(context).input.source.join(DIRECTORY)),
        None => Ok(()),
    }
}
