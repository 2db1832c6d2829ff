//! Metrics and logs.

use std::collections::BTreeMap;

use crate::support::api::{Api, send};
use crate::support::process::{command, outcome};
use crate::support::puppet::Puppet;
use crate::support::*;

pub const TOKEN: &str = "metrics-0123456789abcdef0123456789abcdef";

/// Each series, once Prometheus's own strict parser has accepted them all.
pub fn scrape(url: &str) -> BTreeMap<String, f64> {
    let answer = send(Api::new(url, "").client.get(format!("{url}/metrics")).bearer_auth(TOKEN));
    let parser = "import sys; from prometheus_client.openmetrics import parser; list(parser.text_fd_to_metric_families(sys.stdin))";
    outcome(command(python_tool("python")).args(["-c", parser]), &answer.body).unwrap();
    let samples = answer.body.lines().filter(|line| !line.starts_with('#')).map(|line| line.rsplit_once(' ').unwrap());
    samples.map(|(series, value)| (series.to_owned(), value.parse().unwrap())).collect()
}

#[test]
fn metrics_follow_the_queue_and_need_a_token_or_their_own_port() {
    story_per_database(|setup| {
        let own_port = format!("127.0.0.1:{}", free_port());
        let site = Site::start(
            setup,
            &["--workers", "0", "--lease", "3s", "--metrics-token", TOKEN, "--metrics-listen", &own_port],
        );
        let get = |url: &str, token: &str| send(site.api.client.get(url).bearer_auth(token)).status;
        let statuses = ["wrong", &site.api.token, TOKEN].map(|token| get(&format!("{}/metrics", site.url), token));
        assert_eq!(statuses, [401, 404, 200]);
        assert_eq!(["metrics", "api/v2/ping"].map(|path| get(&format!("http://{own_port}/{path}"), "")), [200, 404]);

        let (pool, _) = site.pool("private");
        let of_plans = |name: &str, pool: &str| format!("terrace_{name}{{pool=\"{pool}\",kind=\"plan\"}}");
        let queue = || {
            ["queue_depth", "jobs_held_back", "jobs_running"].map(|name| scrape(&site.url)[&of_plans(name, "shared")])
        };
        assert_eq!(queue(), [0.0; 3]);
        let runs = ["a", "b", "c"].map(|name| site.workspace(name).upload(&workload("hello")).run());
        site.workspace_with(json!({"name": "d", "execution-mode": "agent", "agent-pool-id": pool}))
            .upload(&config(""))
            .run();
        let waiting = scrape(&site.url);
        assert_eq!([waiting[&of_plans("queue_depth", "shared")], waiting[&of_plans("queue_depth", &pool)]], [3.0, 1.0]);
        assert!(
            waiting[&of_plans("queue_oldest_seconds", "shared")] > waiting[&of_plans("queue_oldest_seconds", &pool)]
        );
        let admin = site.site_admin().api;
        admin.patch("admin/organizations/acme", json!({"concurrency-limit": 2})).ok();
        assert_eq!(queue(), [2.0, 1.0, 0.0]);
        admin.patch("admin/organizations/acme", json!({"concurrency-limit": null})).ok();

        Puppet::new(&site.url, &site.worker_token()).claim().start();
        wait_until("the lease to expire", || runs[0].times("plan_queued") == 2);
        let _worker = site.worker("w", &[]);
        for run in &runs {
            run.reaches("planned");
        }
        runs[1].confirm("+1 ~0 -0").reaches("applied");
        slow::paused(&site);
        site.settle();
        let after = scrape(&site.url);
        for (series, value) in [
            (r#"jobs_running{pool="shared",kind="apply"}"#, 1.0),
            (r#"leases_lost_total{kind="plan"}"#, 1.0),
            (r#"leases_lost_total{kind="apply"}"#, 0.0),
            (r#"queue_wait_seconds_count{kind="plan"}"#, 5.0),
            (r#"phase_duration_seconds_count{kind="plan",outcome="finished"}"#, 4.0),
            (r#"phase_duration_seconds_count{kind="apply",outcome="finished"}"#, 1.0),
            (r#"workers_online{pool="shared"}"#, 2.0),
            (r#"dependency_up{name="storage"}"#, 1.0),
            ("outbox_lag_seconds", 0.0),
        ] {
            assert_eq!(after.get(&format!("terrace_{series}")), Some(&value), "{series} in {after:#?}");
        }
        site.sql(
            "INSERT INTO outbox (event, created_at, attempts, due_at) \
             VALUES ('{\"kind\": \"run_settled\", \"run\": \"run-1111111111111111\"}', '2020-01-01T00:00:00+00:00', 0, '2999-01-01T00:00:00+00:00')",
        );
        assert!(scrape(&site.url)["terrace_outbox_lag_seconds"] > 1e8);
        for name in after.keys().map(|series| series.split('{').next().unwrap()) {
            let family = ["_bucket", "_sum", "_count"].iter().fold(name, |name, end| name.trim_end_matches(end));
            assert_has(&manual("scaling.md"), &format!("`{family}"));
        }
    });
}

#[test]
fn json_logs_carry_the_ids_of_requests_and_runs_and_no_signature() {
    let mut site = Site::empty(Setup { engine: "tofu", postgres: false }, &["--workers", "0"]);
    site.environment.extend(
        [("TERRACE_LOG_FORMAT", "json"), ("TERRACE_LOG", "error,terrace=debug")]
            .map(|(name, value)| (name, value.to_owned())),
    );
    let mut site = site.open();
    let worker = site.worker("w", &[]);
    let run = site.workspace("hello").upload(&workload("hello")).run().reaches("planned");
    let confirm =
        |id: &str| send(site.api.request("POST", &format!("runs/{}/actions/apply", run.id)).header("x-request-id", id));
    assert_eq!(confirm("from-the-proxy").header("x-request-id"), "from-the-proxy");
    assert_eq!(confirm("\"not\" plain").header("x-request-id").len(), 16);
    run.reaches("applied");

    // The greeting is on stdout, which the test gathers in the same file.
    let parse = |output: &str| -> Vec<Value> {
        output
            .lines()
            .skip_while(|line| !line.starts_with('{'))
            .map(|line| serde_json::from_str(line).expect(line))
            .collect()
    };
    site.server().says("The run is applied");
    let output = site.server().output();
    let lines = parse(output.split_once("Terrace is listening").unwrap().1);
    let line = |message: &str| lines.iter().find(|line| line["message"] == message).unwrap();
    assert_eq!(
        [&line("The run is confirmed")["request_id"], &line("The run is confirmed")["run_id"]],
        ["from-the-proxy", &run.id]
    );
    assert!(line("The run is applied")["run_id"] == run.id && line("The run is applied")["request_id"].is_string());
    assert!(lines.iter().any(|line| line["route"] == "/api/worker/v1/leases/{lease}/log" && line["run_id"] == run.id));
    assert_has(&output, "/signed/configuration/{subject}/{expires}/{signature}");
    assert_lacks(&output, "/signed/configuration/cv-");
    assert!(parse(&worker.output()).iter().any(|line| line["run_id"] == run.id && line["kind"] == "apply"));

    let complaint = site.spawn(&mut site.serve_command()).exits_with(1);
    assert_has(&text(&parse(&complaint)[0]["message"]), "Cannot listen");
}
