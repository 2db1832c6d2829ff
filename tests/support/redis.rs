//! A Redis of a test's own, with a password.

use tempfile::TempDir;

use super::process::{Process, command, succeed};
use super::*;

pub const PASSWORD: &str = "redis-canary";

pub struct Redis {
    pub server: Process,
    directory: TempDir,
    pub port: u16,
}

impl Redis {
    pub fn start() -> Self {
        let (directory, port) = (tempfile::tempdir().unwrap(), free_port());
        Self { server: serve(&directory, port), directory, port }
    }

    pub fn url(&self) -> String {
        format!("redis://:{PASSWORD}@127.0.0.1:{}", self.port)
    }

    /// After a kill. It comes back empty.
    pub fn restart(&mut self) {
        self.server = serve(&self.directory, self.port);
    }

    pub fn call(&self, words: &str) -> String {
        let mut cli = command(program("redis-server").with_file_name("redis-cli"));
        cli.args(["-h", "127.0.0.1", "-p", &self.port.to_string()]).env("REDISCLI_AUTH", PASSWORD);
        succeed(cli.args(words.split(' ')))
    }
}

fn serve(directory: &TempDir, port: u16) -> Process {
    // Not resolved, because Debian's is a link to a program that goes by the name it is called with.
    let mut redis = command(on_path("redis-server"));
    redis.args(["--bind", "127.0.0.1", "--port", &port.to_string(), "--requirepass", PASSWORD, "--save", ""]);
    let mut server = Process::start(redis.current_dir(directory), &directory.path().join("log"));
    server.says("Ready to accept connections");
    server
}
