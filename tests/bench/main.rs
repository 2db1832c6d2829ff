//! Benchmarks of a release build. Each figure is a ratio to something measured in the same run.

#![allow(clippy::unwrap_used)]

#[allow(dead_code, unused_imports, reason = "the stories use the rest")]
#[path = "../support/mod.rs"]
mod support;

mod automation;
mod limits;
mod lists;
mod million;
mod monorepo;
mod providers;
mod remote;
mod review;
mod scale;
mod throughput;

use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use support::process::{Process, command};
use support::workspace::bare_state;
use support::*;

const PAIRS: usize = 15;
const MB: f64 = 1e6;

fn main() {
    let (named, asked): (Vec<_>, Vec<_>) = (std::env::args().skip(1).filter(|argument| !argument.starts_with('-')))
        .partition(|argument| ["sqlite", "postgres"].contains(&argument.as_str()));
    let is_wanted = |&postgres: &bool| named.is_empty() || named.iter().any(|one| (one == "postgres") == postgres);
    let is_asked = |name| asked.is_empty() || asked.iter().any(|one| one == name);
    for (name, benchmark) in [
        ("plans", plans as fn(bool)),
        ("cli", remote::commands),
        ("state", remote::large_state),
        ("lists", lists::workspaces),
        ("monorepo", monorepo::push),
        ("pages", review::pages),
        ("viewers", review::viewers),
        ("idle", idle),
        ("backup", backup),
        ("policies", automation::policies),
        ("assessments", automation::assessments),
        ("million", million::pages),
        ("reads", throughput::reads),
        ("runs", throughput::runs),
        ("growth", throughput::growth),
        ("start", throughput::start),
        ("limits", limits::cost),
        ("refusals", limits::refusals),
    ] {
        if is_asked(name) {
            [false, true].into_iter().filter(is_wanted).for_each(benchmark);
        }
    }
    let on_one_database = [
        ("workers", scale::idle_workers as fn()),
        ("jobs", scale::jobs),
        ("running", scale::running),
        ("polls", scale::polls),
        ("providers", providers::warm_init),
    ];
    on_one_database.into_iter().filter(|(name, _)| is_asked(name)).for_each(|(_, benchmark)| benchmark());
}

fn database(postgres: bool) -> &'static str {
    if postgres { "PostgreSQL" } else { "SQLite" }
}

/// A figure from `/proc/ID/status`, in MB.
fn memory(process: impl std::fmt::Display, field: &str) -> Option<f64> {
    let status = std::fs::read_to_string(format!("/proc/{process}/status")).ok()?;
    Some(status.split(&format!("{field}:")).nth(1)?.split_whitespace().next()?.parse::<f64>().ok()? * 1024.0 / MB)
}

fn in_threads(threads: usize, turns: usize, turn: impl Fn(usize) + Sync) {
    let next = AtomicUsize::new(0);
    let take =
        || std::iter::repeat_with(|| next.fetch_add(1, Ordering::Relaxed)).take_while(|&n| n < turns).for_each(&turn);
    std::thread::scope(|scope| (0..threads).for_each(|_| drop(scope.spawn(take))));
}

/// A path that starts with a slash is a page's, and any other is the API's.
fn time_to_read(api: &support::api::Api, pages: &support::pages::Pages, path: &str) -> Duration {
    let began = Instant::now();
    match path.starts_with('/') {
        true => _ = pages.read(path),
        false => _ = api.get(path).ok(),
    }
    began.elapsed()
}

fn median(mut times: Vec<Duration>) -> f64 {
    times.sort();
    times[times.len() / 2].as_secs_f64() * 1000.0
}

/// From the request that creates a run until the server says `planned`, beside the bare engine, in turns.
fn plans(postgres: bool) {
    for (engine, name) in
        ["tofu", "terraform"].into_iter().flat_map(|engine| [(engine, "hello"), (engine, "providers")])
    {
        let site = Site::start(Setup { engine, postgres }, &[]);
        // The worker would otherwise take the newest version that it finds, and the bare run the first.
        let version =
            process::succeed(command(program(engine)).args(["version", "-json"]).env("CHECKPOINT_DISABLE", "1"));
        let version = text(&serde_json::from_str::<Value>(&version).unwrap()["terraform_version"]);

        let (workspace, files) =
            (site.workspace_with(json!({"name": name, "terraform-version": version})), workload(name));
        workspace.upload(&files);
        let pair = |_| {
            let alone = bare(engine, &files, false);
            let began = Instant::now();
            let run = workspace.run();
            // The log's end marker comes only after the status has changed, and waiting for it needs no polling.
            let (url, mut log) = (text(&run.phase("plan")["log-read-url"]), Vec::new());
            while log.last() != Some(&3) {
                log.extend(site.api.client.get(format!("{url}?offset={}", log.len())).send().unwrap().bytes().unwrap());
            }
            let through_terrace = began.elapsed();
            assert_eq!(run.status(), "planned");
            run.act("discard").ok();
            site.settle();
            (alone, through_terrace)
        };
        let (bare, through_terrace): (Vec<_>, Vec<_>) =
            (0..=PAIRS).map(pair).collect::<Vec<_>>().into_iter().skip(1).unzip();
        let (bare, terrace) = (median(bare), median(through_terrace));
        println!(
            "plan {name}, {engine} {version}, {}: bare {bare:.0} ms, Terrace {terrace:.0} ms, {:.2}x",
            database(postgres),
            terrace / bare
        );
    }
}

