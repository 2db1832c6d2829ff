//! Whether a page's cost follows what it shows, or the size of the installation.

use std::time::{Duration, Instant};

use crate::support::pages::Pages;
use crate::support::*;
use crate::{database, median, time_to_read};

const PAIRS: usize = 101;

/// One workspace with one real run, copied in SQL. Each copy has its own configuration, and the admin started them all.
struct Installation {
    site: Site,
    pages: Pages,
    subject: Workspace,
    run: String,
}

/// An id for each `i`, in no order.
fn id(prefix: &str, i: &str) -> String {
    format!("'{prefix}-' || CAST(1000000000000000 + ({i}) * 5566777777777 % 8999999999999999 AS TEXT)")
}

/// Adds copies of one of the table's rows. In the changes, `i` counts them from 0.
fn multiply(site: &Site, table: &str, model: &str, count: usize, changes: &[(&str, String)]) {
    let columns = site.sql(&match site.setup.postgres {
        true => {
            format!("SELECT CAST(column_name AS TEXT) FROM information_schema.columns WHERE table_name = '{table}'")
        }
        false => format!("SELECT name FROM pragma_table_info('{table}')"),
    });
    let columns = Vec::from_iter(columns.into_iter().filter(|column| table != "audit_events" || column != "id"));
    let value =
        |column: &String| changes.iter().find(|(name, _)| name == column).map_or(column, |(_, value)| value).clone();
    site.sql(&format!(
        "WITH RECURSIVE n(i) AS (SELECT CAST(0 AS BIGINT) UNION ALL SELECT i + 1 FROM n WHERE i + 1 < {count}) \
         INSERT INTO {table} ({}) SELECT {} FROM (SELECT * FROM {table} WHERE {model} LIMIT 1) model, n",
        columns.join(", "),
        Vec::from_iter(columns.iter().map(value)).join(", ")
    ));
}

impl Installation {
    /// The runs are 30 s apart, and one in 20 has failed, but no workspace's last.
    fn of(postgres: bool, workspaces: usize, runs: usize) -> Self {
        let mut site = Site::start(Setup { engine: "tofu", postgres }, &[]);
        site.workspace("model").upload(&workload("hello")).apply().reaches("applied");
        site.settle();
        drop(site.kill());
        let (each, last, home) =
            (runs / workspaces, format!("{} + i", runs - workspaces), id("ws", &format!("i % {workspaces}")));
        let when = match postgres {
            true => format!("now() - ({runs} - i) * interval '30 s'"),
            false => format!("strftime('%Y-%m-%dT%H:%M:%S+00:00', 'now', (30 * (i - {runs})) || ' seconds')"),
        };
        let workspace = [
            ("id", id("ws", "i")),
            ("name", "'service-' || i".into()),
            ("webhook_id", id("hook", "i")),
            ("latest_run_id", id("run", &last)),
            ("effective_run_id", id("run", &last)),
            ("state_id", "NULL".into()),
            ("configuration_id", id("cv", &last)),
            ("run_count", each.to_string()),
            ("current_since", when.clone()),
        ];
        let run = [
            ("id", id("run", "i")),
            ("workspace_id", home.clone()),
            ("configuration_id", id("cv", "i")),
            ("number", format!("i / {workspaces} + 1")),
            ("status", format!("CASE WHEN i % 20 = 7 AND i < {} THEN 'errored' ELSE status END", runs - workspaces)),
            ("message", "'Change ' || i".into()),
            ("created_at", when.clone()),
            ("updated_at", when.clone()),
        ];
        let commit = format!("'{{\"sha\": \"' || substr({}, 3) || '\"}}'", id("c", "i"));
        let configuration = [
            ("id", id("cv", "i")),
            ("workspace_id", home.clone()),
            ("git", if postgres { format!("CAST({commit} AS JSONB)") } else { commit }),
            ("created_at", when.clone()),
        ];
        let event = [("target", id("run", "i")), ("workspace_id", home.clone()), ("at", when)];
        multiply(&site, "workspaces", "true", workspaces, &workspace);
        multiply(&site, "configurations", "true", runs, &configuration);
        multiply(&site, "runs", "true", runs, &run);
        multiply(&site, "audit_events", "action = 'run.applied'", runs, &event);
        multiply(&site, "state_resources", "true", workspaces, &[("workspace_id", home)]);
        site.flags = vec!["--workers".into(), "0".into()];
        site.serve();
        if postgres {
            // As autovacuum would.
            site.sql("VACUUM ANALYZE");
        }
        let subject = site.existing("service-42").upload(&workload("hello")).clone();
        let run = site.existing("model").last_run().id;
        Self { pages: site.pages(), site, subject, run }
    }

