//! Git remotes, their credentials and their commits.

use base64::Engine;
use base64::prelude::{BASE64_STANDARD, BASE64_STANDARD_NO_PAD};
use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use url::Url;

use crate::id::PullId;
use crate::secret::{self, Secret};
use crate::{Invalid, names};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Transport {
    Http,
    Ssh,
    File,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct RemoteUrl {
    url: Url,
    /// Typed as `user@host:path`, where the path is relative to the user's home.
    home_relative: bool,
}

impl RemoteUrl {
    /// The error never repeats the text, which may hold a password.
    pub fn parse(text: &str) -> Result<Self, Invalid> {
        let invalid = |message: &str| Invalid::new("identifier", message);
        let text = names::line("identifier", text, 2048)?;
        let (full, home_relative) = match text.split_once(':') {
            _ if text.starts_with('/') => (format!("file://{text}"), false),
            Some((host, path)) if !path.starts_with("//") && !host.contains('/') => {
                (format!("ssh://{host}/{}", path.trim_start_matches('/')), !path.starts_with('/'))
            }
            _ => (text, false),
        };
        let url = Url::parse(&full)
            .ok()
            .filter(|url| url.scheme() == "file" || matches!(url.scheme(), "https" | "http" | "ssh") && url.has_host())
            .ok_or_else(|| {
                invalid("The repository must be a git URL: https://host/path.git, git@host:path.git or file:///path.")
            })?;
        let has_credential = url.password().is_some() || url.scheme() != "ssh" && !url.username().is_empty();
        if has_credential || url.query().is_some() {
            return Err(invalid(
                "The repository URL must not hold a user name, password or query. Give credentials in their own fields.",
            ));
        }
        Ok(Self { url, home_relative })
    }

    pub fn url(&self) -> &Url {
        &self.url
    }

    pub fn transport(&self) -> Transport {
        match self.url.scheme() {
            "ssh" => Transport::Ssh,
            "file" => Transport::File,
            _ => Transport::Http,
        }
    }

    /// The path as the remote's `git-upload-pack` should receive it.
    pub fn remote_path(&self) -> &str {
        if self.home_relative { self.url.path().trim_start_matches('/') } else { self.url.path() }
    }

    /// Where a submodule of this repository lives.
    pub fn submodule(&self, text: &str) -> Result<Self, Invalid> {
        if !text.starts_with("./") && !text.starts_with("../") {
            return Self::parse(text);
        }
        let mut url = self.url.clone();
        url.set_path(&format!("{}/{text}", self.url.path().trim_end_matches('/')));
        Ok(Self { url, home_relative: self.home_relative })
    }

    /// Whether a credential for this remote may be sent to `other`.
    pub fn same_server(&self, other: &Url) -> bool {
        let server = |url: &Url| (url.scheme().to_owned(), url.host_str().map(str::to_lowercase), url.port());
        server(&self.url) == server(other)
    }
}

impl std::fmt::Display for RemoteUrl {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        if self.home_relative { write!(f, "{}:{}", self.url.authority(), self.remote_path()) } else { self.url.fmt(f) }
    }
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Credential {
    #[default]
    None,
    Token {
        username: String,
        #[serde(serialize_with = "secret::expose")]
        token: Secret,
    },
    SshKey {
        #[serde(serialize_with = "secret::expose")]
        private_key: Secret,
        /// SHA-256 fingerprints, of which the host must offer one.
        host_keys: Vec<String>,
    },
}

/// A private key as OpenSSH reads it, however it was pasted.
pub fn private_key(text: &str) -> Result<Secret, Invalid> {
    let key: String = names::trim(text).lines().flat_map(|line| [line.trim(), "\n"]).collect();
    if key.starts_with("-----BEGIN") && key.ends_with("PRIVATE KEY-----\n") {
        Ok(key.into())
    } else {
        Err(Invalid::new("ssh-private-key", "The SSH key must be a whole private key, from `-----BEGIN` to its end."))
    }
}

pub fn fingerprint(host_key: &[u8]) -> String {
    format!("SHA256:{}", BASE64_STANDARD_NO_PAD.encode(Sha256::digest(host_key)))
}

/// Reads lines of `ssh-keyscan`, `known_hosts`, a `.pub` file or `ssh-keygen -l` as fingerprints.
pub fn host_keys(text: &str) -> Result<Vec<String>, Invalid> {
    let read = |word: &str| match word.strip_prefix("SHA256:") {
        Some(hash) => BASE64_STANDARD_NO_PAD.decode(hash).ok().filter(|hash| hash.len() == 32).map(|_| word.to_owned()),
        None if word.starts_with("AAAA") => BASE64_STANDARD.decode(word).ok().map(|key| fingerprint(&key)),
        None => None,
    };
    let lines = text.lines().map(names::trim).zip(1..);
    lines
        .filter(|(line, _)| !line.is_empty() && !line.starts_with('#'))
        .map(|(line, number)| {
            line.split_whitespace().find_map(read).ok_or_else(|| {
                Invalid::new(
                    "ssh-host-keys",
                    format!("Line {number} of the host keys has no key or SHA256 fingerprint."),
                )
            })
        })
        .collect()
}

/// A branch name. Empty means the repository's default branch.
pub fn branch(text: &str) -> Result<String, Invalid> {
    let name = names::line("branch", text, 255)?;
    let name = name.strip_prefix("refs/heads/").unwrap_or(&name);
    if name.contains([' ', '~', '^', ':', '?', '*', '[', '\\']) || name.contains("..") {
        return Err(Invalid::new("branch", format!("{name:?} is not a branch name.")));
    }
    Ok(name.to_owned())
}

/// As much of a commit's id as every service gives.
pub fn abbreviated(sha: &str) -> &str {
    sha.get(..12).unwrap_or(sha)
}

/// As much of it as a person reads.
pub fn short(sha: &str) -> &str {
    sha.get(..7).unwrap_or(sha)
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Commit {
    pub sha: String,
    /// Empty for a tag.
    pub branch: String,
    pub tag: Option<String>,
    pub summary: String,
    pub author: String,
    pub committed_at: DateTime<Utc>,
    /// Its page at the VCS.
    pub url: Option<String>,
    #[serde(flatten)]
    pub unapplied: History,
    pub proposal: Option<Proposal>,
}

impl Commit {
    /// The branch, tag or pull request whose tip it was, in the words of [`crate::forge::Change::subject`].
    pub fn subject(&self) -> String {
        match (&self.proposal, &self.tag) {
            (Some(proposal), _) => format!("pull request {}", proposal.number),
            (_, Some(tag)) => format!("tag {tag}"),
            _ => format!("branch {}", self.branch),
        }
    }
}

/// The commits since a workspace's last apply, or those that a pull request adds to its target.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct History {
    pub contributors: Vec<Contributor>,
    /// The newest of them, [`abbreviated`].
    pub commits: Vec<String>,
}

/// The pull request whose head a commit is.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Proposal {
    pub id: PullId,
    pub number: i64,
    pub title: String,
    pub url: String,
    /// The configuration files that it changes in the workspace.
    pub files: Vec<String>,
}

