//! One installation: a server with its database, an admin named `admin`, and an organization named `acme`.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::atomic::{AtomicU32, Ordering};

use sea_orm::{ConnectionTrait, Database, Statement};
use tempfile::TempDir;

use super::api::Api;
use super::pages::Pages;
use super::postgres::Postgres;
use super::process::{Process, command, outcome};
use super::*;

pub const PASSWORD: &str = "correct horse battery";

pub struct Site {
    server: Option<Process>,
    pub postgres: Option<Postgres>,
    pub setup: Setup,
    pub url: String,
    pub api: Api,
    pub flags: Vec<String>,
    pub environment: Vec<(&'static str, String)>,
    /// What `terrace` is run through, if anything.
    pub launcher: Vec<String>,
    pub program: PathBuf,
    starts: AtomicU32,
    directory: TempDir,
}

impl Site {
    pub fn start(setup: Setup, flags: &[&str]) -> Self {
        Self::empty(setup, flags).open()
    }

    /// Nothing has run yet.
    pub fn empty(setup: Setup, flags: &[&str]) -> Self {
        let url = format!("http://127.0.0.1:{}", free_port());
        Self {
            server: None,
            postgres: setup.postgres.then(Postgres::create),
            setup,
            api: Api::new(&url, ""),
            url,
            flags: flags.iter().map(|&flag| flag.to_owned()).collect(),
            environment: Vec::new(),
            launcher: Vec::new(),
            program: env!("CARGO_BIN_EXE_terrace").into(),
            starts: AtomicU32::new(0),
            directory: tempfile::tempdir().unwrap(),
        }
    }

    pub fn open(mut self) -> Self {
        self.serve();
        self.api = self.user("admin");
        self.api.post("organizations", json!({"name": "acme", "email": "ops@example.com"})).ok();
        self
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.directory.path().join(name)
    }

    pub fn key_file(&self) -> PathBuf {
        self.path(if self.setup.postgres { "secret.key" } else { "data/secret.key" })
    }

    pub fn terrace(&self, arguments: &[&str]) -> Command {
        let mut words = self.launcher.iter().map(String::as_str).chain(self.program.to_str());
        let mut terrace = command(words.next().unwrap());
        terrace.args(words).args(arguments).current_dir(self.path(""));
        terrace
            .env("TERRACE_DATA_DIR", self.path("data"))
            .env("TERRACE_PROVIDER_DIR", providers())
            .env("TERRACE_RATE_LIMIT", "0");
        // No test may reach a real release site.
        terrace
            .env("TERRACE_TOFU_RELEASES_URL", format!("{}/none", self.url))
            .env("TERRACE_TERRAFORM_RELEASES_URL", format!("{}/none", self.url));
        if let Some(postgres) = &self.postgres {
            terrace.env("TERRACE_DATABASE_URL", postgres.url()).env("TERRACE_SECRET_KEY_FILE", self.key_file());
        }
        terrace.envs(self.environment.iter().cloned());
        terrace
    }

    pub fn spawn(&self, command: &mut Command) -> Process {
        Process::start(command, &self.path(&format!("{}.log", self.starts.fetch_add(1, Ordering::Relaxed))))
    }

    pub fn serve_command(&self) -> Command {
        let mut serve = self.terrace(&["serve", "--listen", self.url.trim_start_matches("http://")]);
        serve.args(&self.flags);
        serve
    }

    pub fn serve(&mut self) {
        let mut server = self.spawn(&mut self.serve_command());
        server.says("Terrace is listening");
        self.server = Some(server);
    }

    /// From now on, the API and the pages are reached at this address, trusting this certificate alone.
    pub fn reach_at(&mut self, url: &str, authority: &Path) {
        let certificate = reqwest::Certificate::from_pem(&std::fs::read(authority).unwrap()).unwrap();
        (self.api.url, self.api.client) =
            (url.to_owned(), api::client().tls_certs_only([certificate]).build().unwrap());
    }

    pub fn server(&mut self) -> &mut Process {
        self.server.as_mut().unwrap()
    }

    /// SIGKILL. What the server had started runs on for as long as the result is kept.
    pub fn kill(&mut self) -> Process {
        self.server().kill();
        self.server.take().unwrap()
    }

    pub fn admin(&self, arguments: &[&str]) -> Result<String, String> {
        outcome(self.terrace(&["admin"]).args(arguments), &format!("{PASSWORD}\r\n"))
    }

    pub fn user(&self, name: &str) -> Api {
        self.admin(&["create-user", name, "--email", &format!("{name}@example.com"), "--password-stdin"]).unwrap();
        Api::new(&self.url, &self.admin(&["create-token", name]).unwrap())
    }

    pub fn pages(&self) -> Pages {
        Pages::beside(&self.api).signed_in_as("admin", PASSWORD)
    }