/// The worker's commands, with local state and no sandbox.
fn bare(engine: &str, files: &Files, applies: bool) -> Duration {
    let directory = tempfile::tempdir().unwrap();
    let mirror = format!("provider_installation {{\n filesystem_mirror {{\n path = {:?}\n }}\n}}", providers());
    files.clone().with("cli.tfrc", mirror).write_to(directory.path());
    let began = Instant::now();
    let steps = [
        ("init -input=false -no-color", 0),
        ("plan -input=false -json -detailed-exitcode -lock=false -out=tfplan", 2),
        ("show -json tfplan", 0),
        ("apply -input=false -json tfplan", 0),
    ];
    for (arguments, code) in steps.into_iter().take(if applies { 4 } else { 3 }) {
        let mut step = command(program(engine));
        step.args(arguments.split(' ')).current_dir(directory.path()).env("HOME", directory.path());
        step.envs([("CHECKPOINT_DISABLE", "1"), ("TF_IN_AUTOMATION", "1"), ("TF_CLI_CONFIG_FILE", "cli.tfrc")]);
        assert_eq!(step.output().unwrap().status.code(), Some(code));
    }
    began.elapsed()
}

fn idle(postgres: bool) {
    let mut site = Site::start(Setup { engine: "tofu", postgres }, &[]);
    let fresh = memory(site.server().id(), "VmRSS").unwrap();
    let (workspace, pages) = (site.workspace("hello"), site.pages());
    workspace.upload(&workload("hello"));
    for n in 0..20 {
        pages.read(&workspace.set("name", &n.to_string()).apply().reaches("applied").page);
    }
    let [used, own] = ["VmRSS", "RssAnon"].map(|field| memory(site.server().id(), field).unwrap());
    println!(
        "idle, {}: {fresh:.1} MB resident after the start, {used:.1} MB after a sign-in and 20 applies, of which {own:.1} MB is no file's",
        database(postgres)
    );
}

/// The peak memory of a backup and a restore, at some data and at ten times as much.
fn backup(postgres: bool) {
    let setup = Setup { engine: "tofu", postgres };
    let site = Site::start(setup, &["--workers", "0"]);
    let mut peaks = Vec::new();
    for (from, to) in [(0, 1), (1, 10)] {
        for n in from..to {
            let (workspace, mut state) = (site.workspace(&format!("w{n}")), bare_state(0, "small"));
            workspace.upload(&workload("hello"));
            for round in 1..=1000 {
                workspace.run();
                if round % 100 == 0 {
                    (state["serial"], state["padding"]) =
                        (round.into(), "x".repeat(if round == 1000 { 30_000_000 } else { 1_000_000 }).into());
                    workspace.act("force-unlock");
                    workspace.write_state(&state).ok();
                }
            }
        }
        let (file, heir) = (site.path(&format!("{to}.tar")), Site::empty(setup, &[]));
        std::fs::create_dir(heir.path("data")).unwrap();
        std::fs::copy(site.key_file(), heir.key_file()).unwrap();
        let backup = peak(site.spawn(site.terrace(&["admin", "backup"]).arg(&file)));
        let restore = peak(heir.spawn(heir.terrace(&["admin", "restore"]).arg(&file)));
        let size = file.metadata().unwrap().len() as f64 / MB;
        println!("backup, {}, {size:.0} MB: peak {backup:.1} MB, and its restore {restore:.1} MB", database(postgres));
        peaks.push((backup, restore));
    }
    println!(
        "backup, {}, at ten times the data: {:.2}x, and its restore {:.2}x",
        database(postgres),
        peaks[1].0 / peaks[0].0,
        peaks[1].1 / peaks[0].1
    );
}

fn peak(mut process: Process) -> f64 {
    let mut highest = 0.0;
    while process.is_running() {
        highest = memory(process.id(), "VmHWM").unwrap_or(highest);
        std::thread::park_timeout(Duration::from_millis(2));
    }
    assert!(process.exits().success(), "{}", process.output());
    highest
}
