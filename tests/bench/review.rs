//! The run page in Chromium, and its stream.

use crate::support::browser::browse;
use crate::support::*;

fn figures(site: &Site, script: &str, facts: Value) -> Value {
    serde_json::from_str(&browse(site, script, facts)).unwrap()
}

fn compare(site: &Site, what: &str, runs: &[Run; 2], words: Option<&str>) {
    site.settle();
    let measured = figures(
        site,
        "measure_pages.js",
        json!({"pages": runs.each_ref().map(|run| &run.page), "words": words, "secrets": []}),
    );
    let [small, large] = [0, 1].map(|at| measured["times"][at].as_f64().unwrap());
    let [little, much] = [0, 1].map(|at| measured["sizes"][at].as_f64().unwrap() / 1000.0);
    println!(
        "{what}, {}: {large:.0} ms and {much:.0} KB, against {small:.0} ms and {little:.0} KB, {:.2}x",
        crate::database(site.setup.postgres),
        large / small
    );
}

pub fn pages(postgres: bool) {
    let site = Site::start(Setup { engine: "tofu", postgres }, &[]);
    let plan =
        |count: &str| site.workspace(&format!("of-{count}")).upload(&workload("large")).set("resources", count).run();
    let runs = ["10", "10000"].map(|count| plan(count).reaches("planned"));
    compare(&site, "a plan of 10,000 changes", &runs, None);
    runs.iter().for_each(|run| drop((run.act("apply").ok(), run.reaches("applied"))));
    compare(&site, "its apply", &runs, None);

    let print = |lines: u32| {
        let script = format!("seq -f '%0100g' {lines}");
        site.workspace(&format!("log-{lines}")).upload(&files::provisioning(&script)).apply().reaches("applied")
    };
    let runs = [20, 170_000].map(print);
    let size = site.pages().get(&format!("{}/logs/apply/lines", runs[1].page)).ok()["length"].as_f64().unwrap();
    compare(&site, &format!("the end of a log of {:.0} MB", size / crate::MB), &runs, Some("Apply complete"));
}

pub fn viewers(postgres: bool) {
    let gate = slow::Gate::closed();
    let site = Site::start(Setup { engine: "tofu", postgres }, &["--sandbox-mount", gate.mount()]);
    let (workspace, pipe) = (site.workspace("watched"), format!("{}/gate", gate.mount()));
    workspace.upload(&files::provisioning(&format!("echo ready; cat {pipe}")));
    let [alone, crowd] = [1, 500].map(|viewers| {
        let run = workspace.run_with(json!({"auto-apply": true, "replace-addrs": ["terraform_data.step"]}));
        run.logs("apply", "(local-exec): ready");
        let measured = figures(
            &site,
            "measure_viewers.js",
            json!({"run": run.page, "gate": pipe, "viewers": viewers, "cookie": site.pages().cookie}),
        );
        assert_eq!(measured["lost"], 0);
        run.reaches("applied");
        ["median", "p95"].map(|name| measured[name].as_f64().unwrap())
    });
    println!(
        "a line to 500 viewers, {}: median {:.0} ms, p95 {:.0} ms; to one: median {:.0} ms, p95 {:.0} ms; {:.2}x at p95",
        crate::database(postgres),
        crowd[0],
        crowd[1],
        alone[0],
        alone[1],
        crowd[1] / alone[1]
    );
}
