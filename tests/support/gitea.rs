//! A real Gitea, serving private repositories over HTTPS and SSH.

use std::path::PathBuf;

use reqwest::blocking::Client;
use tempfile::TempDir;

use super::api::{client, send};
use super::git::Repository;
use super::process::{Process, command, succeed};
use super::*;

pub struct Gitea {
    _server: Process,
    directory: TempDir,
    client: Client,
    pub url: String,
    pub ssh_url: String,
    pub token: String,
}

impl Gitea {
    pub fn start() -> Self {
        let (directory, port, ssh_port) = (tempfile::tempdir().unwrap(), free_port(), free_port());
        let (root, url) = (directory.path().display(), format!("https://127.0.0.1:{port}"));
        let user = nix::unistd::User::from_uid(nix::unistd::geteuid()).unwrap().unwrap().name;
        let settings = format!(
            "RUN_USER = {user}\nI_AM_BEING_UNSAFE_RUNNING_AS_ROOT = true\n\
             [server]\nPROTOCOL = https\nHTTP_ADDR = 127.0.0.1\nHTTP_PORT = {port}\nROOT_URL = {url}\nLOCAL_ROOT_URL = {url}/\n\
             CERT_FILE = {root}/cert.pem\nKEY_FILE = {root}/key.pem\nOFFLINE_MODE = true\n\
             START_SSH_SERVER = true\nBUILTIN_SSH_SERVER_USER = git\nSSH_LISTEN_HOST = 127.0.0.1\nSSH_PORT = {ssh_port}\n\
             SSH_SERVER_HOST_KEYS = {root}/host_key\n\
             [database]\nDB_TYPE = sqlite3\n[security]\nINSTALL_LOCK = true\n[oauth2]\nENABLED = false\n\
             [cron.update_checker]\nENABLED = false\n[indexer]\nISSUE_INDEXER_TYPE = db\n"
        );
        let pair = rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()]).unwrap();
        let files = Files::default().with("app.ini", settings).with("cert.pem", pair.cert.pem());
        files.with("key.pem", pair.signing_key.serialize_pem()).write_to(directory.path());
        make_key(directory.path().join("host_key"));

        let gitea = |arguments: &str| {
            let mut gitea = command(program("gitea"));
            gitea
                .args(["--work-path", &root.to_string(), "--config", &format!("{root}/app.ini")])
                .args(arguments.split(' '));
            gitea.env("HOME", directory.path()).env("USER", &user).current_dir(directory.path());
            gitea
        };
        succeed(&mut gitea("migrate"));
        let created = succeed(&mut gitea(
            "admin user create --username team --email team@example.com --random-password --must-change-password=false --access-token",
        ));
        let token = created.split_whitespace().rfind(|word| word.len() == 40).unwrap().to_owned();
        let server = Process::start(&mut gitea("web"), &directory.path().join("gitea.log"));
        let client =
            client().tls_certs_only([reqwest::Certificate::from_der(pair.cert.der()).unwrap()]).build().unwrap();
        wait_until("Gitea", || client.get(format!("{url}/api/healthz")).send().is_ok());
        Self { _server: server, directory, client, ssh_url: format!("ssh://git@127.0.0.1:{ssh_port}"), url, token }
    }

    pub fn certificate(&self) -> String {
        self.directory.path().join("cert.pem").display().to_string()
    }

    pub fn host_key(&self) -> String {
        std::fs::read_to_string(self.directory.path().join("host_key.pub")).unwrap()
    }

    pub fn private_repository(&self, name: &str) -> Repository {
        self.post("user/repos", json!({"name": name, "private": true, "default_branch": "main"}));
        let repository = Repository::pushing_to(&format!(
            "{}/team/{name}.git",
            self.url.replace("://", &format!("://team:{}@", self.token))
        ));
        repository.git(&["config", "http.sslCAInfo", &self.certificate()]);
        repository
    }

    /// Returns the private key.
    pub fn deploy_key(&self, repository: &str) -> String {
        let (private, public) = make_key(self.directory.path().join(format!("{repository}_key")));
        self.post(
            &format!("repos/team/{repository}/keys"),
            json!({"title": "terrace", "key": public, "read_only": true}),
        );
        private
    }

    fn post(&self, path: &str, body: Value) {
        send(self.client.post(format!("{}/api/v1/{path}", self.url)).bearer_auth(&self.token).json(&body)).ok();
    }
}

/// Returns the private and the public key.
pub fn make_key(path: PathBuf) -> (String, String) {
    succeed(command("ssh-keygen").args(["-q", "-t", "ed25519", "-N", "", "-C", "", "-f"]).arg(&path));
    (std::fs::read_to_string(&path).unwrap(), std::fs::read_to_string(path.with_added_extension("pub")).unwrap())
}
