//! A throwaway OpenSSH server on loopback, which admits one key.

use super::process::{Process, command, succeed};
use super::*;

pub struct Sshd {
    _server: Process,
    directory: tempfile::TempDir,
    pub port: u16,
    key: String,
}

impl Sshd {
    pub fn start() -> Self {
        Self::through(&[])
    }

    /// Run through other programs, such as one that puts it in another network.
    pub fn through(launcher: &[String]) -> Self {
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
        let mut sshd = command("env");
        sshd.args(launcher).arg(program("sshd")).args(["-D", "-e", "-f"]).arg(path("config"));
        let mut server = Process::start(&mut sshd, &path("log"));
        server.says("Server listening");
        Self { _server: server, directory, port, key }
    }

    /// Gives it the variables of the `provisioner-ssh` workload.
    pub fn admit(&self, workspace: &Workspace) {
        workspace.set("port", &self.port.to_string()).set("user", &succeed(command("id").arg("-un")));
        workspace.set("remote_dir", self.directory.path().to_str().unwrap());
        workspace
            .variable(json!({"key": "private_key", "value": self.key, "category": "terraform", "sensitive": true}));
    }

    /// The `vcs-repo` of a repository on this machine, as fetched through it.
    pub fn serving(&self, repository: &git::Repository) -> Value {
        let (user, path) = (succeed(command("id").arg("-un")), repository.url.trim_start_matches("file://"));
        let host_key = std::fs::read_to_string(self.directory.path().join("host.pub")).unwrap();
        json!({"identifier": format!("ssh://{user}@127.0.0.1:{}{path}", self.port), "ssh-private-key": self.key, "ssh-host-keys": host_key})
    }

    pub fn key_line(&self) -> &str {
        self.key.lines().nth(3).unwrap()
    }
}
