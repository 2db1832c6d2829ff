//! What the stories are told with.

pub mod addresses;
pub mod api;
pub mod automation;
pub mod browser;
pub mod cluster;
pub mod files;
pub mod git;
pub mod gitea;
pub mod host;
pub mod http;
pub mod kubernetes;
pub mod mail;
pub mod nginx;
pub mod pages;
pub mod people;
pub mod postgres;
pub mod process;
pub mod provider_registry;
pub mod proxy;
pub mod puppet;
pub mod redis;
pub mod registry;
pub mod run;
pub mod s3;
pub mod scene;
pub mod site;
pub mod slow;
pub mod snapshot;
pub mod sshd;
pub mod stand_in;
pub mod terminal;
pub mod workspace;

use std::net::TcpListener;
use std::path::PathBuf;
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::{Duration, Instant};

pub use files::{Files, config, workload};
pub use people::Person;
pub use run::Run;
pub use serde_json::{Value, json};
pub use site::Site;
pub use terminal::Terminal;
pub use workspace::Workspace;

/// How long any condition may take before its test fails.
const PATIENCE: Duration = Duration::from_secs(120);

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Setup {
    pub engine: &'static str,
    pub postgres: bool,
}

const MATRIX: [Setup; 4] = [
    Setup { engine: "tofu", postgres: false },
    Setup { engine: "terraform", postgres: true },
    Setup { engine: "terraform", postgres: false },
    Setup { engine: "tofu", postgres: true },
];

pub fn is_full() -> bool {
    std::env::var_os("TERRACE_TEST_FULL").is_some()
}

/// Tells a story on one setup, chosen by the test's name, or with `--full` on all four.
pub fn story(tell: impl Fn(Setup)) {
    tell_on(&MATRIX, tell);
}

/// For a story in which the engine makes no difference, or which uses both.
pub fn story_per_database(tell: impl Fn(Setup)) {
    tell_on(&MATRIX[..2], tell);
}

fn tell_on(setups: &[Setup], tell: impl Fn(Setup)) {
    let pick = std::thread::current().name().unwrap().bytes().map(usize::from).sum::<usize>() % setups.len();
    for &setup in if is_full() { setups } else { &setups[pick..=pick] } {
        println!("On {setup:?}");
        tell(setup);
    }
}

#[track_caller]
pub fn eventually<T>(what: &str, mut look: impl FnMut() -> Option<T>) -> T {
    let began = Instant::now();
    loop {
        if let Some(found) = look() {
            return found;
        }
        assert!(began.elapsed() < PATIENCE, "gave up waiting for {what}");
        // Each look takes CPU from what is awaited. A benchmark needs the precision, and its looks are cheap.
        let pause = if cfg!(debug_assertions) { began.elapsed() / 5 } else { Duration::ZERO };
        std::thread::park_timeout(pause.clamp(Duration::from_millis(40), Duration::from_millis(200)));
    }
}

#[track_caller]
pub fn wait_until(what: &str, mut holds: impl FnMut() -> bool) {
    eventually(what, || holds().then_some(()));
}

#[track_caller]
pub fn assert_has(text: &str, part: &str) {
    assert!(text.contains(part), "expected {part:?} in:\n{text}");
}

#[track_caller]
pub fn assert_lacks(text: &str, part: &str) {
    assert!(!text.contains(part), "did not expect {part:?} in:\n{text}");
}

/// Below the range that the system hands out, so that it stays free while its server restarts.
pub fn free_port() -> u16 {
    static NEXT: AtomicU32 = AtomicU32::new(0);
    let candidate = || (12_000 + (std::process::id() * 997 + NEXT.fetch_add(1, Ordering::Relaxed)) % 18_000) as u16;
    std::iter::repeat_with(candidate).find(|&port| TcpListener::bind(("127.0.0.1", port)).is_ok()).unwrap()
}

pub fn program(name: &str) -> PathBuf {
    on_path(name).canonicalize().unwrap()
}

pub fn on_path(name: &str) -> PathBuf {
    let path = std::env::var_os("PATH").unwrap();
    let found = std::env::split_paths(&path).map(|directory| directory.join(name)).find(|path| path.is_file());
    found.unwrap_or_else(|| panic!("{name} is not on PATH: use scripts/test"))
}

pub fn providers() -> String {
    std::env::var("TERRACE_TEST_PROVIDERS").expect("TERRACE_TEST_PROVIDERS is not set: use scripts/test")
}

pub fn python_tool(name: &str) -> PathBuf {
    PathBuf::from(std::env::var("TERRACE_TEST_PYTHON").expect("TERRACE_TEST_PYTHON is not set: use scripts/test"))
        .join(name)
}

pub fn manual(page: &str) -> String {
    std::fs::read_to_string(files::tests_directory().with_file_name("docs").join(page)).unwrap()
}

pub fn text(value: &Value) -> String {
    value.as_str().unwrap_or_else(|| panic!("{value} is not text")).to_owned()
}
