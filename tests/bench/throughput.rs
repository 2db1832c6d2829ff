//! How much one server gets through: reads, runs, and many runs in a row.

use std::time::Instant;

use crate::support::process::{command, succeed};
use crate::support::*;
use crate::{bare, database, in_threads, median, memory};

const CLIENTS: &str = "16";
const SECONDS: &str = "10";

fn figure_after(label: &str, output: &str) -> f64 {
    output.split(label).nth(1).unwrap().split_whitespace().next().unwrap().parse().unwrap()
}

fn wrk(site: &Site, path: &str) -> f64 {
    let mut wrk = command(program("wrk"));
    wrk.args(["-t", "1", "-c", CLIENTS, "-d", SECONDS, "-H", &format!("Authorization: Bearer {}", site.api.token)]);
    let output = succeed(wrk.arg(format!("{}{path}", site.url)));
    assert_lacks(&output, "Non-2xx");
    figure_after("Requests/sec:", &output)
}

pub fn reads(postgres: bool) {
    let mut site = Site::start(Setup { engine: "tofu", postgres }, &["--workers", "0"]);
    let path = format!("/api/v2/workspaces/{}", site.workspace("read").id);
    let (reads, health) = (wrk(&site, &path), wrk(&site, "/healthz"));
    println!(
        "reads, {}: {reads:.0} a second, {:.1}% of /healthz's {health:.0}",
        database(postgres),
        100.0 * reads / health
    );
    if postgres {
        let queries = queries_of(&mut site, &path);
        std::fs::write(site.path("read.sql"), queries.join(";\n") + ";\n").unwrap();
        let mut pgbench = command(program("postgres").with_file_name("pgbench"));
        pgbench.args(["-n", "-M", "prepared", "-c", CLIENTS, "-T", SECONDS, "-f"]).arg(site.path("read.sql"));
        let alone = figure_after("tps =", &succeed(pgbench.arg(site.database_url())));
        println!(
            "reads, PostgreSQL: {:.0}% of pgbench's {alone:.0} for its {} queries",
            100.0 * reads / alone,
            queries.len()
        );
    }
}

/// From PostgreSQL's log, with their parameters filled in. Those of background tasks come less often than the requests.
fn queries_of(site: &mut Site, path: &str) -> Vec<String> {
    const REQUESTS: usize = 200;
    let log = |site: &mut Site, level: &str| {
        site.sql(&format!("ALTER SYSTEM SET log_statement = '{level}'"));
        site.sql("SELECT CAST(pg_reload_conf() AS TEXT)");
        site.postgres.as_mut().unwrap().server.as_mut().unwrap().says(&format!("changed to \"{level}\""));
    };
    log(site, "all");
    (0..REQUESTS).for_each(|_| _ = site.api.get(path.trim_start_matches("/api/v2/")).ok());
    log(site, "none");
    let (output, mut seen) =
        (site.postgres.as_ref().unwrap().server.as_ref().unwrap().output(), std::collections::BTreeMap::new());
    for entry in output.split("LOG:  execute ").skip(1) {
        let mut lines = entry.split_once(": ").unwrap().1.lines();
        let (query, detail) = (lines.next().unwrap(), lines.next().and_then(|line| line.split_once("parameters: $")));
        let values = detail.into_iter().flat_map(|(_, all)| all.split(", $")).map(|one| one.split_once(" = ").unwrap());
        let filled = Vec::from_iter(values)
            .iter()
            .rfold(query.to_owned(), |query, (n, value)| query.replace(&format!("${n}"), value));
        seen.entry(query).or_insert((0, filled)).0 += 1;
    }
    seen.into_values()
        .flat_map(|(times, query)| std::iter::repeat_n(query, (times + REQUESTS / 10) / REQUESTS))
        .collect()
}

/// Applies `hello` so many times in each of the workspaces, with a change each time.
fn apply_all(site: &Site, workspaces: &[Workspace], rounds: std::ops::Range<usize>) {
    let mut runs = Vec::new();
    for round in rounds {
        let variables = json!([{"key": "name", "value": format!("\"{round}\"")}]);
        runs.extend(workspaces.iter().map(|one| one.run_with(json!({"auto-apply": true, "variables": variables}))));
    }
    // One by one, since on a slow machine all of them outlast the patience of one wait.
    runs.iter().for_each(|run| _ = run.reaches("applied"));
    site.settle();
    assert_eq!(site.sql("SELECT DISTINCT status FROM runs"), ["applied"]);
}

fn with_workspaces(postgres: bool) -> (Site, Vec<Workspace>) {
    let site = Site::start(Setup { engine: "tofu", postgres }, &["--workers", "2"]);
    let workspaces = (0..50).map(|n| site.workspace(&format!("w{n}")).upload(&workload("hello")).clone()).collect();
    (site, workspaces)
}

/// 200 runs over 50 workspaces, two at a time, beside the bare engine with local state.
pub fn runs(postgres: bool) {
    let ((site, workspaces), began) = (with_workspaces(postgres), Instant::now());
    in_threads(2, workspaces.len(), |_| {
        let states = tempfile::tempdir().unwrap();
        let files = workload("hello").with(
            "backend.tf",
            format!("terraform {{\n backend \"local\" {{ path = {:?} }}\n}}", states.path().join("state")),
        );
        (0..4).for_each(|round| {
            _ = bare("tofu", &files.clone().with("name.auto.tfvars", format!("name = \"{round}\"")), true)
        });
    });
    let (alone, began) = (began.elapsed().as_secs_f64(), Instant::now());
    apply_all(&site, &workspaces, 0..4);
    let took = began.elapsed().as_secs_f64();
    println!("200 runs, {}: bare {alone:.1} s, Terrace {took:.1} s, {:.2}x", database(postgres), took / alone);
}

pub fn growth(postgres: bool) {
    let (mut site, workspaces) = with_workspaces(postgres);
    for round in (0..40).step_by(4) {
        apply_all(&site, &workspaces, round..round + 4);
        let [all, own] = ["VmRSS", "RssAnon"].map(|field| memory(site.server().id(), field).unwrap());
        println!(
            "growth, {}, after {} runs: {all:.1} MB, of which {own:.1} MB is no file's",
            database(postgres),
            (round + 4) * 50
        );
    }
}

/// From the start of the process until `/readyz` passes, on a database that exists.
pub fn start(postgres: bool) {
    let mut site = Site::start(Setup { engine: "tofu", postgres }, &[]);
    let restart = |_| {
        drop(site.kill());
        let began = Instant::now();
        site.serve();
        wait_until("readiness", || {
            site.api.client.get(format!("{}/readyz", site.url)).send().is_ok_and(|answer| answer.status() == 200)
        });
        began.elapsed()
    };
    println!("start, {}: ready after {:.0} ms", database(postgres), median((0..5).map(restart).collect()));
}
