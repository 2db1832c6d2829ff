//! Processes are killed at random while runs go on. A ledger outside Terrace is the judge.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{BufRead, BufReader, Write};
use std::net::TcpStream;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use nix::sys::signal::Signal;
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};

use super::faults::SEPARATE_WORKERS;
use crate::support::cluster::{self, Cluster};
use crate::support::process::Process;
use crate::support::proxy::{Fate, Proxy};
use crate::support::run::FINAL;
use crate::support::*;

const SEED: u64 = 2026;
const WORKERS: [&str; 3] = ["a", "b", "c"];

/// Each apply holds a connection to the ledger for as long as its provisioner runs.
const REPORTING: &str = r#"
variable "round" {}
resource "terraform_data" "step" {
  triggers_replace = var.round
  provisioner "local-exec" {
    interpreter = ["bash", "-c"]
    command     = "exec 3<>/dev/tcp/127.0.0.1/$LEDGER && echo ${terraform.workspace} $TERRACE_RUN_ID >&3 && read <&3 && sleep 0.7"
  }
}"#;

#[derive(Default)]
struct Ledger {
    /// By workspace, in the order that they began.
    applies: BTreeMap<String, Vec<String>>,
    latest: BTreeMap<String, TcpStream>,
    overlaps: Vec<String>,
    /// The state versions whose upload the server answered with 200.
    acknowledged: BTreeSet<String>,
}

impl Ledger {
    fn enter(ledger: &Mutex<Self>, mut connection: TcpStream) {
        let Some(Ok(line)) = BufReader::new(&connection).lines().next() else { return };
        let ((workspace, run), mut ledger) = (line.split_once(' ').unwrap(), ledger.lock().unwrap());
        if ledger.is_applying(workspace) {
            ledger.overlaps.push(line.clone());
        }
        ledger.applies.entry(workspace.to_owned()).or_default().push(run.to_owned());
        connection.write_all(b"entered\n").ok();
        connection.set_nonblocking(true).unwrap();
        ledger.latest.insert(workspace.to_owned(), connection);
    }

    fn is_applying(&self, workspace: &str) -> bool {
        self.latest
            .get(workspace)
            .is_some_and(|open| open.peek(&mut [0]).is_err_and(|error| error.kind() == std::io::ErrorKind::WouldBlock))
    }
}

struct Fleet {
    workers: Vec<Process>,
    /// Kept so that their engines run on.
    killed: Vec<Process>,
    site: Site,
    cluster: Option<Cluster>,
    proxy: Proxy,
    kills: BTreeMap<&'static str, u32>,
}

impl Fleet {
    fn worker(&self, index: usize) -> Process {
        self.site.worker_via(&self.proxy.url, WORKERS[index], &[])
    }

    fn kill_something(&mut self, dice: &mut StdRng) {
        let (index, victim) = (
            dice.random_range(..WORKERS.len()),
            ["worker", "worker", "worker and engines", "engine", "server"][dice.random_range(..5usize)],
        );
        match victim {
            "server" if let Some(cluster) = self.cluster.as_mut().filter(|_| dice.random()) => {
                cluster.restart_second(&self.site)
            }
            "server" => {
                self.site.kill();
                self.site.serve();
            }
            "engine" => {
                let is_engine = |process: &process::Descendant| {
                    process.arguments.first().is_some_and(|program| program.starts_with("/terrace/bin/"))
                };
                let Some(engine) = self.workers.iter_mut().flat_map(Process::descendants).find(is_engine) else {
                    return;
                };
                engine.signal(Signal::SIGKILL);
            }
            _ => {
                if victim == "worker" {
                    self.workers[index].kill()
                } else {
                    self.workers[index].kill_with_descendants()
                }
                let restarted = self.worker(index);
                self.killed.push(std::mem::replace(&mut self.workers[index], restarted));
            }
        }
        *self.kills.entry(victim).or_default() += 1;
    }
}

#[test]
fn random_kills_repeat_no_apply_overlap_none_and_lose_no_acknowledged_state() {
    story_per_database(|setup| kill_at_random(Site::start(setup, SEPARATE_WORKERS), None));
}

#[test]
fn random_kills_do_no_more_harm_to_two_servers_behind_a_balancer() {
    let (site, cluster) = Cluster::start(cluster::SETUP, SEPARATE_WORKERS);
    kill_at_random(site, Some(cluster));
}

