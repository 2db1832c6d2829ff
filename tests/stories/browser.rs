//! The stories in `tests/browser/`, told by a real Chromium.

use crate::support::browser::browse;
use crate::support::git::Repository;
use crate::support::*;

pub const POLLING_LOCAL_REPOSITORIES: &[&str] = &["--allow-local-repos", "--git-poll", "300ms"];

/// The main job: a push is planned, confirmed and applied, with its logs live. The workers must mount the gate.
pub fn push_to_apply(site: &Site, gate: &slow::Gate) {
    let repository = Repository::local();
    // The apply waits for a line from the pipe, so the log is seen to arrive while it runs.
    let step = format!(
        "resource \"terraform_data\" \"step\" {{\n provisioner \"local-exec\" {{ command = \"echo first half; cat {}/gate\" }}\n}}",
        gate.mount()
    );
    workload("hello").with("step.tf", step).write_to(&repository.path());
    browse(
        site,
        "push_to_apply.js",
        json!({"repository": repository.url, "clone": repository.path(), "gate": format!("{}/gate", gate.mount())}),
    );
}

#[test]
fn a_push_is_watched_confirmed_and_read_in_the_browser() {
    story(|setup| {
        let gate = slow::Gate::closed();
        push_to_apply(
            &Site::start(setup, &[POLLING_LOCAL_REPOSITORIES, &["--sandbox-mount", gate.mount()]].concat()),
            &gate,
        );
    });
}

#[test]
fn every_page_works_fits_a_phone_and_is_accessible() {
    let (mut site, repository) =
        (Site::start(Setup { engine: "tofu", postgres: false }, &["--allow-local-repos"]), Repository::local());
    repository.push_old(
        &workload("providers")
            .with("secret.tf", "output \"password\" {\n value = \"hunter2-hunter2\"\n sensitive = true\n}"),
    );
    let shop = site.workspace_with(json!({"name": "web-shop", "description": "The storefront and its servers.", "vcs-repo": {"identifier": repository.url}}));
    shop.variable(json!({"key": "AWS_SECRET_ACCESS_KEY", "value": "canary-key", "category": "env", "sensitive": true, "apply-only": true}));
    let applied = shop.run_with(json!({"message": "Create the shop", "auto-apply": true})).reaches("applied");
    let waiting = shop.set("release", "2").run_with(json!({"message": "Roll out release 2"})).reaches("planned");
    let queued = shop.run();
    let failed = site.workspace("billing").upload(&workload("provisioner-fails")).apply().reaches("errored");
    site.workspace("empty");
    let (_, lost) = slow::paused(&site);
    site.server().descendant("apply").signal(nix::sys::signal::Signal::SIGKILL);
    lost.reaches("errored");
    browse(
        &site,
        "tour.js",
        json!({"runs": {"applied": applied.page, "waiting": waiting.page, "failed": failed.page, "lost": lost.page, "queued": queued.page}, "key": gitea::make_key(site.path("key")).0}),
    );
}

#[test]
fn every_page_about_people_works_fits_a_phone_and_is_accessible() {
    let site = Site::start(Setup { engine: "tofu", postgres: false }, &[]);
    site.sql("UPDATE users SET site_admin = true");
    site.workspace("billing").upload(&config("broken {")).run().reaches("errored");
    site.workspace("web-shop")
        .upload(&workload("hello"))
        .run_with(json!({"message": "Roll out release 2"}))
        .reaches("planned");
    browse(&site, "people_tour.js", json!({}));
}

#[test]
fn an_agent_pool_is_set_up_and_watched_in_the_browser() {
    let site = Site::start(Setup { engine: "tofu", postgres: false }, &[]);
    site.sql("UPDATE users SET site_admin = true");
    site.project("Payments");
    site.workspace("billing");
    slow::workspace(&site, "database");
    let environment = json!({"PATH": std::env::var("PATH").unwrap(), "TERRACE_WORKER_NAME": "rack-7 <b>a</b>", "TERRACE_TOFU_RELEASES_URL": format!("{}/none", site.url)});
    browse(
        &site,
        "agents.js",
        json!({"program": site.program, "directory": site.path(""), "environment": environment}),
    );
}
