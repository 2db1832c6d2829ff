//! A PostgreSQL server of a test's own.

use std::io::Write;
use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};
use std::sync::LazyLock;

use nix::sys::signal::Signal;
use tempfile::TempDir;

use super::process::{Process, command, succeed};
use super::{free_port, program};

/// PostgreSQL refuses to run as root.
const NOBODY: u32 = 65534;

/// A tar of a new cluster, which is quicker to unpack than to make.
static EMPTY: LazyLock<Vec<u8>> = LazyLock::new(|| {
    let model = Postgres::without_data();
    succeed(model.tool("initdb").args("-D data -U terrace -A trust -E UTF8 --no-sync".split(' ')));
    model.tool("tar").args(["-cf", "-", "data"]).output().unwrap().stdout
});

pub struct Postgres {
    pub server: Option<Process>,
    directory: TempDir,
    port: u16,
}

impl Postgres {
    pub fn create() -> Self {
        let mut postgres = Self::without_data();
        let mut unpacking = postgres.tool("tar").args(["-xf", "-"]).stdin(Stdio::piped()).spawn().unwrap();
        unpacking.stdin.take().unwrap().write_all(&EMPTY).unwrap();
        assert!(unpacking.wait().unwrap().success());
        postgres.start();
        postgres
    }

    fn without_data() -> Self {
        let directory = tempfile::tempdir().unwrap();
        if nix::unistd::geteuid().is_root() {
            std::os::unix::fs::chown(directory.path(), Some(NOBODY), Some(NOBODY)).unwrap();
        }
        Self { server: None, directory, port: free_port() }
    }

    pub fn url(&self) -> String {
        format!("postgres://terrace@127.0.0.1:{}/postgres", self.port)
    }

    pub fn start(&mut self) {
        let mut postgres = self.tool("postgres");
        postgres.args([
            "-D",
            "data",
            "-h",
            "127.0.0.1",
            "-k",
            "",
            "-p",
            &self.port.to_string(),
            "-c",
            "shared_buffers=32MB",
        ]);
        let server = self.server.insert(Process::start(&mut postgres, &self.directory.path().join("postgres.log")));
        server.says("ready to accept connections");
    }

    pub fn stop(&mut self) {
        if let Some(mut server) = self.server.take() {
            server.signal(Signal::SIGQUIT);
            server.exits();
        }
    }

    /// Keeps everyone else from a table, until it is dropped.
    pub fn lock(&self, table: &str) -> Process {
        let output = self.directory.path().join("psql.log");
        let mut psql = Process::with_input(self.tool("psql").arg(self.url()), Stdio::piped(), &output);
        psql.answer("", &format!("BEGIN; LOCK TABLE {table};")).says("LOCK TABLE");
        psql
    }

    pub fn dump(&self) -> String {
        succeed(self.tool("pg_dump").arg(self.url()))
    }

    fn tool(&self, name: &str) -> Command {
        let mut tool = command(if name == "tar" { program(name) } else { program("postgres").with_file_name(name) });
        tool.current_dir(self.directory.path());
        if nix::unistd::geteuid().is_root() {
            tool.uid(NOBODY).gid(NOBODY);
        }
        tool
    }
}

impl Drop for Postgres {
    fn drop(&mut self) {
        self.stop();
    }
}