fn kill_at_random(site: Site, cluster: Option<Cluster>) {
    let (workspace_count, rounds) = if is_full() { (30, 10) } else { (6, 5) };
    let (setup, ledger) = (site.setup, Arc::new(Mutex::new(Ledger::default())));
    let (entries, acknowledgements) = (ledger.clone(), ledger.clone());
    let port = http::listen(move |connection| Ledger::enter(&entries, connection));
    let proxy = Proxy::judging(&site.api.url, move |request, answer| {
        if let Some(rest) =
            request.strip_prefix("PUT /api/v2/signed/state/").filter(|_| answer.starts_with("HTTP/1.1 200"))
        {
            acknowledgements.lock().unwrap().acknowledged.insert(rest.split('/').next().unwrap().to_owned());
        }
        Fate::Pass
    });
    let queue = |n: usize| {
        let workspace = site.workspace_with(
            json!({"name": format!("w{n}"), "engine": (["tofu", "terraform"][n % 2]), "auto-apply": true}),
        );
        workspace.upload(&config(REPORTING)).env("LEDGER", &port.to_string());
        (0..rounds).for_each(|round| {
            drop(workspace.run_with(json!({"variables": [{"key": "round", "value": round.to_string()}]})))
        });
        workspace
    };
    let workspaces: Vec<_> = (0..workspace_count).map(queue).collect();
    let mut fleet = Fleet { workers: Vec::new(), killed: Vec::new(), site, cluster, proxy, kills: BTreeMap::new() };
    fleet.workers = (0..WORKERS.len()).map(|index| fleet.worker(index)).collect();

    let (mut dice, began, mut released) = (StdRng::seed_from_u64(SEED), Instant::now(), BTreeSet::new());
    let mut next_kill = Instant::now() + Duration::from_secs(2);
    let mut unfinished = usize::MAX;
    while unfinished > 0 {
        unfinished = eventually("another run to end", || {
            if Instant::now() > next_kill {
                fleet.kill_something(&mut dice);
                next_kill = Instant::now() + Duration::from_millis(dice.random_range(1500..4000));
            }
            let list = fleet.site.api.get("organizations/acme/workspaces?page[size]=100").ok();
            let locked: Vec<_> =
                list["data"].as_array().unwrap().iter().filter(|one| one["attributes"]["locked"] == true).collect();
            // As a person would, once nothing is seen to be running.
            for held in locked.iter().filter(|one| one["attributes"]["held"] == true) {
                let workspace = Workspace::new(&fleet.site.api, held);
                if !ledger.lock().unwrap().is_applying(&workspace.name) && workspace.act("force-unlock").status == 200 {
                    released.insert(text(&held["relationships"]["current-run"]["data"]["id"]));
                }
            }
            let number = |one: &&Value| {
                Run::new(&workspaces[0], &one["relationships"]["current-run"]["data"]).attributes()["number"]
                    .as_u64()
                    .unwrap() as usize
            };
            Some(locked.iter().map(|one| rounds + 1 - number(one)).sum()).filter(|left| *left < unfinished)
        });
    }
    judge(&workspaces, &ledger.lock().unwrap(), &released);
    println!(
        "chaos: {setup:?}, {} servers, {:.0?}, kills {:?}, released by hand {}",
        1 + usize::from(fleet.cluster.is_some()),
        began.elapsed(),
        fleet.kills,
        released.len()
    );
    assert!(fleet.kills.values().sum::<u32>() >= 3, "{:?}", fleet.kills);
    wait_until("the workers' directories to empty", || {
        WORKERS.iter().all(|name| fleet.site.job_directories(name) == 0)
    });
}

fn judge(workspaces: &[Workspace], ledger: &Ledger, released: &BTreeSet<String>) {
    assert_eq!(ledger.overlaps, [""; 0]);
    let (mut endings, mut stored) = (BTreeMap::<_, usize>::new(), BTreeSet::new());
    for workspace in workspaces {
        let (runs, entered) = (workspace.runs(), ledger.applies.get(&workspace.name).cloned().unwrap_or_default());
        let in_order: Vec<_> = runs.iter().map(|run| run.id.clone()).filter(|id| entered.contains(id)).collect();
        assert_eq!(entered, in_order, "each apply begins once, and in order");
        let versions = [workspace.state_versions("finalized"), workspace.state_versions("discarded")].concat();
        for version in &versions {
            assert_eq!(workspace.download_state(version)["serial"], version["attributes"]["serial"]);
            stored.insert(text(&version["id"]));
        }
        for run in runs {
            let (status, has_state) =
                (run.status(), versions.iter().any(|version| version["relationships"]["run"]["data"]["id"] == run.id));
            assert!(FINAL.contains(&status.as_str()) && run.times("applying") <= 1, "{}: {:?}", run.id, run.history());
            if status == "applied" {
                assert!(has_state && entered.contains(&run.id), "{}", run.id);
            } else {
                assert!(!run.reason().is_empty());
                assert!(
                    !entered.contains(&run.id) || has_state || released.contains(&run.id),
                    "{} changed things unrecorded: {:?}",
                    run.id,
                    run.history()
                );
            }
            *endings.entry(status).or_default() += 1;
        }
    }
    assert!(ledger.acknowledged.is_subset(&stored), "lost: {:?}", ledger.acknowledged.difference(&stored));
    assert!(
        endings["applied"] * 3 > endings.values().sum::<usize>() && ledger.acknowledged.len() >= endings["applied"],
        "{endings:?}"
    );
    let entries: usize = ledger.applies.values().map(Vec::len).sum();
    println!("chaos: {endings:?}, ledger entries {entries}, acknowledged states {}", ledger.acknowledged.len());
}
