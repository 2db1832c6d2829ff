//! A real nginx that ends TLS or balances servers, with the `location` block that the docs give.

use std::path::PathBuf;

use super::process::{Process, command};
use super::*;

/// Writes `cert.pem` and `key.pem` for `localhost` and `127.0.0.1`, and returns their paths.
pub fn certificate(site: &Site, directory: &str) -> (PathBuf, PathBuf) {
    let pair = rcgen::generate_simple_self_signed(["localhost", "127.0.0.1"].map(str::to_owned)).unwrap();
    let (files, directory) = (Files::default().with("cert.pem", pair.cert.pem()), site.path(directory));
    files.with("key.pem", pair.signing_key.serialize_pem()).write_to(&directory);
    (directory.join("cert.pem"), directory.join("key.pem"))
}

/// Returns the process, and the certificate to trust.
pub fn in_front_of(site: &Site, port: u16) -> (Process, PathBuf) {
    let (authority, _) = certificate(site, "nginx");
    (start(site, port, " ssl http2; ssl_certificate cert.pem; ssl_certificate_key key.pem", &[&site.url]), authority)
}

/// Each request goes to the next server in turn. `upstreams.log` says which answered it.
pub fn balancing(site: &Site, port: u16, servers: &[&str]) -> Process {
    std::fs::create_dir(site.path("nginx")).unwrap();
    start(site, port, "", servers)
}

fn start(site: &Site, port: u16, tls: &str, servers: &[&str]) -> Process {
    let manual = manual("operations.md");
    let location = manual.split("```nginx\n").nth(1).unwrap().split("```").next().unwrap();
    let location = location.replace("http://127.0.0.1:8080", "http://terrace");
    let buffers =
        ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"].map(|kind| format!("{kind}_temp_path {kind};")).concat();
    let servers: String = servers.iter().map(|url| url.replace("http://", "server ") + " max_fails=0;").collect();
    let settings = format!(
        "daemon off; master_process off; pid pid; error_log stderr; events {{}}\n\
         http {{ log_format short '$upstream_addr $status $request_method $uri'; access_log upstreams.log short; {buffers}\n\
         upstream terrace {{ {servers} }}\n\
         server {{ listen 127.0.0.1:{port}{tls};\n{location}\n}} }}"
    );
    std::fs::write(site.path("nginx/nginx.conf"), settings).unwrap();
    let mut nginx =
        site.spawn(command("nginx").args(["-e", "stderr", "-c", "nginx.conf", "-p"]).arg(site.path("nginx")));
    wait_until("nginx", || {
        assert!(nginx.is_running(), "{}", nginx.output());
        std::net::TcpStream::connect(("127.0.0.1", port)).is_ok()
    });
    nginx
}