    fn time_to_read(&self, path: &str) -> Duration {
        let path = path.replace("WORKSPACE", &self.subject.id).replace("RUN", &self.run);
        time_to_read(&self.site.api, &self.pages, &path)
    }

    fn time_to_start_run(&self) -> Duration {
        let began = Instant::now();
        self.subject.run_with(json!({"plan-only": true}));
        began.elapsed()
    }
}

pub fn pages(postgres: bool) {
    let (small, large) = (Installation::of(postgres, 100, 1000), Installation::of(postgres, 10_000, 1_000_000));
    let compare = |what: &str, time: &dyn Fn(&Installation) -> Duration| {
        let began = Instant::now();
        let turns = (0..PAIRS).take_while(|&turn| turn < 3 || began.elapsed().as_secs() < 5);
        let (few, many): (Vec<_>, Vec<_>) = turns.map(|_| (time(&small), time(&large))).unzip();
        let (few, many) = (median(few), median(many));
        println!("million, {what}, {}: {few:.1} ms, {many:.1} ms, {:.2}x", database(postgres), many / few);
    };
    for (what, path) in [
        ("workspaces", "/app/acme/workspaces"),
        ("workspaces, API", "organizations/acme/workspaces"),
        ("workspace search", "/app/acme/workspaces?q=model"),
        ("workspace search, API", "organizations/acme/workspaces?search[name]=model"),
        ("workspaces by latest run, API", "organizations/acme/workspaces?sort=-current-run.created-at"),
        ("workspaces by status, API", "organizations/acme/workspaces?filter[current-run][status]=errored"),
        ("projects", "/app/acme/projects"),
        ("health", "/app/acme/health"),
        ("jump", "/app/settings/jump?q=model"),
        ("an organization's runs", "/app/acme/runs"),
        ("an organization's runs, API", "organizations/acme/runs"),
        ("run search, API", "organizations/acme/runs?search[basic]=nowhere"),
        ("runs of a commit, API", "organizations/acme/runs?search[commit]=abcdef1"),
        ("runs of a person, API", "organizations/acme/runs?search[user]=nobody"),
        ("runs by status, API", "organizations/acme/runs?filter[status]=errored"),
        ("runs of named workspaces, API", "organizations/acme/runs?filter[workspace_names]=model"),
        ("unfinished runs, API", "organizations/acme/runs?filter[status_group]=non_final"),
        ("a workspace's run search, API", "workspaces/WORKSPACE/runs?search[basic]=nowhere"),
        ("resources", "/app/acme/resources"),
        ("resource search", "/app/acme/resources?q=nowhere"),
        ("audit trail", "/app/acme/audit"),
        ("audit trail of a workspace", "organizations/acme/audit-events?filter[about]=service-42&page[size]=10"),
        ("audit trail of a run", "/app/acme/audit?about=RUN"),
        ("audit trail of a person", "/app/acme/audit?actor=admin"),
        ("workspace settings", "/app/acme/workspaces/service-42/settings"),
        ("a workspace's runs", "/app/acme/workspaces/service-42/runs"),
        ("a workspace's runs, API", "workspaces/WORKSPACE/runs?page[size]=10"),
        ("workspace page", "/app/acme/workspaces/service-42"),
        ("run page", "/app/acme/workspaces/model/runs/RUN"),
        ("inbox", "/app"),
    ] {
        compare(what, &|installation| installation.time_to_read(path));
    }
    compare("run start", &Installation::time_to_start_run);
}
