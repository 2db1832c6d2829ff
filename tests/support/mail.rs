//! A real SMTP server, aiosmtpd, that keeps what it is sent.

use std::net::TcpStream;

use super::process::{Process, command};
use super::*;

pub struct Mailbox {
    _server: Process,
    directory: tempfile::TempDir,
    port: u16,
}

impl Mailbox {
    pub fn start() -> Self {
        let (directory, port) = (tempfile::tempdir().unwrap(), free_port());
        let mut smtp = command(python_tool("python"));
        smtp.args(["-m", "aiosmtpd", "--nosetuid", "--listen", &format!("127.0.0.1:{port}")]);
        smtp.args(["--class", "aiosmtpd.handlers.Mailbox"]).arg(directory.path().join("mail"));
        let server = Process::start(&mut smtp, &directory.path().join("log"));
        wait_until("the mail server", || TcpStream::connect(("127.0.0.1", port)).is_ok());
        Self { _server: server, directory, port }
    }

    pub fn site(&self, setup: Setup) -> Site {
        self.site_with(setup, &["--workers", "0"])
    }

    pub fn site_with(&self, setup: Setup, flags: &[&str]) -> Site {
        let mut site = Site::empty(setup, &[flags, &["--smtp-from", "Terrace <terrace@example.com>"]].concat());
        site.flags.extend(["--smtp-url".to_owned(), format!("smtp://127.0.0.1:{}", self.port)]);
        site.environment.push(("TERRACE_URL", site.url.clone()));
        site.open()
    }

    /// Waits for the one letter that is due, takes it out, and returns the path of its link.
    #[track_caller]
    pub fn link_for(&self, site: &Site, address: &str) -> String {
        self.letter_for(address).split_whitespace().find_map(|word| word.strip_prefix(&site.url)).unwrap().to_owned()
    }

    #[track_caller]
    pub fn letter_for(&self, address: &str) -> String {
        let file =
            eventually("a letter", || self.directory.path().join("mail/new").read_dir().ok()?.next()?.ok()).path();
        // Long lines are sent as quoted-printable.
        let letter = std::fs::read_to_string(&file).unwrap().replace("=\n", "").replace("=3D", "=");
        std::fs::remove_file(file).unwrap();
        assert_has(&letter, &format!("X-RcptTo: {address}"));
        letter
    }
}
