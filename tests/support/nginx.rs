//! A real nginx that ends TLS, with the `location` block that the docs give.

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
    let manual = manual("operations.md");
    let location = manual.split("```nginx\n").nth(1).unwrap().split("```").next().unwrap();
    let (location, (authority, _)) = (location.replace("http://127.0.0.1:8080", &site.url), certificate(site, "nginx"));
    let buffers =
        ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"].map(|kind| format!("{kind}_temp_path {kind};")).concat();
    let settings = format!(
        "daemon off; master_process off; pid pid; error_log stderr; events {{}}\n\
         http {{ access_log off; {buffers}\n\
         server {{ listen 127.0.0.1:{port} ssl http2; ssl_certificate cert.pem; ssl_certificate_key key.pem;\n{location}\n}} }}"
    );
    std::fs::write(site.path("nginx/nginx.conf"), settings).unwrap();
    let mut nginx =
        site.spawn(command("nginx").args(["-e", "stderr", "-c", "nginx.conf", "-p"]).arg(site.path("nginx")));
    wait_until("nginx", || {
        assert!(nginx.is_running(), "{}", nginx.output());
        std::net::TcpStream::connect(("127.0.0.1", port)).is_ok()
    });
    (nginx, authority)
}
