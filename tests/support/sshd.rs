//! A throwaway OpenSSH server on loopback, which admits one key.

use std::net::TcpStream;

use super::process::{Process, command, succeed};
use super::*;

pub struct Sshd {
    _server: Process,
    directory: tempfile::TempDir,
    port: u16,
    key: String,
}

impl Sshd {
    pub fn start() -> Self {
        let (directory, port) = (tempfile::tempdir().unwrap(), free_port());
        let path = |name| directory.path().join(name);
        let (key, _) = gitea::make_key(path("user"));
        gitea::make_key(path("host"));
        let settings = format!(
            "ListenAddress 127.0.0.1:{port}\nHostKey {:?}\nAuthorizedKeysFile {:?}\nPidFile none\nStrictModes no\n\
             PasswordAuthentication no\nKbdInteractiveAuthentication no\nUsePAM {}\n",
            path("host"),
            path("user.pub"),
            // Without PAM, sshd refuses an account that has no password.
            if nix::unistd::geteuid().is_root() { "yes" } else { "no" },
        );
        std::fs::write(path("config"), settings).unwrap();
        // Only root needs it, and only root can make it.
        std::fs::create_dir_all("/run/sshd").ok();
        let server =
            Process::start(command(program("sshd")).args(["-D", "-e", "-f"]).arg(path("config")), &path("log"));
        wait_until("sshd", || TcpStream::connect(("127.0.0.1", port)).is_ok());
        Self { _server: server, directory, port, key }
    }

    /// Gives it the variables of the `provisioner-ssh` workload.
    pub fn admit(&self, workspace: &Workspace) {
        workspace.set("port", &self.port.to_string()).set("user", &succeed(command("id").arg("-un")));
        workspace.set("remote_dir", self.directory.path().to_str().unwrap());
        workspace
            .variable(json!({"key": "private_key", "value": self.key, "category": "terraform", "sensitive": true}));
    }

    pub fn key_line(&self) -> &str {
        self.key.lines().nth(3).unwrap()
    }
}
