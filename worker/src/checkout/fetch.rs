//! A cached bare copy of one remote.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::net::{SocketAddr, ToSocketAddrs};
use std::path::Path;
use std::sync::OnceLock;
use std::time::{Duration, Instant};

use anyhow::{Context, anyhow, bail};
use git2::{
    AutotagOption, CertificateCheckStatus, Cred, Direction, FetchOptions, Oid, Remote, RemoteCallbacks, Repository,
};
use sha2::{Digest, Sha256};
use terrace_model::checkout::CheckoutJob;
use terrace_model::git::{self, Credential, RemoteUrl, Transport};
use terrace_model::outbound::OutboundRule;
use url::{Host, Url};

use super::http;

const FETCH_TIME: Duration = Duration::from_secs(1800);

/// Sets libgit2's process-wide options.
#[allow(unsafe_code)]
pub fn prepare_library() -> anyhow::Result<()> {
    static PREPARED: OnceLock<Result<(), git2::Error>> = OnceLock::new();
    // SAFETY: these calls must not race with other use of libgit2. They happen once, before any job is taken.
    let prepared = PREPARED.get_or_init(|| unsafe {
        // The `insteadOf` rules and proxies of whoever runs the worker would bypass the outbound rule.
        for level in [git2::ConfigLevel::System, git2::ConfigLevel::XDG, git2::ConfigLevel::Global] {
            git2::opts::set_search_path(level, "")?;
        }
        // The check guards against hooks and configured commands, and libgit2 runs none.
        git2::opts::set_verify_owner_validation(false)?;
        git2::opts::set_server_connect_timeout_in_milliseconds(15_000)?;
        git2::opts::set_server_timeout_in_milliseconds(60_000)?;
        git2::transport::register("http", http::transport)?;
        git2::transport::register("https", http::transport)
    });
    prepared.as_ref().copied().map_err(|cause| anyhow!("Cannot set up git: {cause}"))
}

pub struct Mirror<'a> {
    pub job: &'a CheckoutJob,
    pub cache: &'a Path,
    pub url: RemoteUrl,
    pub repository: Repository,
}

pub struct Listing {
    default_branch: Option<String>,
    /// An annotated tag is listed with its commit.
    pub references: BTreeMap<String, Oid>,
}

impl Listing {
    pub fn under(&self, prefix: &'static str) -> impl Iterator<Item = (&str, Oid)> {
        self.references.iter().filter_map(move |(name, &id)| Some((name.strip_prefix(prefix)?, id)))
    }

    /// The name of a branch that is there. Empty means the default one.
    pub fn branch(&self, url: &RemoteUrl, name: &str) -> anyhow::Result<String> {
        // A bare repository's HEAD often names `master` while only `main` was pushed.
        let branches: Vec<_> = self.under("refs/heads/").map(|(name, _)| name).collect();
        let only = branches.first().copied().filter(|_| branches.len() == 1);
        match Some(name).filter(|name| !name.is_empty()).or(self.default_branch.as_deref()).or(only) {
            Some(name) if branches.contains(&name) => Ok(name.to_owned()),
            Some(name) => bail!("The branch {name} is not in the repository {url}."),
            None => bail!("The repository {url} has no default branch. Push a commit, or name a branch."),
        }
    }
}

impl<'a> Mirror<'a> {
    /// The caller has locked the cache.
    pub fn open(job: &'a CheckoutJob, cache: &'a Path, url: RemoteUrl) -> anyhow::Result<Self> {
        if url.transport() == Transport::File && !(job.allow_local && job.url.transport() == Transport::File) {
            bail!(
                "{url} is on the worker's own disk. That needs --allow-local-repos, and a repository that is local too."
            );
        }
        let path = cache.join(&hex::encode(Sha256::digest(url.to_string()))[..16]);
        let files =
            walkdir::WalkDir::new(&path).into_iter().filter_entry(|entry| entry.file_name() != "objects").flatten();
        // A worker that was killed leaves its lock files behind.
        for stale in files.filter(|file| file.path().extension().is_some_and(|extension| extension == "lock")) {
            std::fs::remove_file(stale.path())?;
        }
        let repository = Repository::open_bare(&path).or_else(|_| Repository::init_bare(&path))?;
        Ok(Self { job, cache, url, repository })
    }

    pub fn list(&self) -> anyhow::Result<Listing> {
        self.with_remote(&self.url, |remote, callbacks| {
            let connection = remote.connect_auth(Direction::Fetch, Some(callbacks), None)?;
            let branch = |name: &[u8]| Some(str::from_utf8(name).ok()?.strip_prefix("refs/heads/")?.to_owned());
            // The commit of an annotated tag follows it, under its name and `^{}`.
            let heads =
                connection.list()?.iter().map(|head| (head.name().trim_end_matches("^{}").to_owned(), head.oid()));
            let references = heads.fold(BTreeMap::new(), |mut all, (name, id)| {
                all.insert(name, id);
                all
            });
            Ok(Listing { default_branch: connection.default_branch().ok().and_then(|name| branch(&name)), references })
        })
    }

