//! Stands in for a public provider registry. It has one real provider, `hashicorp/null`.

use std::io::{Cursor, Read, Write};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use sha2::{Digest, Sha256};

use super::http::Mock;
use super::*;

#[derive(Clone, Copy, PartialEq)]
pub enum Conduct {
    Honest,
    WrongChecksum,
    /// It sends half of the package, and no more.
    Stalls,
}

pub struct Upstream {
    mock: Mock,
    pub version: String,
    pub sha256: String,
    pub conduct: Arc<Mutex<Conduct>>,
    pub has_stalled: Arc<Mutex<bool>>,
}

/// The only thing in a directory.
fn only(directory: &Path) -> PathBuf {
    directory.read_dir().unwrap().next().unwrap().unwrap().path()
}

fn name(path: &Path) -> String {
    path.file_name().unwrap().to_str().unwrap().to_owned()
}

impl Upstream {
    pub fn start() -> Self {
        let release = only(&Path::new(&providers()).join("registry.terraform.io/hashicorp/null"));
        let (version, platform, program) = (name(&release), name(&only(&release)), only(&only(&release)));
        let mut zip = zip::ZipWriter::new(Cursor::new(Vec::new()));
        let stored = zip::write::SimpleFileOptions::default().compression_method(zip::CompressionMethod::Stored);
        for (name, mode, content) in
            [(name(&program), 0o755, std::fs::read(&program).unwrap()), ("LICENSE".to_owned(), 0o644, b"Text".into())]
        {
            zip.start_file(name, stored.unix_permissions(mode)).unwrap();
            zip.write_all(&content).unwrap();
        }
        let zip = zip.finish().unwrap().into_inner();
        let (sha256, conduct, has_stalled) =
            (hex::encode(Sha256::digest(&zip)), Arc::new(Mutex::new(Conduct::Honest)), Arc::default());
        let stalling = stall(zip.clone(), Arc::clone(&has_stalled));
        let (os, arch) = platform.split_once('_').unwrap();
        let listed =
            json!({"versions": [{"version": version, "protocols": ["5.0"], "platforms": [{"os": os, "arch": arch}]}]});
        let (download, sum, told) = (format!("/{version}/download/{os}/{arch}"), sha256.clone(), conduct.clone());
        let mock = Mock::start(move |path| {
            let package = match *told.lock().unwrap() {
                Conduct::Honest => json!({"download_url": "/null.zip", "shasum": sum}),
                Conduct::WrongChecksum => json!({"download_url": "/null.zip", "shasum": "0".repeat(64)}),
                Conduct::Stalls => json!({"download_url": stalling, "shasum": sum}),
            };
            match path.trim_start_matches("/v1/providers/hashicorp/null") {
                "/versions" => ("200 OK".to_owned(), listed.to_string().into()),
                "/null.zip" => ("200 OK".to_owned(), zip.clone()),
                rest if rest == download => ("200 OK".to_owned(), package.to_string().into()),
                _ => ("404 Not Found".to_owned(), Vec::new()),
            }
        });
        Self { mock, version, sha256, conduct, has_stalled }
    }

    /// Its workers have no mirror, and know this in place of both public registries.
    pub fn site(&self, setup: Setup, flags: &[&str]) -> Site {
        let mut site = Site::empty(setup, flags);
        std::fs::create_dir(site.path("no-providers")).unwrap();
        let registries =
            ["terraform.io", "opentofu.org"].map(|host| format!("registry.{host}={}/v1/providers", self.mock.url));
        site.environment.push(("TERRACE_PROVIDER_DIR", site.path("no-providers").display().to_string()));
        site.environment.push(("TERRACE_PROVIDER_REGISTRY", registries.join(",")));
        site.environment.push(("TERRACE_LOG", "error,terrace=info,terrace_worker::run::init=debug".to_owned()));
        site.open()
    }

    pub fn requests(&self, ending: &str) -> usize {
        self.mock.requests().iter().filter(|request| request.contains(&format!("{ending} HTTP/"))).count()
    }

    /// For the engine's own registry.
    pub fn lock_file(&self, engine: &str, hashes: &[&str]) -> String {
        let host = if engine == "tofu" { "opentofu.org" } else { "terraform.io" };
        format!(
            "provider \"registry.{host}/hashicorp/null\" {{\n  version = \"{}\"\n  hashes = {hashes:?}\n}}\n",
            self.version
        )
    }
}

fn stall(zip: Vec<u8>, has_stalled: Arc<Mutex<bool>>) -> String {
    let port = http::listen(move |mut connection| {
        let head = format!("HTTP/1.1 200 OK\r\nContent-Length: {}\r\n\r\n", zip.len());
        assert!(connection.read(&mut [0; 4096]).unwrap() > 0);
        connection.write_all(&[head.as_bytes(), &zip[..zip.len() / 2]].concat()).unwrap();
        *has_stalled.lock().unwrap() = true;
        connection.read_to_end(&mut Vec::new()).ok();
    });
    format!("http://127.0.0.1:{port}/null.zip")
}
