//! A real Gitea, serving private repositories over HTTPS and SSH, and signing people in with OpenID Connect.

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
    pub client: Client,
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
             [database]\nDB_TYPE = sqlite3\n[security]\nINSTALL_LOCK = true\n[oauth2]\nJWT_SIGNING_PRIVATE_KEY_FILE = {root}/jwt.pem\n\
             INVALIDATE_REFRESH_TOKENS = true\nACCESS_TOKEN_EXPIRATION_TIME = 40\n[webhook]\nALLOWED_HOST_LIST = loopback\n\
             [cron.update_checker]\nENABLED = false\n[indexer]\nISSUE_INDEXER_TYPE = db\n"
        );
        let pair = rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()]).unwrap();
        let files = Files::default().with("app.ini", settings).with("cert.pem", pair.cert.pem());
        files.with("key.pem", pair.signing_key.serialize_pem()).write_to(directory.path());
        make_key(directory.path().join("host_key"));
        // Gitea's own would have 4096 bits, and take seconds.
        succeed(
            command("ssh-keygen")
                .args(["-q", "-t", "rsa", "-b", "2048", "-m", "PKCS8", "-N", "", "-f"])
                .arg(directory.path().join("jwt.pem")),
        );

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
            "admin user create --username team --email team@example.com --admin --random-password --must-change-password=false --access-token",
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

    pub fn post(&self, path: &str, body: Value) -> Value {
        self.call("POST", path, body)
    }

    pub fn call(&self, method: &str, path: &str, body: Value) -> Value {
        let request = self.client.request(method.parse().unwrap(), format!("{}/api/v1/{path}", self.url));
        send(request.bearer_auth(&self.token).json(&body)).ok()
    }

    pub fn user(&self, name: &str) {
        let email = format!("{name}@example.com");
        self.post(
            "admin/users",
            json!({"username": name, "email": email, "password": site::PASSWORD, "must_change_password": false}),
        );
    }

    /// Signs in and consents as a browser would. Returns the address that Gitea sends it back to.
    pub fn authorize(&self, name: &str, address: &str) -> String {
        let mut jar = std::collections::BTreeMap::new();
        let mut visit = |request: reqwest::blocking::RequestBuilder| {
            let answer = send(request.header("cookie", jar.values().cloned().collect::<Vec<String>>().join("; ")));
            for cookie in answer.headers.get_all("set-cookie") {
                let pair = cookie.to_str().unwrap().split(';').next().unwrap().to_owned();
                jar.insert(pair.split('=').next().unwrap().to_owned(), pair);
            }
            answer
        };
        visit(
            self.client
                .post(format!("{}/user/login", self.url))
                .form(&[("user_name", name), ("password", site::PASSWORD)]),
        );
        let mut answer = visit(self.client.get(address));
        if answer.status == 200 {
            let field = |input: &str| {
                let parts: Vec<_> = input.split('"').collect();
                (parts[0].to_owned(), parts[2].to_owned())
            };
            let hidden = answer.body.split(r#"<input type="hidden" name=""#).skip(1).map(field);
            let fields: Vec<_> = hidden.chain([("granted".to_owned(), "true".to_owned())]).collect();
            answer = visit(self.client.post(format!("{}/login/oauth/grant", self.url)).form(&fields));
        }
        assert_eq!(answer.status, 303, "{}", answer.body);
        answer.header("location").to_owned()
    }
}

/// Returns the private and the public key.
pub fn make_key(path: PathBuf) -> (String, String) {
    succeed(command("ssh-keygen").args(["-q", "-t", "ed25519", "-N", "", "-C", "", "-f"]).arg(&path));
    (std::fs::read_to_string(&path).unwrap(), std::fs::read_to_string(path.with_added_extension("pub")).unwrap())
}