    /// The reference may have moved since it was listed, and then its newer tip is the one.
    pub fn tip(&self, listing: &Listing, reference: &str) -> anyhow::Result<git2::Commit<'_>> {
        match self.cached(reference) {
            Ok(cached) if Some(&cached.id()) == listing.references.get(reference) => Ok(cached),
            _ => self.tip_at(&self.url, reference),
        }
    }

    /// From this remote, or from a fork of it.
    pub fn tip_at(&self, url: &RemoteUrl, reference: &str) -> anyhow::Result<git2::Commit<'_>> {
        let name = if *url == self.url { reference.to_owned() } else { format!("{url} {reference}") };
        self.fetch(url, &[&format!("+{reference}:{}", local_name(&name))])?;
        self.cached(&name).ok().with_context(|| format!("{reference} is not a commit in {url}."))
    }

    fn cached(&self, name: &str) -> Result<git2::Commit<'_>, git2::Error> {
        self.repository.find_reference(&local_name(name))?.peel_to_commit()
    }

    pub fn commit(&self, id: Oid) -> anyhow::Result<git2::Commit<'_>> {
        if self.repository.find_commit(id).is_err() {
            self.fetch(&self.url, &["+refs/heads/*:refs/heads/*", "+refs/tags/*:refs/tags/*"])?;
        }
        if self.repository.find_commit(id).is_err() {
            // On no branch, it can still be asked for by name where the server allows that.
            drop(self.fetch(&self.url, &[&id.to_string()]));
        }
        self.repository
            .find_commit(id)
            .ok()
            .with_context(|| format!("The commit {id} is not in the repository {}.", self.url))
    }

    fn fetch(&self, url: &RemoteUrl, refspecs: &[&str]) -> anyhow::Result<()> {
        self.with_remote(url, |remote, mut callbacks| {
            let deadline = Instant::now() + FETCH_TIME;
            callbacks.transfer_progress(move |_| Instant::now() < deadline);
            let mut options = FetchOptions::new();
            options.remote_callbacks(callbacks).download_tags(AutotagOption::None).update_fetchhead(false);
            remote.fetch(refspecs, Some(options.prune(git2::FetchPrune::On)), None)
        })
    }

    fn with_remote<T>(
        &self,
        url: &RemoteUrl,
        work: impl FnOnce(&mut Remote, RemoteCallbacks) -> Result<T, git2::Error>,
    ) -> anyhow::Result<T> {
        let credential = if self.job.url.same_server(url.url()) { &self.job.credential } else { &Credential::None };
        let connect = || {
            let mut remote = self.repository.remote_anonymous(&self.address(url)?)?;
            let _session = http::Session::enter(url, credential, &self.job.outbound);
            let objection = Cell::new(None);
            let outcome = work(&mut remote, ssh_callbacks(credential, &objection));
            outcome.map_err(|cause| anyhow!(objection.take().unwrap_or_else(|| cause.message().to_owned())))
        };
        connect().with_context(|| format!("Cannot read the repository {url}"))
    }

    /// An SSH server is named by the address that passed the outbound rule, so that it is not resolved again.
    fn address(&self, remote: &RemoteUrl) -> anyhow::Result<String> {
        let url = remote.url();
        if remote.transport() != Transport::Ssh {
            return Ok(url.to_string());
        }
        let addresses = permitted_addresses(url, &self.job.outbound)?;
        let address = addresses.iter().min_by_key(|address| address.is_ipv6()).context("the host has no address")?;
        let user = Some(url.username()).filter(|user| !user.is_empty()).unwrap_or("git");
        Ok(match (remote.remote_path(), address) {
            (path, _) if path.starts_with('/') => format!("ssh://{user}@{address}{path}"),
            (path, SocketAddr::V4(address)) => format!("{user}@{}:{path}", address.ip()),
            (path, SocketAddr::V6(address)) => format!("{user}@[{}]:{path}", address.ip()),
        })
    }
}

/// One name for each reference, so that `a` and a later `a/b` do not collide in the cache.
fn local_name(reference: &str) -> String {
    format!("refs/tips/{}", hex::encode(Sha256::digest(reference)))
}

pub fn permitted_addresses(url: &Url, rule: &OutboundRule) -> anyhow::Result<Vec<SocketAddr>> {
    let port = url.port_or_known_default().unwrap_or(22);
    let addresses: Vec<_> = match url.host().context("the URL has no host")? {
        Host::Domain(name) => {
            (name, port).to_socket_addrs().with_context(|| format!("the host {name} was not found"))?.collect()
        }
        Host::Ipv4(address) => vec![(address, port).into()],
        Host::Ipv6(address) => vec![(address, port).into()],
    };
    Ok(rule.permitted(addresses)?)
}

/// libgit2 replaces a callback's message with a vaguer one, so it is also left in `objection`.
fn ssh_callbacks<'a>(credential: &'a Credential, objection: &'a Cell<Option<String>>) -> RemoteCallbacks<'a> {
    let (key, pinned) = match credential {
        Credential::SshKey { private_key, host_keys } => (Some(private_key), host_keys.as_slice()),
        Credential::None | Credential::Token { .. } => (None, [].as_slice()),
    };
    let object = move |message: &str| {
        objection.set(Some(message.to_owned()));
        git2::Error::from_str(message)
    };
    let (mut callbacks, mut untried) = (RemoteCallbacks::new(), key);
    callbacks.certificate_check(move |certificate, _| {
        let offered = git::fingerprint(certificate.as_hostkey().and_then(|host| host.hostkey()).unwrap_or_default());
        if pinned.contains(&offered) {
            return Ok(CertificateCheckStatus::CertificateOk);
        }
        Err(object(&format!("the host key, {offered}, is not one that this workspace pins. If it is right, add it.")))
    });
    callbacks.credentials(move |_, user, _| match untried.take() {
        Some(key) => Cred::ssh_key_from_memory(user.unwrap_or("git"), None, key.expose(), None),
        None => Err(object("the server refused the SSH key. It must have access, and no passphrase.")),
    });
    callbacks
}
