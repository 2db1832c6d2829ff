//! A person's computer, with a real `tofu` or `terraform` in a directory of configuration.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::atomic::{AtomicU32, Ordering};

use tempfile::TempDir;

use super::process::{Process, command};
use super::*;

pub const CLOUD: &str = "cloud";
pub const REMOTE: &str = r#"backend "remote""#;
pub const APPROVAL: &str = "Only 'yes' will be accepted";

pub struct Terminal {
    home: TempDir,
    commands: AtomicU32,
    engine: &'static str,
    pub hostname: String,
    pub environment: Vec<(String, String)>,
}

impl Terminal {
    /// It knows nothing of the server yet.
    pub fn new(site: &Site) -> Self {
        let terminal = Self {
            home: tempfile::tempdir().unwrap(),
            commands: AtomicU32::new(0),
            engine: site.setup.engine,
            hostname: site.api.url.split_once("://").unwrap().1.to_owned(),
            environment: Vec::new(),
        };
        for directory in ["project", ".terraform.d"] {
            std::fs::create_dir(terminal.home().join(directory)).unwrap();
        }
        terminal.configure("");
        terminal
    }

    /// With what a workspace's "Use from the CLI" page says to paste for plain http.
    pub fn with_access(site: &Site) -> Self {
        Self::as_holder_of(site, &site.api)
    }

    pub fn as_holder_of(site: &Site, api: &api::Api) -> Self {
        let (terminal, sample) = (Self::new(site), site.workspace("sample"));
        terminal.configure(&site.pages().copy(&sample.page("/cli"), "access").replace("YOUR_TOKEN", &api.token));
        site.api.delete(&sample.path("")).ok();
        terminal
    }

    /// After `init`, in a workspace that the CLI has made.
    pub fn in_workspace(site: &Site, backend: &str, name: &str, files: &Files) -> (Self, Workspace) {
        let terminal = Self::with_access(site);
        terminal.write(files).connect(backend, &format!("name = {name:?}")).run("init");
        (terminal, site.existing(name))
    }

    pub fn home(&self) -> &Path {
        self.home.path()
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.home().join("project").join(name)
    }

    pub fn configure(&self, settings: &str) {
        let mirror = format!("provider_installation {{\n filesystem_mirror {{\n path = {:?}\n }}\n}}", providers());
        std::fs::write(self.home().join(".terraformrc"), format!("{settings}\n{mirror}\n")).unwrap();
    }

    pub fn trust(&mut self, authority: &Path) {
        self.environment.push(("SSL_CERT_FILE".to_owned(), authority.display().to_string()));
    }

    pub fn write(&self, files: &Files) -> &Self {
        files.write_to(&self.path(""));
        self
    }

    pub fn put(&self, name: &str, content: impl AsRef<[u8]>) -> &Self {
        self.write(&Files::default().with(name, content))
    }

    /// `workspaces` is the inside of that block.
    pub fn connect(&self, backend: &str, workspaces: &str) -> &Self {
        let inside =
            format!("hostname = {:?}\norganization = \"acme\"\nworkspaces {{\n{workspaces}\n}}", self.hostname);
        self.put("backend.tf", format!("terraform {{\n{backend} {{\n{inside}\n}}\n}}\n"))
    }

    /// Arguments are split at spaces. With no `PATH`, `login` finds no browser to open.
    pub fn command(&self, arguments: &str) -> Command {
        let mut cli = command(program(self.engine));
        cli.args(arguments.split(' ')).current_dir(self.path("")).env_remove("PATH").env("HOME", self.home());
        cli.env("CHECKPOINT_DISABLE", "1").envs(self.environment.iter().cloned());
        for name in ["init", "plan", "apply", "destroy", "show", "output", "import", "taint", "untaint"] {
            cli.env(format!("TF_CLI_ARGS_{name}"), "-no-color");
        }
        cli
    }

    pub fn start(&self, arguments: &str) -> Process {
        let output = self.home().join(format!("{}.log", self.commands.fetch_add(1, Ordering::Relaxed)));
        Process::with_input(&mut self.command(arguments), Stdio::piped(), &output)
    }

    #[track_caller]
    pub fn run(&self, arguments: &str) -> String {
        self.start(arguments).exits_with(0)
    }

    #[track_caller]
    pub fn prints(&self, arguments: &str, words: &str) -> String {
        let output = self.run(arguments);
        assert_has(&flat(&output), words);
        output
    }

    #[track_caller]
    pub fn fails(&self, arguments: &str, words: &str) -> String {
        let output = self.start(arguments).exits_with(1);
        assert_has(&flat(&output), words);
        output
    }

    #[track_caller]
    pub fn json(&self, arguments: &str) -> Value {
        serde_json::from_str(&process::succeed(&mut self.command(arguments))).unwrap()
    }
}

/// Without the line breaks and the frame that a CLI puts in a message.
pub fn flat(output: &str) -> String {
    let plain: String = output
        .split('\u{1b}')
        .enumerate()
        .map(|(n, part)| if n == 0 { part } else { part.split_once('m').unwrap().1 })
        .collect();
    plain.split_whitespace().filter(|word| *word != "│").collect::<Vec<_>>().join(" ")
}
