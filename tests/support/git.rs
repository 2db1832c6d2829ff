//! A repository made with the real git.

use std::path::PathBuf;

use tempfile::TempDir;

use super::Files;
use super::process::{command, succeed};

pub struct Repository {
    directory: TempDir,
    pub url: String,
}

impl Repository {
    /// With a bare origin on disk.
    pub fn local() -> Self {
        let mut repository = Self::pushing_to("");
        let origin = repository.directory.path().join("origin.git");
        repository.git(&["init", "--bare", "-b", "main", origin.to_str().unwrap()]);
        repository.url = format!("file://{}", origin.display());
        repository
    }

    pub fn pushing_to(url: &str) -> Self {
        let repository = Self { directory: tempfile::tempdir().unwrap(), url: url.to_owned() };
        std::fs::create_dir(repository.path()).unwrap();
        repository.git(&["init", "-b", "main"]);
        repository.git(&["config", "user.name", "Committer"]);
        repository.git(&["config", "user.email", "committer@example.com"]);
        repository
    }

    pub fn path(&self) -> PathBuf {
        self.directory.path().join("clone")
    }

    #[track_caller]
    pub fn git(&self, arguments: &[&str]) -> String {
        succeed(command("git").args(arguments).current_dir(self.path()).env("GIT_CONFIG_NOSYSTEM", "1"))
    }

    /// Returns the commit's id.
    pub fn push(&self, files: &Files, message: &str) -> String {
        self.push_dated(files, message, None)
    }

    /// A commit from long before any workspace was connected.
    pub fn push_old(&self, files: &Files) -> String {
        self.push_dated(files, "Begin", Some("2020-01-02T03:04:05Z"))
    }

    fn push_dated(&self, files: &Files, message: &str, date: Option<&str>) -> String {
        files.write_to(&self.path());
        self.git(&["add", "--all"]);
        let mut commit = command("git");
        succeed(
            commit
                .args(["commit", "--allow-empty", "-m", message])
                .envs(date.map(|date| ("GIT_COMMITTER_DATE", date)))
                .current_dir(self.path()),
        );
        self.git(&["push", "--force", &self.url, "HEAD"]);
        self.git(&["rev-parse", "HEAD"])
    }

    pub fn add_submodule(&self, path: &str, url: &str, commit: &str) {
        Files::default()
            .with(".gitmodules", format!("[submodule \"{path}\"]\n\tpath = {path}\n\turl = {url}\n"))
            .write_to(&self.path());
        std::fs::create_dir_all(self.path().join(path)).unwrap();
        self.git(&["update-index", "--add", "--cacheinfo", &format!("160000,{commit},{path}")]);
    }
}