    pub fn workspace(&self, name: &str) -> Workspace {
        self.workspace_with(json!({"name": name}))
    }

    pub fn workspace_with(&self, mut attributes: Value) -> Workspace {
        attributes.as_object_mut().unwrap().entry("engine").or_insert(self.setup.engine.into());
        Workspace::new(&self.api, &self.api.post("organizations/acme/workspaces", attributes).ok()["data"])
    }

    /// One that a CLI has made.
    pub fn existing(&self, name: &str) -> Workspace {
        Workspace::new(&self.api, &self.api.get(&format!("organizations/acme/workspaces/{name}")).ok()["data"])
    }

    /// A worker of the same name has the same directory.
    pub fn worker(&self, name: &str, flags: &[&str]) -> Process {
        self.worker_via(&self.url, name, flags)
    }

    pub fn worker_via(&self, url: &str, name: &str, flags: &[&str]) -> Process {
        let mut worker = self.spawn(self.worker_command(url, name).args(flags));
        worker.says("is taking jobs");
        worker
    }

    pub fn worker_command(&self, url: &str, name: &str) -> Command {
        let mut worker = self.terrace(&["worker", "--url", url, "--worker-name", name, "--work-dir"]);
        worker.arg(self.path(name)).env("TERRACE_TOKEN", self.worker_token());
        worker
    }

    pub fn worker_token(&self) -> String {
        let token = self.path("worker-token");
        if !token.exists() {
            std::fs::write(&token, self.admin(&["create-worker-token"]).unwrap()).unwrap();
        }
        std::fs::read_to_string(token).unwrap()
    }

    /// Returns its id, and a token for its agents.
    pub fn pool(&self, name: &str) -> (String, String) {
        let pool = self.api.create("organizations/acme/agent-pools", json!({"name": name}));
        let token = self.api.token_at(&format!("agent-pools/{pool}/authentication-tokens")).token;
        (pool, token)
    }

    pub fn agent(&self, name: &str, token: &str, flags: &[&str]) -> Process {
        let mut agent = self.spawn(self.worker_command(&self.url, name).env("TERRACE_TOKEN", token).args(flags));
        agent.says("is taking jobs");
        agent
    }

    /// The directories of unfinished jobs in a work directory.
    pub fn job_directories(&self, work_dir: &str) -> usize {
        ["runs", "trees"].iter().map(|name| self.path(work_dir).join(name).read_dir().unwrap().count()).sum()
    }

    /// The files in the blob directory, without the one that marks it as this database's.
    pub fn blobs(&self) -> Vec<PathBuf> {
        let marker = self.sql("SELECT marker_id FROM installation").concat();
        let all = walkdir::WalkDir::new(self.path("data/blobs")).into_iter().flatten();
        all.filter(|entry| entry.file_type().is_file() && entry.file_name() != marker.as_str())
            .map(|file| file.into_path())
            .collect()
    }

    pub fn database_url(&self) -> String {
        self.postgres
            .as_ref()
            .map_or_else(|| format!("sqlite:{}", self.path("data/terrace.db").display()), Postgres::url)
    }

    /// The first column of each row, which must be text.
    pub fn sql(&self, query: &str) -> Vec<String> {
        let url = self.database_url();
        tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap().block_on(async {
            let db = Database::connect(url).await.unwrap();
            let rows = db.query_all_raw(Statement::from_string(db.get_database_backend(), query)).await.unwrap();
            db.close().await.unwrap();
            rows.iter().map(|row| row.try_get_by_index(0).unwrap()).collect()
        })
    }

    /// Until the work that follows from runs and states is done.
    pub fn settle(&self) {
        let due = "SELECT 'event' FROM outbox UNION ALL SELECT 'state' FROM state_versions WHERE changes IS NULL AND number IS NOT NULL";
        wait_until("the server to be idle", || self.sql(due).is_empty());
    }

    pub fn audit(&self) -> Vec<String> {
        self.sql("SELECT actor_name || ' ' || action FROM audit_events ORDER BY id")
    }

    /// Where the text is in clear: in the database, the blobs, the work directories or any process's output.
    pub fn traces_of(&self, secret: &str) -> Vec<String> {
        let has = |path: &Path| String::from_utf8_lossy(&std::fs::read(path).unwrap_or_default()).contains(secret);
        let files =
            walkdir::WalkDir::new(self.path("")).into_iter().flatten().filter(|entry| entry.file_type().is_file());
        let mut found: Vec<_> =
            files.filter(|file| has(file.path())).map(|file| file.path().display().to_string()).collect();
        if self
            .postgres
            .as_ref()
            .map(Postgres::dump)
            .is_some_and(|dump| dump.contains(secret) || dump.contains(&hex::encode(secret)))
        {
            found.push("PostgreSQL".to_owned());
        }
        found
    }
}
