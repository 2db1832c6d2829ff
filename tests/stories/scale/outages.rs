//! Redis and S3 go away in the middle of runs.

use std::time::{Duration, Instant};

use nix::sys::signal::Signal;

use super::servers::hear_lines_across;
use crate::support::api::send;
use crate::support::cluster::{self, Cluster};
use crate::support::process::Process;
use crate::support::*;

/// Several leases long.
const OUTAGE: Duration = Duration::from_secs(30);
const FLAGS: &[&str] = &["--lease", "10s", "--rate-limit", "1000"];
const NO_REDIS: &str = "Redis does not answer.\n";
const NO_S3: &str = "The blob store does not answer.\n";

struct Scene {
    workers: [Process; 3],
    site: Site,
    cluster: Cluster,
}

impl Scene {
    fn start(setup: Setup) -> Self {
        let (site, cluster) = Cluster::start(setup, FLAGS);
        Self { workers: site.three_workers(&[]), site, cluster }
    }

    fn all_say(&self, path: &str, words: &str) -> bool {
        self.cluster.apis(&self.site).iter().all(|api| {
            let answer = send(api.client.get(format!("{}/{path}", api.url)));
            (answer.status, answer.body.as_str()) == (if words == "ok\n" { 200 } else { 503 }, words)
        })
    }

    /// One apply has to save during the fault, and another run starts in it.
    fn through(&mut self, name: &str, complaint: &str, begin: impl Fn(&mut Cluster), end: impl Fn(&mut Cluster)) {
        let (slow, quick) = (slow::workspace(&self.site, name), self.site.workspace(&format!("{name}-quick")));
        quick.upload(&workload("hello"));
        let saving = slow.apply();
        saving.logs("apply", "(local-exec): pausing");
        let has_pause =
            |worker: &mut Process| worker.descendants().iter().any(|one| one.arguments.contains(&"sleep".to_owned()));
        let busy = eventually("the pause", || self.workers.iter_mut().position(has_pause));

        begin(&mut self.cluster);
        let began = Instant::now();
        slow::resume(&mut self.workers[busy]);
        let starting = quick.apply();
        wait_until("/readyz to show it", || self.all_say("readyz", complaint));
        if complaint != "ok\n" {
            wait_until("the outage to end", || {
                assert!(self.all_say("readyz", complaint) && self.all_say("readyz?exclude=bus,storage", "ok\n"));
                began.elapsed() >= OUTAGE
            });
        }
        if complaint.contains(NO_S3) {
            assert_eq!([saving.status(), starting.status()], ["applying", "planning"]);
        } else {
            for run in [&saving, &starting] {
                run.reaches("applied");
            }
        }
        end(&mut self.cluster);

        wait_until("/readyz to recover", || self.all_say("readyz", "ok\n"));
        for run in [&saving, &starting] {
            assert_eq!([run.reaches("applied").times("planning"), run.times("applying")], [1, 1]);
        }
        assert_eq!(slow.resources(), slow::FINISHED);
        assert_eq!(quick.outputs()["greeting"], "hello, world");
        self.site.settle();
        assert_eq!(self.site.sql("SELECT run_id FROM log_chunks"), [""; 0]);
        let log = saving.log("apply");
        assert!(log.contains("(local-exec): pausing") && log.contains("Apply complete! Resources: 7 added"), "{log}");
    }

    /// Nothing was restarted, and the bus carries again.
    fn ends_whole(self) {
        let Self { mut workers, mut site, mut cluster } = self;
        assert!(workers.iter_mut().chain([site.server(), &mut cluster.second]).all(Process::is_running));
        for worker in &mut workers {
            worker.signal(Signal::SIGTERM);
            worker.exits_with(0);
        }
        hear_lines_across(&site, &cluster, "watched");
    }
}

#[test]
fn nothing_is_lost_when_redis_is_flushed_or_redis_or_s3_is_killed() {
    cluster::story(|setup| {
        let mut scene = Scene::start(setup);
        scene.through(
            "flushed",
            "ok\n",
            |all| drop(["FLUSHALL", "SCRIPT FLUSH"].map(|words| all.redis.call(words))),
            |_| {},
        );
        scene.through("no-redis", NO_REDIS, |all| all.redis.server.kill(), |all| all.redis.restart());
        scene.through("no-s3", NO_S3, |all| all.s3.server.kill(), |all| all.s3.restart());
        scene.ends_whole();
    });
}

#[test]
fn nothing_is_lost_when_redis_and_s3_hang() {
    let mut scene = Scene::start(cluster::SETUP);
    let signal = |signal| {
        move |all: &mut Cluster| {
            [&mut all.redis.server, &mut all.s3.server].into_iter().for_each(|one| one.signal(signal))
        }
    };
    scene.through("frozen", &[NO_S3, NO_REDIS].concat(), signal(Signal::SIGSTOP), signal(Signal::SIGCONT));
    scene.ends_whole();
}
