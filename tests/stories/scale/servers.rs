//! Several servers on one PostgreSQL, Redis and S3.

use std::collections::BTreeSet;
use std::io::{BufRead, BufReader};
use std::process::Stdio;
use std::time::{Duration, Instant};

use nix::sys::signal::Signal;

use crate::stories::browser::{POLLING_LOCAL_REPOSITORIES, push_to_apply};
use crate::support::api::{Api, send};
use crate::support::cluster::{self, Cluster};
use crate::support::git::Repository;
use crate::support::pages::Pages;
use crate::support::process::{Process, command};
use crate::support::puppet::Puppet;
use crate::support::s3::S3;
use crate::support::workspace::bare_state;
use crate::support::*;

#[test]
fn the_main_job_passes_on_two_servers_behind_a_round_robin_proxy() {
    cluster::story(|setup| {
        let ((site, cluster), gate) = (Cluster::start(setup, POLLING_LOCAL_REPOSITORIES), slow::Gate::closed());
        let _workers = site.three_workers(&["--sandbox-mount", gate.mount()]);
        push_to_apply(&site, &gate);
        let (terminal, workspace) = Terminal::in_workspace(&site, terminal::CLOUD, "typed", &workload("hello"));
        assert_has(&terminal.run("apply -auto-approve"), "hello, world");
        assert_eq!(workspace.outputs()["greeting"], "hello, world");

        let served = std::fs::read_to_string(site.path("nginx/upstreams.log")).unwrap();
        for kind in [" GET /app/", " /api/v2/", " PUT /api/worker/"] {
            let servers: BTreeSet<_> =
                served.lines().filter(|line| line.contains(kind)).map(|line| line.split(' ').next()).collect();
            assert_eq!(servers.len(), 2, "{kind}");
        }
        assert!(served.lines().all(|line| !line.split(' ').nth(1).unwrap().starts_with('5')), "{served}");
        site.settle();
        assert!(cluster.s3.holds("TRB1") && !cluster.s3.holds("hello, world"));
        assert!(!site.path("data/blobs").exists());
    });
}

/// Writes lines through one server, and waits for each on the other's page. Only the bus can carry them all before
/// the stream's time is up: by itself, a server looks at a log four times a minute.
pub fn hear_lines_across(site: &Site, cluster: &Cluster, name: &str) {
    let run = site.workspace(name).upload(&workload("hello")).run_with(json!({"plan-only": true}));
    let lease = Puppet::new(&site.url, &site.worker_token()).claim();
    assert_eq!(lease.start(), run.id);
    let viewer = Pages::sign_in(&cluster.second_url, "admin", site::PASSWORD);
    let stream =
        viewer.request("GET", &format!("{}/events", run.page)).timeout(Duration::from_secs(120)).send().unwrap();
    let mut events = BufReader::new(stream).lines();
    (0..20).fold(0, |offset, n| {
        let end = lease.log(offset, &format!("line {n}."));
        events.find(|event| event.as_ref().unwrap().contains(&format!("line {n}."))).unwrap().unwrap();
        end
    });
    lease.find_no_changes();
}

