//! A real kube-apiserver on its own etcd. It validates and stores objects; with no controller or node, nothing runs.

use std::path::Path;
use std::process::Command;

use tempfile::TempDir;

use super::process::{Process, command, outcome, succeed};
use super::*;

pub struct Cluster {
    _api_server: Process,
    _etcd: Process,
    directory: TempDir,
}

impl Cluster {
    pub fn start() -> Self {
        let directory = tempfile::tempdir().unwrap();
        let home = directory.path();
        let (token, port) = (hex::encode(rand::random::<[u8; 16]>()), free_port());
        let settings = json!({
            "apiVersion": "v1", "kind": "Config", "current-context": "test",
            "clusters": [{"name": "test", "cluster": {
                "server": format!("https://127.0.0.1:{port}"), "certificate-authority": home.join("tls/apiserver.crt"),
            }}],
            "users": [{"name": "admin", "user": {"token": token}}],
            "contexts": [{"name": "test", "context": {"cluster": "test", "user": "admin"}}],
        });
        let key = rcgen::KeyPair::generate().unwrap();
        let files = Files::default().with("kubeconfig", settings.to_string());
        let files = files.with("tokens.csv", format!("{token},admin,admin,system:masters\n"));
        files.with("accounts.key", key.serialize_pem()).with("accounts.pub", key.public_key_pem()).write_to(home);

        let (etcd, etcd_url) = start_etcd(home);
        let mut server = command(program("kube-apiserver"));
        server.current_dir(home).args([format!("--etcd-servers={etcd_url}"), format!("--secure-port={port}")]);
        // It will advertise a loopback address only if it need not publish it as an endpoint.
        server.args(["--bind-address=127.0.0.1", "--advertise-address=127.0.0.1", "--endpoint-reconciler-type=none"]);
        server.args(["--cert-dir=tls", "--token-auth-file=tokens.csv", "--authorization-mode=RBAC"]);
        server.args(["--service-account-signing-key-file=accounts.key", "--service-account-key-file=accounts.pub"]);
        server.args(["--service-account-issuer=https://127.0.0.1", "--service-cluster-ip-range=10.96.0.0/24"]);
        let mut server = Process::start(server.arg("--allow-privileged"), &home.join("kube-apiserver.log"));
        server.says("Serving securely");
        wait_until("kube-apiserver to be ready", || {
            assert!(server.is_running(), "{}", server.output());
            outcome(client("kubectl", home).args(["get", "--raw", "/readyz"]), "").is_ok()
        });
        Self { _api_server: server, _etcd: etcd, directory }
    }

    /// Installs KEDA's own definition of a ScaledJob, and one of a ServiceMonitor that takes any fields.
    pub fn with_custom_resources(self) -> Self {
        let keda = std::env::var("TERRACE_TEST_KEDA").expect("TERRACE_TEST_KEDA is not set: use scripts/test");
        let file = Path::new(&keda).join("config/crd/bases/keda.sh_scaledjobs.yaml");
        succeed(self.client("kubectl").args(["create", "--filename"]).arg(file));
        let anything = json!({"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}});
        self.create(&json!({
            "apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition",
            "metadata": {"name": "servicemonitors.monitoring.coreos.com"},
            "spec": {
                "group": "monitoring.coreos.com", "scope": "Namespaced",
                "names": {"kind": "ServiceMonitor", "plural": "servicemonitors"},
                "versions": [{"name": "v1", "served": true, "storage": true, "schema": anything}],
            },
        }))
        .unwrap();
        wait_until("the new kinds to be served", || self.kubectl(&["get", "scaledjobs,servicemonitors"]).is_ok());
        self
    }

    pub fn client(&self, name: &str) -> Command {
        client(name, self.directory.path())
    }

    pub fn kubectl(&self, arguments: &[&str]) -> Result<String, String> {
        outcome(self.client("kubectl").args(arguments), "")
    }

    /// An unknown field is an error.
    pub fn create(&self, object: &Value) -> Result<String, String> {
        outcome(self.client("kubectl").args(["create", "--validate=strict", "--filename=-"]), &object.to_string())
    }

    #[track_caller]
    pub fn get(&self, name: &str) -> Value {
        serde_json::from_str(&self.kubectl(&["get", name, "--output=json"]).unwrap()).unwrap()
    }

    /// Whether the template's pod would be let into a namespace that enforces this Pod Security Standard.
    pub fn admits(&self, template: &Value, level: &str) -> Result<String, String> {
        let label = format!("pod-security.kubernetes.io/enforce={level}");
        self.kubectl(&["label", "--overwrite", "namespace/default", &label]).unwrap();
        // Admission reads the label from a cache. A privileged pod's refusal names the level that it has seen.
        let pod = |spec: &Value| {
            let pod = json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "trial"}, "spec": spec});
            outcome(self.client("kubectl").args(["create", "--dry-run=server", "--filename=-"]), &pod.to_string())
        };
        let probe = json!({
            "serviceAccountName": template["spec"]["serviceAccountName"],
            "containers": [{"name": "probe", "image": "probe", "securityContext": {"privileged": true}}],
        });
        wait_until("the level to be enforced", || {
            pod(&probe).map_or_else(|refusal| refusal.contains(level), |_| level == "privileged")
        });
        pod(&template["spec"])
    }
}

fn client(name: &str, home: &Path) -> Command {
    let mut client = command(on_path(name));
    client.env("HOME", home).env("KUBECONFIG", home.join("kubeconfig"));
    client
}

fn start_etcd(home: &Path) -> (Process, String) {
    let [clients, peers] = [free_port(), free_port()].map(|port| format!("http://127.0.0.1:{port}"));
    let mut etcd = command(program("etcd"));
    etcd.current_dir(home).args(["--data-dir", "etcd", "--initial-cluster", &format!("default={peers}")]);
    etcd.args(["--listen-client-urls", &clients, "--advertise-client-urls", &clients]);
    etcd.args(["--listen-peer-urls", &peers, "--initial-advertise-peer-urls", &peers]);
    let mut etcd = Process::start(&mut etcd, &home.join("etcd.log"));
    etcd.says("ready to serve client requests");
    (etcd, clients)
}
