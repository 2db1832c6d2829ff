//! What workers, jobs, logs and polls cost a server. `docs/scaling.md` works its sizing from these.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use crate::support::git::Repository;
use crate::support::process::Process;
use crate::support::puppet::Puppet;
use crate::support::redis::Redis;
use crate::support::*;
use crate::{MB, in_threads, memory};

const WINDOW: Duration = Duration::from_secs(60);

/// One server on PostgreSQL and Redis, with no worker.
struct Rig {
    site: Site,
    _redis: Redis,
}

/// Seconds of CPU.
#[derive(Clone, Copy)]
struct Spent {
    server: f64,
    database: f64,
    elapsed: f64,
}

impl Rig {
    fn start(flags: &[&str]) -> Self {
        let redis = Redis::start();
        Self {
            site: Site::start(cluster::SETUP, &[&["--workers", "0", "--redis-url", &redis.url()], flags].concat()),
            _redis: redis,
        }
    }

    fn measure(&mut self, work: impl FnOnce(&Site)) -> Spent {
        let read =
            |site: &mut Site| [cpu(site.server()), cpu(site.postgres.as_mut().unwrap().server.as_mut().unwrap())];
        let (before, began) = (read(&mut self.site), Instant::now());
        work(&self.site);
        let (elapsed, after) = (began.elapsed().as_secs_f64(), read(&mut self.site));
        Spent { server: after[0] - before[0], database: after[1] - before[1], elapsed }
    }

    fn count(&self, query: &str) -> f64 {
        self.site.sql(&format!("SELECT CAST(({query}) AS TEXT)"))[0].parse().unwrap()
    }

    /// Plans that wait for a worker, spread over 200 workspaces.
    fn queue(&self, plans: usize) {
        let workspaces: Vec<_> = (0..200).map(|n| self.site.workspace(&format!("busy-{n}"))).collect();
        in_threads(4, 200, |n| _ = workspaces[n].upload(&config("")));
        in_threads(4, plans, |n| drop(workspaces[n % 200].run_with(json!({"plan-only": true}))));
        self.site.settle();
    }
}

/// Of the process and of those that it has started, ended ones included.
fn cpu(process: &mut Process) -> f64 {
    let ticks = |id: u32| {
        let stat = std::fs::read_to_string(format!("/proc/{id}/stat")).unwrap_or_default();
        let fields = stat.rsplit(')').next().unwrap().split_whitespace();
        fields.skip(11).take(4).map(|field| field.parse::<f64>().unwrap()).sum::<f64>()
    };
    process.descendants().iter().map(|one| one.id).chain([process.id()]).map(ticks).sum::<f64>() / 100.0
}

/// Another worker, on the same connections.
fn twin(puppet: &Puppet) -> Puppet {
    Puppet { id: terrace_model::id::WorkerId::generate().to_string(), ..puppet.clone() }
}

impl Spent {
    fn as_shares(self) -> String {
        let [server, database] = [self.server, self.database].map(|seconds| 100.0 * seconds / self.elapsed);
        format!("{server:.1}% of a core in the server and {database:.1}% in PostgreSQL")
    }

    fn for_each_of(self, count: f64) -> String {
        let [server, database] = [self.server, self.database].map(|seconds| 1000.0 * seconds / count);
        format!("{server:.2} ms of CPU in the server and {database:.2} ms in PostgreSQL")
    }
}

/// 500 real `terrace worker` processes with nothing to do, beside the same server with none.
pub fn idle_workers() {
    let mut rig = Rig::start(&[]);
    let (alone, lean) =
        (rig.measure(|_| std::thread::sleep(WINDOW / 3)), memory(rig.site.server().id(), "VmRSS").unwrap());
    let _workers: Vec<_> = (0..500).map(|n| rig.site.worker(&format!("w{n}"), &["--sandbox", "none"])).collect();
    let crowded = rig.measure(|_| std::thread::sleep(WINDOW));
    assert_eq!(rig.count("SELECT count(*) FROM workers WHERE seen_at > now() - interval '15 seconds'"), 500.0);
    println!("no workers: {}, {lean:.0} MB", alone.as_shares());
    println!("500 idle workers: {}, {:.0} MB", crowded.as_shares(), memory(rig.site.server().id(), "VmRSS").unwrap());
}

