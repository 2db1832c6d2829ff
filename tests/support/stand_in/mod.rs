//! Loopback stand-ins for GitHub, GitLab and Bitbucket, which cannot run here. Each serves real git, and holds its
//! callers to the paging, limits, token rotation and status transitions that its service documents.

mod api;
mod http;
mod people;
mod shapes;
mod tokens;

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

pub use http::{Reply, Request};
pub use shapes::Webhook;
use tempfile::TempDir;

use super::git::Repository;
use super::process::{command, succeed};
use super::*;

pub const TOKEN: &str = "token-canary";
pub const CLIENT: [&str; 2] = ["client-id", "secret-canary"];

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Brand {
    Github,
    Gitlab,
    Bitbucket,
}

#[derive(Clone, Default)]
struct Pull {
    number: i64,
    title: String,
    branch: String,
    target: String,
    sha: String,
    is_fork: bool,
    is_closed: bool,
    merged_as: Option<String>,
    updated_at: chrono::DateTime<chrono::Utc>,
}

#[derive(Clone)]
struct Hook {
    id: usize,
    url: String,
    secret: String,
    events: String,
}

/// Gets each request first, with what would answer it.
type Fault = Box<dyn FnMut(&Request, &mut dyn FnMut() -> Reply) -> Reply + Send>;

pub struct World {
    brand: Brand,
    url: String,
    root: PathBuf,
    name: String,
    former_name: Option<String>,
    references: BTreeMap<String, String>,
    pulls: Vec<Pull>,
    hooks: Vec<Hook>,
    /// By commit and key: the name, the service's word for its state, and the description.
    statuses: BTreeMap<(String, String), [String; 3]>,
    /// A comment's id is its index. A deleted one belongs to no pull request.
    pub comments: Vec<(i64, String)>,
    callback: String,
    pub access_tokens: BTreeSet<String>,
    pub refresh_tokens: BTreeSet<String>,
    /// In seconds.
    pub token_life: u64,
    pub refreshes: usize,
    /// That of the GitHub App, if it is installed.
    pub public_key: Option<String>,
    /// No webhook gets through.
    pub is_muted: bool,
    pub sent: Vec<Webhook>,
    /// `METHOD path`.
    pub requests: Vec<String>,
    fault: Option<Fault>,
    /// What a caller did against the documentation.
    violations: Vec<String>,
}

pub struct StandIn {
    pub brand: Brand,
    pub url: String,
    world: Arc<Mutex<World>>,
    repository: Repository,
    server: actix_web::dev::ServerHandle,
    _directory: TempDir,
}

impl StandIn {
    pub fn start(brand: Brand) -> Self {
        let (directory, listener) = (tempfile::tempdir().unwrap(), std::net::TcpListener::bind("127.0.0.1:0").unwrap());
        let url = format!("http://{}", listener.local_addr().unwrap());
        // They put what Terrace looks for on a later page.
        let stale = |number| Pull { number, target: "main".to_owned(), sha: "1".repeat(40), ..Pull::default() };
        let world = World {
            brand,
            url: url.clone(),
            root: directory.path().to_owned(),
            name: if brand == Brand::Gitlab { "team/platform/infra" } else { "team/infra" }.to_owned(),
            former_name: None,
            references: BTreeMap::new(),
            pulls: (1..=110).map(stale).collect(),
            hooks: Vec::new(),
            statuses: BTreeMap::new(),
            comments: Vec::new(),
            callback: String::new(),
            access_tokens: [TOKEN.to_owned()].into(),
            refresh_tokens: BTreeSet::new(),
            token_life: 8,
            refreshes: 0,
            public_key: None,
            is_muted: false,
            sent: Vec::new(),
            requests: Vec::new(),
            fault: None,
            violations: Vec::new(),
        };
        for name in ["origin.git", "fork.git"] {
            succeed(command("git").args(["init", "--bare", "-b", "main"]).arg(world.root.join(name)));
        }
        let (repository, world) = (Repository::pushing_to(&world.path_of("origin.git")), Arc::new(Mutex::new(world)));
        Self { brand, url, server: http::serve(listener, world.clone()), world, repository, _directory: directory }
    }

    pub fn world(&self) -> MutexGuard<'_, World> {
        self.world.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn misbehave(&self, fault: impl FnMut(&Request, &mut dyn FnMut() -> Reply) -> Reply + Send + 'static) {
        self.world().fault = Some(Box::new(fault));
    }

    pub fn behave(&self) {
        self.world().fault = None;
    }

    /// How many requests have had these words.
    pub fn count(&self, words: &str) -> usize {
        self.world().requests.iter().filter(|request| request.contains(words)).count()
    }
}

impl Drop for StandIn {
    fn drop(&mut self) {
        drop(self.server.stop(false));
        let violations = std::mem::take(&mut self.world().violations);
        if std::thread::panicking() {
            println!("--- {:?}: {violations:#?}", self.brand);
        } else {
            assert_eq!(violations, [""; 0]);
        }
    }
}

impl World {
    fn path_of(&self, name: &str) -> String {
        self.root.join(name).display().to_string()
    }

    fn git(&self, repository: &str, arguments: &str) -> String {
        let mut git = command("git");
        succeed(
            git.args([
                "-c",
                "user.name=Service",
                "-c",
                "user.email=service@example.com",
                "-C",
                &self.path_of(repository),
            ])
            .args(arguments.split(' ')),
        )
    }

    /// In the order GitHub, GitLab, Bitbucket.
    fn by_brand<T>(&self, all: [T; 3]) -> T {
        all.into_iter().nth(self.brand as usize).unwrap()
    }

    fn refuse(&mut self, status: u16, violation: impl Into<String>) -> Reply {
        Reply::error(status, self.violations.push_mut(violation.into()))
    }
}
