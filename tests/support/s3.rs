//! A SeaweedFS of a test's own, as S3, with one bucket.

use tempfile::TempDir;

use super::process::{Process, command, outcome};
use super::*;

pub const SECRET: &str = "s3-secret-canary";
const PARTS: [&str; 4] = ["master", "volume", "filer", "s3"];

pub struct S3 {
    pub server: Process,
    directory: TempDir,
    /// For each of its parts: HTTP, and gRPC.
    ports: [[u16; 2]; 4],
}

impl S3 {
    pub fn start() -> Self {
        let (directory, ports) = (tempfile::tempdir().unwrap(), PARTS.map(|_| [free_port(), free_port()]));
        let identity = |name: &str, actions: &[&str]| json!({"name": name, "credentials": [{"accessKey": name, "secretKey": SECRET}], "actions": actions});
        let identities = [identity("writer", &["Read", "List", "Write"]), identity("reader", &["Read", "List"])];
        std::fs::write(directory.path().join("s3.json"), json!({"identities": identities}).to_string()).unwrap();
        let s3 = Self { server: serve(&directory, ports), directory, ports };
        s3.filer("POST", "/buckets/terrace/");
        s3
    }

    /// With these, no client looks for credentials anywhere else.
    pub fn environment(&self) -> [(&'static str, String); 4] {
        [
            ("TERRACE_STORAGE_URL", "s3://terrace/site".to_owned()),
            ("AWS_ENDPOINT_URL", format!("http://127.0.0.1:{}", self.ports[3][0])),
            ("AWS_ACCESS_KEY_ID", "writer".to_owned()),
            ("AWS_SECRET_ACCESS_KEY", SECRET.to_owned()),
        ]
    }

    /// After a kill, with all that it had.
    pub fn restart(&mut self) {
        self.server = serve(&self.directory, self.ports);
    }

    /// Whether any of its files has the text in clear.
    pub fn holds(&self, text: &str) -> bool {
        outcome(command("grep").args(["-rqF", text]).arg(self.directory.path()), "").is_ok()
    }

    fn filer(&self, method: &str, path: &str) {
        let client = api::client().build().unwrap();
        api::send(client.request(method.parse().unwrap(), format!("http://127.0.0.1:{}{path}", self.ports[2][0]))).ok();
    }
}

fn serve(directory: &TempDir, ports: [[u16; 2]; 4]) -> Process {
    let mut weed = command(program("weed"));
    weed.args([
        "server",
        "-ip=127.0.0.1",
        "-ip.bind=127.0.0.1",
        "-master.telemetry=false",
        "-master.peers=none",
        "-dir=.",
    ]);
    weed.args([
        "-s3",
        "-s3.config=s3.json",
        "-s3.port.iceberg=0",
        "-s3.localSocket=s3.sock",
        "-filer.localSocket=filer.sock",
    ]);
    weed.args(["-master.volumeSizeLimitMB=256", "-volume.max=64", "-volume.minFreeSpace=0"]);
    for (part, [http, grpc]) in PARTS.into_iter().zip(ports) {
        weed.args([format!("-{part}.port={http}"), format!("-{part}.port.grpc={grpc}")]);
    }
    weed.current_dir(directory).env("HOME", directory.path());
    let (mut server, client) =
        (Process::start(&mut weed, &directory.path().join("log")), api::client().build().unwrap());
    let answers = |port: u16, path| {
        client.get(format!("http://127.0.0.1:{port}{path}")).send().is_ok_and(|one| one.status() == 200)
    };
    wait_until("SeaweedFS", || {
        assert!(server.is_running(), "{}", server.output());
        answers(ports[3][0], "/healthz") && answers(ports[0][0], "/dir/assign?collection=terrace")
    });
    server
}