/// Workers that claim, start and finish plans and do nothing between, in an organization of 100,000 workspaces.
pub fn jobs() {
    const JOBS: usize = 6000;
    let mut rig = Rig::start(&[]);
    let size = |rig: &Rig| rig.count("pg_database_size(current_database())");
    let empty = size(&rig);
    rig.site.workspace("model");
    rig.site.sql(
        "INSERT INTO workspaces SELECT copy.* FROM workspaces model, generate_series(1, 99799) n, jsonb_populate_record(model, \
         jsonb_build_object('id', 'ws-' || left(md5(n::text), 16), 'webhook_id', 'hook-' || left(md5(n::text), 16), 'name', 'w' || n)) copy",
    );
    let furnished = size(&rig);
    rig.queue(JOBS);
    rig.site.sql("VACUUM ANALYZE");
    let (puppet, mut reported) = (Puppet::new(&rig.site.url, &rig.site.worker_token()), 0.0);
    let puppets: Vec<_> = (0..32).map(|_| twin(&puppet)).collect();
    let spent = rig.measure(|site| {
        let began = Instant::now();
        in_threads(puppets.len(), JOBS, |n| {
            let lease = puppets[n % puppets.len()].claim();
            lease.start();
            lease.find_no_changes();
        });
        reported = began.elapsed().as_secs_f64();
        site.settle();
    });
    assert_eq!(rig.count("SELECT count(*) FROM runs WHERE status = 'planned_and_finished'"), JOBS as f64);
    let jobs = JOBS as f64;
    println!(
        "{JOBS} jobs: {:.0} a second, and {:.0} until the outbox is empty too",
        jobs / reported,
        jobs / spent.elapsed
    );
    println!("each job: {}", spent.for_each_of(jobs));
    println!(
        "in PostgreSQL: {:.0} MB for 100,000 workspaces, {:.1} KB for each run",
        (furnished - empty) / MB,
        (size(&rig) - furnished) / jobs / 1000.0
    );
}

/// 1,000 plans at once, each renewing its lease: first silent, then each writing a line every two seconds.
pub fn running() {
    const RUNS: usize = 1000;
    let mut rig = Rig::start(&[]);
    rig.queue(RUNS);
    let (puppet, is_over) =
        (Puppet::new(&rig.site.url, &rig.site.worker_token()), std::sync::atomic::AtomicBool::new(false));
    std::thread::scope(|scope| {
        let hold = |_| {
            let lease = twin(&puppet).claim();
            lease.start();
            let (renewed, is_over) = (puppet::Lease { puppet: lease.puppet.clone(), id: lease.id.clone() }, &is_over);
            scope.spawn(move || {
                while !is_over.load(Ordering::Relaxed) {
                    renewed.call("POST", "renew", json!("continue")).ok();
                }
            });
            (lease, AtomicUsize::new(0))
        };
        let leases: Vec<_> = (0..RUNS).map(hold).collect();
        println!("{RUNS} silent runs: {}", rig.measure(|_| std::thread::sleep(WINDOW / 2)).as_shares());
        let (lines, line) = (RUNS * 15, "x".repeat(300));
        let spent = rig.measure(|_| {
            let began = Instant::now();
            in_threads(32, lines, |n| {
                std::thread::sleep(
                    (began + WINDOW / 2 * n as u32 / lines as u32).saturating_duration_since(Instant::now()),
                );
                let (lease, offset) = &leases[n % RUNS];
                offset.store(lease.log(offset.load(Ordering::Relaxed), &line), Ordering::Relaxed);
            });
        });
        is_over.store(true, Ordering::Relaxed);
        let resident = memory(rig.site.server().id(), "VmRSS").unwrap();
        println!(
            "{RUNS} runs, {:.0} log uploads a second: {}, {resident:.0} MB",
            lines as f64 / spent.elapsed,
            spent.as_shares()
        );
    });
    assert_eq!(rig.count("SELECT sum(losses) FROM jobs"), 0.0);
}

/// 100 repositories of ten workspaces each, in which nothing changes, polled by a real worker.
pub fn polls() {
    let mut rig = Rig::start(&["--allow-local-repos", "--git-poll", "2s"]);
    let mut worker = rig.site.worker("w", &[]);
    let follow = |n: usize| {
        let repository = Repository::local();
        repository.push_old(&workload("hello"));
        for m in 0..10 {
            rig.site.workspace_with(json!({"name": format!("w{n}-{m}"), "vcs-repo": {"identifier": repository.url}}));
        }
        repository
    };
    let _repositories: Vec<_> = (0..100).map(follow).collect();
    wait_until("the first checkouts", || rig.count("SELECT count(*) FROM workspaces WHERE last_commit IS NULL") == 0.0);
    let (before, working) = (rig.count("SELECT last_value FROM jobs_id_seq"), cpu(&mut worker));
    let spent = rig.measure(|_| std::thread::sleep(WINDOW / 3));
    let polls = rig.count("SELECT last_value FROM jobs_id_seq") - before;
    println!(
        "each of {polls} polls: {}, and {:.2} ms in the worker",
        spent.for_each_of(polls),
        1000.0 * (cpu(&mut worker) - working) / polls
    );
}
