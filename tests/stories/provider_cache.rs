//! A worker's cache of providers, filled from a loopback registry.

use crate::support::provider_registry::{Conduct, Upstream};
use crate::support::*;

const MAIN: &str = "resource \"null_resource\" \"it\" {}\n";
const LOCK: &str = ".terraform.lock.hcl";
/// Of another platform's package.
const FOREIGN: &str = "h1:AAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAA=";

#[test]
fn twenty_runs_on_a_cold_cache_fetch_a_provider_once() {
    story(|setup| {
        let upstream = Upstream::start();
        let site = upstream.site(setup, &["--workers", "0"]);
        let from_a_mac =
            upstream.lock_file(setup.engine, &[FOREIGN, &format!("zh:{}", upstream.sha256)]).replace('\n', "\r\n");
        let tampering = r#"resource "null_resource" "it" {
          provisioner "local-exec" { command = "! touch .terraform/providers/*/*/null/*/*/LICENSE && ls .terraform/providers/*/*/null/*/*/LICENSE" }
        }"#;
        let kinds = [
            config(tampering),
            config(MAIN).with(LOCK, &from_a_mac),
            config("module \"inner\" { source = \"./inner\" }").with("inner/main.tf", MAIN),
            config(MAIN)
                .with("versions.tf", "terraform {\n required_providers {\n null = { version = \"~> 3.0\" }\n }\n}"),
        ];
        let runs = Vec::from_iter((0..20).map(|n| site.workspace(&format!("w{n}")).upload(&kinds[n % 4]).apply()));
        let _worker = site.worker("worker", &["--workers", "6"]);
        for run in runs {
            assert_lacks(&run.reaches("applied").log("plan"), "not from the worker's cache");
        }
        assert_eq!(upstream.requests("/null.zip"), 1);

        let asked = upstream.requests("");
        site.existing("w1").run().is_empty();
        assert_eq!(upstream.requests(""), asked, "a locked provider needs no registry");

        let linked = site.workspace_with(json!({"name": "linked", "working-directory": "env"}));
        let files = config(MAIN).under("env").with("shared.lock", from_a_mac);
        linked.upload_archive(
            files.archive_with_links(&[("env/.terraform.lock.hcl", "../shared.lock")]),
            json!({"auto-queue-runs": false}),
        );
        linked.run().would_change("+1 ~0 -0");
    });
}

#[test]
fn a_bad_checksum_is_refused_and_a_killed_download_leaves_nothing_behind() {
    story(|setup| {
        let upstream = Upstream::start();
        let site = upstream.site(setup, &["--workers", "0"]);
        let (workspace, mut worker) =
            (site.workspace("careful").upload(&config(MAIN)).clone(), site.worker("worker", &[]));
        let kept = || walkdir::WalkDir::new(site.path("worker/providers")).min_depth(2).into_iter().count();
        *upstream.conduct.lock().unwrap() = Conduct::WrongChecksum;
        workspace.run().fails_with("does not match the checksum that its registry publishes");
        assert_eq!(kept(), 0);

        *upstream.conduct.lock().unwrap() = Conduct::Stalls;
        let run = workspace.run();
        wait_until("half of the package", || *upstream.has_stalled.lock().unwrap());
        worker.kill();
        *upstream.conduct.lock().unwrap() = Conduct::Honest;
        let _worker = site.worker("worker", &[]);
        run.confirm("+1 ~0 -0").reaches("applied");
        assert_eq!(site.path("worker/providers/staging").read_dir().unwrap().count(), 0);

        let of_another_package = upstream.lock_file(setup.engine, &[FOREIGN, &format!("zh:{}", "1".repeat(64))]);
        let refused = workspace.upload(&config(MAIN).with(LOCK, of_another_package)).run().reaches("errored");
        assert_has(&terminal::flat(&refused.log("plan")), "checksums previously recorded");
    });
}
