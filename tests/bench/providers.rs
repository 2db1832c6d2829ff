//! What the provider cache costs an `init` once it is warm.

use std::time::{Duration, Instant};

use crate::support::process::{command, succeed};
use crate::support::provider_registry::Upstream;
use crate::support::*;
use crate::{PAIRS, median};

/// Terrace's time is the worker's own note of it: the look at the cache, the sandbox, and the engine with its calls to the API.
pub fn warm_init() {
    for engine in ["tofu", "terraform"] {
        let upstream = Upstream::start();
        let mut site = upstream.site(Setup { engine, postgres: false }, &[]);
        let version = succeed(command(program(engine)).args(["version", "-json"]).env("CHECKPOINT_DISABLE", "1"));
        let version = serde_json::from_str::<Value>(&version).unwrap()["terraform_version"].take();
        let workspace = site.workspace_with(json!({"name": "warm", "terraform-version": version}));
        let files = config("resource \"null_resource\" \"it\" {}\n");
        workspace.upload(&files).run().would_change("+1 ~0 -0");
        let settings = format!(
            "provider_installation {{\n filesystem_mirror {{\n path = {:?}\n }}\n}}",
            site.path("data/work/providers/mirror")
        );
        let local = |files: &Files| {
            let directory = tempfile::tempdir().unwrap();
            files.clone().with("cli.tfrc", &settings).write_to(directory.path());
            let (mut init, began) = (command(program(engine)), Instant::now());
            init.args(["init", "-input=false", "-no-color"])
                .current_dir(directory.path())
                .env("HOME", directory.path());
            succeed(init.env("TF_CLI_CONFIG_FILE", "cli.tfrc").env("CHECKPOINT_DISABLE", "1"));
            (began.elapsed(), std::fs::read(directory.path().join(".terraform.lock.hcl")).unwrap())
        };
        for (kind, files) in
            [("a lock file", files.clone().with(".terraform.lock.hcl", local(&files).1)), ("no lock file", files)]
        {
            workspace.upload(&files);
            let pair = |_| {
                let bare = local(&files).0;
                let run = workspace.run();
                run.logs("plan", "\u{3}");
                let log = site.server().output();
                let noted =
                    log.split(&format!("The init of {} took ", run.id)).nth(1).unwrap().split(' ').next().unwrap();
                run.would_change("+1 ~0 -0");
                site.settle();
                (bare, Duration::from_micros(noted.parse().unwrap()))
            };
            let (bare, cached): (Vec<_>, Vec<_>) = (0..PAIRS).map(pair).unzip();
            let (bare, cached) = (median(bare), median(cached));
            println!(
                "Warm init, {engine}, {kind}: {bare:.0} ms from a local mirror, {cached:.0} ms in Terrace, {:.2}x",
                cached / bare
            );
        }
    }
}
