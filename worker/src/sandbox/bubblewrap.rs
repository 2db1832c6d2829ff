//! The bubblewrap command line.

use std::ffi::OsString;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

use anyhow::{Context, bail};

use super::{Isolation, Mount};

const PROGRAM_INSIDE: &str = "/terrace/supervisor";
const NAMESPACES: &str = "--unshare-user --unshare-pid --unshare-ipc --unshare-uts --cap-drop ALL --new-session --as-pid-1 --proc /proc --dev /dev";
const PROGRAMS: &[&str] = &["/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64"];
/// Under `/etc`, what programs need to resolve names, trust certificates and find each other.
const SETTINGS: &str = "alternatives ca-certificates group hosts ld.so.cache localtime nsswitch.conf passwd \
    pki/ca-trust pki/tls/certs protocols resolv.conf services ssl/cert.pem ssl/certs ssl/openssl.cnf";

pub struct Bubblewrap {
    bwrap: PathBuf,
    /// What every run sees besides the system.
    mounts: Vec<Mount>,
    /// Each with whether it is a directory, which cannot be asked once mounts are staged.
    hidden: Vec<(PathBuf, bool)>,
    /// Set when the worker is root. Started as root, the sandbox would still be the host's root.
    pub user: Option<u32>,
}

impl Bubblewrap {
    pub fn new(isolation: &Isolation, program: &Path) -> anyhow::Result<Self> {
        let unsandboxed = "or pass --sandbox none to run without a sandbox";
        let bwrap = crate::on_path("bwrap").into_iter().next();
        let bwrap =
            bwrap.with_context(|| format!("bwrap is not on PATH. Install the bubblewrap package, {unsandboxed}."))?;
        let sandbox = Self {
            bwrap: bwrap.canonicalize()?,
            mounts: isolation.mounts.iter().cloned().chain([Mount::read_only(program, PROGRAM_INSIDE)]).collect(),
            hidden: isolation
                .hidden
                .iter()
                .filter_map(|path| Some((path.canonicalize().ok()?, path.is_dir())))
                .collect(),
            user: nix::unistd::geteuid().is_root().then_some(isolation.user),
        };
        sandbox.try_out().map_err(|cause| {
            anyhow::anyhow!(
                "bubblewrap does not work here: {cause:#}\nIt needs unprivileged user namespaces. Allow them \
                 (see docs/workers.md), {unsandboxed}."
            )
        })?;
        Ok(sandbox)
    }

    fn try_out(&self) -> anyhow::Result<()> {
        let ask_version = |command: &mut Command| {
            command.arg("--version").env_clear().stdout(Stdio::null()).stderr(Stdio::piped());
        };
        let output = self.spawn(&[], ask_version)?.wait_with_output()?;
        if !output.status.success() {
            bail!("{}", String::from_utf8_lossy(&output.stderr).trim());
        }
        Ok(())
    }

    /// Runs this same program in a new sandbox. `finish` adds its arguments and its streams.
    pub fn spawn(&self, own_mounts: &[Mount], finish: impl FnOnce(&mut Command) + Send) -> anyhow::Result<Child> {
        let mounts: Vec<_> = own_mounts.iter().chain(&self.mounts).collect();
        let start = |paths: Vec<PathBuf>| {
            let mut command = Command::new(&paths[0]);
            command.args(self.arguments(&mounts, &paths[1..])).current_dir("/");
            if let Some(user) = self.user {
                command.uid(user).gid(user);
            }
            finish(&mut command);
            Ok(command.spawn()?)
        };
        let paths = [self.bwrap.clone()].into_iter().chain(mounts.iter().map(|mount| mount.source.clone())).collect();
        #[cfg(target_os = "linux")]
        if self.user.is_some() {
            return super::staging::with_reachable(paths, start);
        }
        start(paths)
    }

    fn arguments(&self, mounts: &[&Mount], sources: &[PathBuf]) -> Vec<OsString> {
        let mut arguments: Vec<OsString> = NAMESPACES.split(' ').map(OsString::from).collect();
        let mut add = |option: &str, paths: &[&Path]| {
            arguments.push(option.into());
            arguments.extend(paths.iter().map(OsString::from));
        };
        for path in PROGRAMS.iter().map(Path::new) {
            match path.read_link() {
                Ok(target) => add("--symlink", &[&target, path]),
                Err(_) => add("--ro-bind-try", &[path, path]),
            }
        }
        for path in SETTINGS.split_whitespace().map(|name| Path::new("/etc").join(name)) {
            add("--ro-bind-try", &[&path, &path]);
        }
        for (mount, source) in mounts.iter().zip(sources) {
            add(if mount.writable { "--bind" } else { "--ro-bind" }, &[source, &mount.target]);
        }
        for (inside, is_directory) in self.exposed(mounts) {
            if is_directory { add("--tmpfs", &[&inside]) } else { add("--ro-bind", &[Path::new("/dev/null"), &inside]) }
        }
        add("--", &[Path::new(PROGRAM_INSIDE)]);
        arguments
    }

    /// Where the mounts would show hidden paths, and whether each is a directory.
    fn exposed(&self, mounts: &[&Mount]) -> Vec<(PathBuf, bool)> {
        let system = PROGRAMS.iter().map(|path| (Path::new(path), Path::new(path)));
        let shown: Vec<_> = system.chain(mounts.iter().map(|mount| (&*mount.source, &*mount.target))).collect();
        let is_nested = |path: &PathBuf| self.hidden.iter().any(|(other, _)| other != path && path.starts_with(other));
        let mut exposed = Vec::new();
        for (hidden, is_directory) in self.hidden.iter().filter(|(path, _)| !is_nested(path)) {
            for (source, target) in &shown {
                exposed.extend(hidden.strip_prefix(source).map(|rest| (target.join(rest), *is_directory)));
            }
        }
        exposed
    }
}
