//! A commit goes from stage to stage.

use crate::support::api::Answer;
use crate::support::browser::browse;
use crate::support::git::Repository;
use crate::support::registry::{calling, saying};
use crate::support::*;

const FLAGS: &[&str] = &["--allow-local-repos", "--git-poll", "500ms"];

fn stage(site: &Site, repository: &Repository, name: &str) -> Workspace {
    let workspace = site
        .workspace_with(json!({"name": name, "auto-apply": name == "dev", "vcs-repo": {"identifier": repository.url}}));
    wait_until("its first checkout", || !workspace.attributes()["vcs-repo"]["last-commit"].is_null());
    workspace
}

fn follow(workspace: &Workspace, source: &Workspace) -> Answer {
    workspace.api.send(
        "PATCH",
        &workspace.path("/promotion"),
        json!({"relationships": {"source": {"data": {"id": source.id}}}}),
    )
}

#[test]
fn a_commit_is_promoted_from_dev_to_prod() {
    story(|setup| {
        let (site, repository) = (Site::start(setup, FLAGS), Repository::local());
        site.module("greeting").publish("1.0.0", &saying("1.0.0")).ok();
        repository.push_old(&calling("localterraform.com/acme/greeting/null", "~> 1.0"));
        let [dev, staging, prod] = ["dev", "staging", "prod"].map(|name| stage(&site, &repository, name));
        follow(&staging, &dev).ok();
        prod.update(json!({"required-approvals": 1}));
        site.member("approver", &[&site.team_on("approvers", &prod.id, "write")]);
        browse(&site, "promotion.js", json!({"step": "link"}));

        let release =
            |name: &str| Files::default().with("release.tf", format!("output \"release\" {{ value = \"{name}\" }}"));
        let sha = repository.push(&release("tested"), "The release");
        dev.run_number(1).reaches("applied");
        // The branch moves on, and dev does not apply it.
        dev.update(json!({"auto-apply": false}));
        repository.push(&release("untested"), "Later work");
        dev.run_number(2).reaches("planned");
        browse(&site, "promotion.js", json!({"step": "promote", "sha": sha[..7]}));
        assert_eq!(site.api.each(&prod.path("/promotion"), "commit-sha"), [sha.as_str(); 3]);
        assert_eq!(
            (prod.outputs(), prod.runs().len(), staging.runs().len()),
            (json!({"is": "1.0.0", "release": "tested"}), 1, 1)
        );
        prod.run().is_empty();
    });
}

#[test]
fn only_what_was_applied_is_promoted_and_none_of_its_authors_approves_it() {
    story_per_database(|setup| {
        let (site, repository, other) = (Site::start(setup, FLAGS), Repository::local(), Repository::local());
        [&repository, &other].iter().for_each(|one| _ = one.push_old(&saying("first")));
        let [dev, prod, spare] = ["dev", "prod", "spare"].map(|name| stage(&site, &repository, name));
        follow(&prod, &dev).ok();
        follow(&dev, &prod).is_refused(422, "a circle");
        follow(&spare, &dev).is_refused(422, "already follows");
        follow(&stage(&site, &other, "apart"), &prod).is_refused(422, "must follow one repository");
        let promote = |sha: &str| site.api.post(&prod.path("/actions/promote"), json!({"commit-sha": sha}));
        promote("").is_refused(409, "dev has applied no commit");
        prod.try_run(json!({}), None).is_refused(422, "Promote a commit to it");

        let applied = |email: &str, number: usize| {
            repository.git(&["config", "user.email", email]);
            let sha = repository.push(&saying(&number.to_string()), "Change");
            dev.run_number(number).reaches("applied");
            sha
        };
        let first = applied("someone@example.com", 1);
        promote(&first).ok();
        prod.run_number(1).confirm("+1 ~0 -0").reaches("applied");
        let author = site.member("author", &[&site.owners()]);
        let (skipped, last) = (applied("author@example.com", 2), applied("someone@example.com", 3));
        promote(&skipped).is_refused(409, &last);
        prod.update(json!({"required-approvals": 1}));
        promote(&last).ok();
        let run = prod.run_number(2).reaches("planned");
        assert_eq!(author.acts(&run, "approve").status, 403);
        run.would_change("+0 ~1 -0");
        prod.run().is_empty();
        assert!(site.audit().contains(&"admin promotion.promote".to_owned()));

        site.api.delete(&dev.path("")).ok();
        promote(&last).is_refused(409, "was deleted");
        let pushed = repository.push(&saying("unpromoted"), "Change");
        wait_until("the push to be seen", || prod.attributes()["vcs-repo"]["last-commit"] == pushed);
        assert_eq!(prod.runs().len(), 3);
    });
}
