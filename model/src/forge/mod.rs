//! GitHub, GitLab, Bitbucket and Gitea behind one trait: what to ask each, and how to read what it says.

mod bitbucket;
mod gitea;
mod github;
mod gitlab;
mod notice;

use chrono::{DateTime, Utc};
use hmac::{Hmac, KeyInit, Mac};
pub use notice::{Change, Notice};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use sha2::Sha256;

use crate::secret::Secret;
use crate::{names, text_enum};

text_enum! {
    /// In HCP Terraform's names, where it has the service.
    #[derive(Default)]
    #[schemars(rename = "ServiceProvider")]
    pub enum Service {
        #[default]
        Github,
        GithubEnterprise,
        GitlabHosted,
        GitlabCommunityEdition,
        GitlabEnterpriseEdition,
        BitbucketHosted,
        Gitea,
        Forgejo,
    }
}

impl Service {
    pub fn forge(self) -> &'static dyn Forge {
        match self {
            Self::Github | Self::GithubEnterprise => &github::Github,
            Self::GitlabHosted | Self::GitlabCommunityEdition | Self::GitlabEnterpriseEdition => &gitlab::Gitlab,
            Self::BitbucketHosted => &bitbucket::Bitbucket,
            Self::Gitea | Self::Forgejo => &gitea::Gitea,
        }
    }

    pub fn title(self) -> &'static str {
        match self {
            Self::Github => "GitHub",
            Self::GithubEnterprise => "GitHub Enterprise Server",
            Self::GitlabHosted => "GitLab.com",
            Self::GitlabCommunityEdition => "GitLab Community Edition",
            Self::GitlabEnterpriseEdition => "GitLab Enterprise Edition",
            Self::BitbucketHosted => "Bitbucket Cloud",
            Self::Gitea => "Gitea",
            Self::Forgejo => "Forgejo",
        }
    }

    pub fn home(self) -> Option<&'static str> {
        match self {
            Self::Github => Some("https://github.com"),
            Self::GitlabHosted => Some("https://gitlab.com"),
            Self::BitbucketHosted => Some("https://bitbucket.org"),
            _ => None,
        }
    }

    pub fn has_apps(self) -> bool {
        matches!(self, Self::Github | Self::GithubEnterprise)
    }
}

/// The constants of a service.
pub struct Dialect {
    pub authorize_path: &'static str,
    pub token_path: &'static str,
    pub scopes: &'static str,
    /// The client's secret goes in a header, and not in the form.
    pub has_basic_client: bool,
    pub git_user: &'static str,
    pub page_size: &'static str,
    pub event_header: &'static str,
    pub delivery_header: &'static str,
    pub proof_header: &'static str,
    pub commit_path: &'static str,
}

/// Paths are relative to the API's address.
pub trait Forge: Sync {
    fn dialect(&self) -> &'static Dialect;
    fn api_url(&self, http_url: &str) -> String;
    fn account(&self, user: &Value) -> String;