#[test]
fn servers_share_live_logs_limits_and_scheduled_work() {
    let poll = Duration::from_millis(1500);
    let flags =
        ["--allow-local-repos", "--git-poll", "1500ms", "--lease", "5s", "--metrics-token", super::telemetry::TOKEN];
    let (site, cluster) = Cluster::start(cluster::SETUP, &flags);
    hear_lines_across(&site, &cluster, "watched");

    // Each server would allow ten tries by itself.
    site.user("priya");
    let servers = [&site.url, &cluster.second_url];
    let guess =
        |n: usize| Pages::signed_out(servers[n % 2]).post("/sign-in", &[("username", "priya"), ("password", "wrong")]);
    assert!((0..19).any(|n| guess(n).status == 429));
    assert_lacks(&cluster.redis.call("KEYS *"), "priya");

    // Both servers watch the leases, and one of them gives this one up.
    let lost = site.workspace("lost").upload(&workload("hello")).run();
    Puppet::new(&site.url, &site.worker_token()).claim().start();
    wait_until("the lease to expire", || lost.times("plan_queued") == 2);
    let total = |series: &str| {
        servers.iter().map(|url| super::telemetry::scrape(url).get(series).copied().unwrap_or(0.0)).sum::<f64>()
    };
    wait_until("the count", || total("terrace_leases_lost_total{kind=\"plan\"}") > 0.0);

    let (repository, began) = (Repository::local(), Instant::now());
    repository.push_old(&workload("hello"));
    let _worker = site.worker_via(&site.api.url, "a", &[]);
    site.workspace_with(json!({"name": "polled", "vcs-repo": {"identifier": repository.url}}));
    let checkouts = eventually("six polls", || {
        Some(total("terrace_queue_wait_seconds_count{kind=\"checkout\"}")).filter(|&count| count >= 6.0)
    });
    assert!(checkouts <= 1.0 + began.elapsed().div_duration_f64(poll), "{checkouts} in {:?}", began.elapsed());
    assert_eq!(
        (total("terrace_leases_lost_total{kind=\"plan\"}"), lost.reaches("planned").times("planning")),
        (1.0, 2)
    );

    let refusal =
        site.terrace(&["admin", "rotate-key"]).env("TERRACE_DATA_DIR", site.path("elsewhere")).output().unwrap();
    assert_has(&String::from_utf8_lossy(&refusal.stderr), "Stop every server first");
}

#[test]
fn a_limit_on_an_organization_holds_across_servers_and_spares_the_others() {
    let (site, cluster) = Cluster::start(cluster::SETUP, &[]);
    let (admin, workspace) = (site.site_admin().api, site.workspace("busy"));
    admin.patch("admin/organizations/acme", json!({"concurrency-limit": 0})).is_refused(422, "between 1 and");
    admin.patch("admin/organizations/acme", json!({"concurrency-limit": 3})).ok();
    site.api.patch("organizations/acme", json!({"concurrency-limit": 9})).ok();
    assert_eq!(site.api.attributes("organizations/acme")["concurrency-limit"], 3);
    let runs: Vec<_> = (0..40).map(|_| workspace.upload(&config("")).run_with(json!({"plan-only": true}))).collect();

    let (granted, leases) = std::sync::mpsc::channel();
    let claim = |url: &str, count| {
        for _ in 0..count {
            let (puppet, granted) = (Puppet::new(url, &site.worker_token()), granted.clone());
            std::thread::spawn(move || granted.send(puppet.claim()));
        }
    };
    for url in [&site.url, &cluster.second_url] {
        claim(url, 20);
    }
    let next = || leases.recv_timeout(Duration::from_secs(120)).unwrap();
    let running = || site.sql("SELECT kind FROM jobs WHERE lease_id IS NOT NULL").len();
    let mut held = Vec::from_iter((0..3).map(|_| next()));
    assert_eq!(runs[39].waits_for(), "Waiting for another run to finish: the organization may run 3 at once.");

    site.api.post("organizations", json!({"name": "other", "email": "ops@example.com"})).ok();
    let free =
        Workspace::new(&site.api, &site.api.post("organizations/other/workspaces", json!({"name": "w"})).ok()["data"]);
    let (run, lease) = (free.upload(&config("")).run(), next());
    assert_eq!(lease.start(), run.id);
    lease.find_no_changes();
    claim(&site.url, 1);

    for _ in 0..9 {
        assert_eq!(running(), 3);
        std::thread::scope(|scope| {
            for lease in held.drain(..) {
                scope.spawn(move || (lease.start(), lease.find_no_changes()));
            }
        });
        held.extend((0..3).map(|_| next()));
    }
    admin.patch("admin/organizations/acme", json!({"concurrency-limit": null})).ok();
    held.extend((0..10).map(|_| next()));
    assert_eq!(running(), 13);
    assert!(site.audit().iter().filter(|event| event.ends_with("organization.limit")).count() == 2);
}

