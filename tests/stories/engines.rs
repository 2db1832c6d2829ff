//! Finding and downloading engines. A loopback mirror stands in for the makers' release sites.

use std::io::{Cursor, Write};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use sha2::{Digest, Sha256};

use crate::support::process::{command, succeed};
use crate::support::*;

fn version_of(engine: &str) -> String {
    let answer = succeed(command(program(engine)).args(["version", "-json"]).env("CHECKPOINT_DISABLE", "1"));
    text(&serde_json::from_str::<Value>(&answer).unwrap()["terraform_version"])
}

/// A site whose worker finds no engine on `PATH`.
fn without_engines(setup: Setup) -> Site {
    let mut site = Site::empty(setup, &[]);
    std::fs::create_dir(site.path("bin")).unwrap();
    std::os::unix::fs::symlink(program("bwrap"), site.path("bin/bwrap")).unwrap();
    site.environment.push(("PATH", site.path("bin").display().to_string()));
    site
}

/// Serves the real engine as a release, with a wrong checksum while `is_tampered`.
fn mirror(engine: &'static str, is_tampered: Arc<AtomicBool>) -> http::Mock {
    let (version, mut zip) = (version_of(engine), zip::ZipWriter::new(Cursor::new(Vec::new())));
    zip.start_file(engine, zip::write::SimpleFileOptions::default().compression_method(zip::CompressionMethod::Stored))
        .unwrap();
    zip.write_all(&std::fs::read(program(engine)).unwrap()).unwrap();
    let zip = zip.finish().unwrap().into_inner();
    let (sum, arch) = (
        hex::encode(Sha256::digest(&zip)),
        std::env::consts::ARCH.replace("x86_64", "amd64").replace("aarch64", "arm64"),
    );
    let package = format!("{engine}_{version}_linux_{arch}.zip");
    let (index_path, index, folder) = match engine {
        "tofu" => (
            "/api.json",
            json!({"versions": [{"id": "99.0.0-rc1"}, {"id": version}, {"id": "1.6.0"}]}),
            format!("/v{version}"),
        ),
        _ => ("/index.json", json!({"versions": {"99.0.0-rc1": {}, &version: {}, "1.6.0": {}}}), format!("/{version}")),
    };
    http::Mock::start(move |path| {
        let sum = if is_tampered.load(Ordering::SeqCst) { "0".repeat(64) } else { sum.clone() };
        let body = match path {
            _ if path == index_path => index.to_string().into_bytes(),
            _ if path == format!("{folder}/{engine}_{version}_SHA256SUMS") => {
                format!("{}  other.zip\n{sum}  {package}\n", "1".repeat(64)).into_bytes()
            }
            _ if path == format!("{folder}/{package}") => zip.clone(),
            _ => return ("404 Not Found".to_owned(), Vec::new()),
        };
        ("200 OK".to_owned(), body)
    })
}

#[test]
fn a_missing_engine_is_downloaded_checked_and_kept() {
    story(|setup| {
        let is_tampered = Arc::new(AtomicBool::new(true));
        let (mirror, mut site) = (mirror(setup.engine, is_tampered.clone()), without_engines(setup));
        site.flags = vec![format!("--{}-releases-url", setup.engine), mirror.url.clone()];
        let site = site.open();
        let workspace = site.workspace("fresh");
        workspace.upload(&workload("hello")).run().fails_with("does not match its published checksum");
        assert_eq!(site.path("data/work/engines").read_dir().unwrap().count(), 0);

        is_tampered.store(false, Ordering::SeqCst);
        let run = workspace.run().reaches("planned");
        let requests = mirror.requests().len();
        assert_eq!(
            run.confirm("+1 ~0 -0").reaches("applied").attributes()["terraform-version"],
            version_of(setup.engine)
        );
        workspace.update(json!({"terraform-version": "~> 1.7"}));
        workspace.run().is_empty();
        assert_eq!(mirror.requests().len(), requests);
        workspace.update(json!({"terraform-version": "< 1.0"}));
        workspace.run().fails_with("no release matches");
    });
}

#[test]
fn an_engine_is_found_in_the_engine_directory() {
    story(|setup| {
        let (mut site, version) = (without_engines(setup), version_of(setup.engine));
        std::fs::create_dir(site.path("engines")).unwrap();
        std::os::unix::fs::symlink(program(setup.engine), site.path(&format!("engines/{}_{version}", setup.engine)))
            .unwrap();
        site.flags = vec!["--engine-dir".to_owned(), "engines".to_owned()];
        let site = site.open();
        let workspace = site.workspace_with(json!({"name": "pinned", "terraform-version": format!(" v{version} ")}));
        workspace.upload(&workload("hello")).apply().reaches("applied");
        workspace.update(json!({"terraform-version": "1.0.1"}));
        workspace.run().fails_with(&format!("this worker has {version}"));
    });
}