/// An author, a committer or a co-author, as the commit claims.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Contributor {
    /// In lower case.
    pub email: String,
    pub name: String,
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn remotes_keep_their_spelling_and_resolve_relative_submodules() {
        for (remote, submodule) in [
            ("https://git.example/acme/infra.git", "https://git.example/acme/modules.git"),
            ("git@git.example:acme/infra.git", "git@git.example:acme/modules.git"),
            ("ssh://git@git.example:2222/acme/infra.git", "ssh://git@git.example:2222/acme/modules.git"),
            ("file:///srv/infra", "file:///srv/modules.git"),
        ] {
            let parsed = RemoteUrl::parse(&format!(" {remote}\r\n")).unwrap();
            assert_eq!(parsed.to_string(), remote);
            assert_eq!(parsed.submodule("../modules.git").unwrap().to_string(), submodule);
        }
    }

    #[test]
    fn a_refused_remote_is_not_repeated() {
        for bad in ["https://me:canary@git.example/x", "https://canary@git.example/x", "ftp://canary/x", "canary/x"] {
            assert!(!RemoteUrl::parse(bad).unwrap_err().message.contains("canary"));
        }
    }

    #[test]
    fn a_credential_stays_on_its_server() {
        let remote = RemoteUrl::parse("https://git.example/a").unwrap();
        assert!(remote.same_server(&"https://GIT.example:443/b".parse().unwrap()));
        for other in ["http://git.example/a", "https://git.example:8443/a", "https://other.example/a"] {
            assert!(!remote.same_server(&other.parse().unwrap()), "{other}");
        }
    }

    #[test]
    fn host_keys_are_read_in_each_form_that_tools_print() {
        let print = fingerprint(&[0, 0, 0, 1, 2, 3]);
        let text = format!("# banner\r\nhost ssh-ed25519 AAAAAQID\r\n\r\n256 {print} root@host (ED25519)");
        assert_eq!(host_keys(&text).unwrap(), [print.clone(), print]);
        assert!(host_keys("\nnot a key").unwrap_err().message.contains("Line 2"));
    }
}