    /// The list that has, for each of its members, a list of repositories.
    fn owners(&self) -> Option<&'static str> {
        None
    }
    fn repositories(&self, owner: &Value) -> String;
    fn by_name(&self, name: &str) -> String;
    fn by_id(&self, id: &str) -> String;
    /// What a repository's hooks, statuses and pull requests are under.
    fn within(&self, repository: &Repository) -> String {
        self.by_name(&repository.name)
    }
    fn repository(&self, value: &Value) -> Repository;

    fn new_hook(&self, url: &str, secret: &Secret) -> Value;
    /// Its id and its URL.
    fn hook(&self, value: &Value) -> (String, String) {
        (text(&value["id"]), text(&value["config"]["url"]))
    }
    fn is_genuine(&self, proof: &str, body: &[u8], secret: &Secret) -> bool {
        let signature = hex::decode(proof.trim_start_matches("sha256=")).unwrap_or_default();
        let signer = Hmac::<Sha256>::new_from_slice(secret.expose().as_bytes());
        signer.is_ok_and(|signer| signer.chain_update(body).verify_slice(&signature).is_ok())
    }
    fn notice(&self, event: &str, payload: &Value) -> Notice;

    /// The rest are relative to [`Forge::within`].
    fn open_pulls(&self) -> &'static str;
    fn pull_path(&self, number: i64) -> String;
    fn pull(&self, value: &Value) -> Pull;
    /// Where a fork's head is in the repository itself.
    fn pull_reference(&self, number: i64) -> Option<String>;

    /// What must be read before a commit is given statuses.
    fn status_context(&self, _sha: &str) -> Option<String> {
        None
    }
    fn status(&self, status: &Status, pull: &Pull, context: &Value) -> (String, Value);
    /// Whether a refusal only says that the status is already so.
    fn is_repeat(&self, _refusal: &str) -> bool {
        false
    }

    fn comments(&self, number: i64) -> String;
    /// The method that edits it, and its path.
    fn comment(&self, number: i64, id: &str) -> (&'static str, String);
    /// Its start.
    fn comment_text(&self, comment: &Value) -> String {
        text(&comment["body"])
    }
    fn comment_body(&self, text: &str) -> Value {
        json!({"body": text})
    }
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Repository {
    /// It outlasts a rename.
    pub id: String,
    pub name: String,
    pub default_branch: String,
}

text_enum! {
    #[derive(Default)]
    pub enum PullState { #[default] Open, Merged, Closed }
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Pull {
    pub number: i64,
    pub title: String,
    pub url: String,
    pub author: String,
    /// The author's account at the service.
    pub author_id: String,
    pub state: PullState,
    /// Bitbucket abbreviates it.
    pub sha: String,
    pub branch: String,
    pub target: String,
    /// Its name, which is empty if the service does not say or the fork is gone.
    pub fork: Option<String>,
    /// The commit with which it reached its target.
    pub merged_as: Option<String>,
    pub updated_at: DateTime<Utc>,
}

impl Pull {
    /// Whether someone who cannot push to the repository may have written it. Gitea takes such commits with no fork.
    pub fn is_foreign(&self) -> bool {
        self.fork.is_some() || self.branch.starts_with("refs/")
    }

    /// Whether the two would have the same plans.
    pub fn asks_the_same(&self, other: &Self) -> bool {
        (self.state, &self.sha, &self.target) == (other.state, &other.sha, &other.target)
    }
}

text_enum! {
    #[schemars(rename = "StatusState")]
    pub enum State { Pending, Success, Failure, Canceled }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Status {
    pub sha: String,
    pub name: String,
    pub state: State,
    pub description: String,
    pub url: String,
}

impl State {
    pub fn gravity(self) -> u8 {
        match self {
            Self::Success => 0,
            Self::Pending => 1,
            Self::Failure | Self::Canceled => 2,
        }
    }

    fn among(self, [pending, success, failure, canceled]: [&'static str; 4]) -> &'static str {
        match self {
            Self::Pending => pending,
            Self::Success => success,
            Self::Failure => failure,
            Self::Canceled => canceled,
        }
    }
}

/// A text or a number as one line. Anything else is empty.
pub fn text(value: &Value) -> String {
    if value.is_number() { value.to_string() } else { names::plain(value.as_str().unwrap_or_default()) }
}

pub fn encoded(text: &str) -> String {
    const RESERVED: &percent_encoding::AsciiSet =
        &percent_encoding::NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.');
    percent_encoding::utf8_percent_encode(text, RESERVED).to_string()
}

fn encoded_path(name: &str) -> String {
    name.split('/').map(encoded).collect::<Vec<_>>().join("/")
}

/// `None` for the zeros that stand for no commit.
fn sha(value: &Value) -> Option<String> {
    let is_id = |id: &&str| {
        id.len() <= 64 && id.bytes().all(|digit| digit.is_ascii_hexdigit()) && id.bytes().any(|digit| digit != b'0')
    };
    value.as_str().filter(is_id).map(str::to_owned)
}

/// A page links to it, so it may not be a `javascript:` URL.
fn link(value: &Value) -> String {
    Some(text(value)).filter(|url| url.starts_with("https://") || url.starts_with("http://")).unwrap_or_default()
}

fn time(value: &Value) -> DateTime<Utc> {
    text(value).parse().unwrap_or_default()
}