#[test]
fn servers_that_start_together_migrate_once_and_each_prints_a_link_that_works() {
    let (mut site, s3) = (Site::empty(cluster::SETUP, &["--workers", "0"]), S3::start());
    site.environment.extend(s3.environment());
    let urls = [(); 4].map(|()| format!("http://127.0.0.1:{}", free_port()));
    let mut servers = urls.clone().map(|url| site.spawn(&mut site.peer_command(&url[17..], &url)));
    let links = servers.each_mut().map(|server| {
        server.says("Terrace is listening");
        server.output().split_whitespace().find(|word| word.contains("/setup/")).unwrap().to_owned()
    });
    assert_eq!(site.sql("SELECT version FROM seaql_migrations UNION ALL SELECT 'one' FROM installation").len(), 2);
    let client = Api::new("", "").client;
    assert_eq!(links.each_ref().map(|link| send(client.get(link)).status), [200; 4]);
    let form = [("username", "admin"), ("email", "admin@example.com"), ("password", site::PASSWORD)];
    assert_eq!(links.map(|link| send(client.post(link).form(&form)).status), [303, 409, 409, 409]);
}

#[test]
fn a_backup_moves_a_site_from_a_directory_into_a_bucket_and_back() {
    let (source, s3) = (Site::start(Setup { engine: "tofu", postgres: false }, &[]), S3::start());
    // Large enough for S3 to take it in parts.
    let mut state = bare_state(1, "kept");
    state["padding"] = "0123456789".repeat(1_200_000).into();
    source.workspace("large").write_state(&state).ok();
    let heir = |from: &Site, setup, environment: &[(&'static str, String)]| {
        let (file, mut heir) = (from.path("backup.tar").display().to_string(), Site::empty(setup, &[]));
        from.admin(&["backup", &file]).unwrap();
        heir.environment.extend_from_slice(environment);
        std::fs::create_dir(heir.path("data")).unwrap();
        std::fs::copy(from.key_file(), heir.key_file()).unwrap();
        heir.admin(&["restore", &file]).unwrap();
        heir.serve();
        heir.api.token = from.api.token.clone();
        assert!(heir.existing("large").state() == state);
        heir
    };
    let in_bucket = heir(&source, cluster::SETUP, &s3.environment());
    let mut newer = state.clone();
    newer["serial"] = 2.into();
    in_bucket.workspace("new").write_state(&newer).ok();
    assert!(heir(&in_bucket, source.setup, &[]).existing("new").state() == newer);
}

#[test]
fn a_server_that_freezes_in_a_transaction_does_not_keep_its_rows() {
    let (site, url) = (Site::start(cluster::SETUP, &["--workers", "0"]), format!("http://127.0.0.1:{}", free_port()));
    let (workspace, mut peer) = (site.workspace("shared"), site.spawn(&mut site.peer_command("data", &url)));
    peer.says("Terrace is listening");
    // This holds the row until the peer is waiting for it, and hands it over once the peer is frozen.
    let mut psql = command(program("postgres").with_file_name("psql"));
    let mut holder = Process::with_input(psql.arg(site.database_url()), Stdio::piped(), &site.path("psql.log"));
    holder.answer("", "BEGIN; SELECT name FROM workspaces FOR UPDATE;").says("shared");
    let locking = Api::new(&url, &site.api.token).request("POST", &workspace.path("/actions/lock"));
    std::thread::spawn(move || locking.send());
    let sessions = |state: &str| {
        site.sql(&format!("SELECT state FROM pg_stat_activity WHERE application_name LIKE 'terrace%' AND {state}"))
    };
    wait_until("the peer to wait", || sessions("wait_event_type = 'Lock'").len() == 1);
    peer.signal(Signal::SIGSTOP);
    holder.answer("shared", "COMMIT;").says("COMMIT");
    wait_until("the peer to hold the row", || !sessions("state = 'idle in transaction'").is_empty());
    assert_eq!(workspace.act("lock").status, 200);
}
