//! Plans that wait for approvals.

use crate::support::git::Repository;
use crate::support::terminal::{APPROVAL, CLOUD, REMOTE, flat};
use crate::support::workspace::bare_state;
use crate::support::*;

/// A workspace with this rule, and three people who may apply there.
fn guarded(site: &Site, mut settings: Value) -> (Workspace, String, [Person; 3]) {
    settings["name"] = "app".into();
    let workspace = site.workspace_with(settings);
    let team = site.team_on("writers", &workspace.id, "write");
    let people = ["author", "first", "second"].map(|name| site.member(name, &[&team]));
    (workspace, team, people)
}

#[test]
fn three_people_take_a_plan_through_two_approvals_while_a_command_waits() {
    story(|setup| {
        let site = Site::start(setup, &[]);
        let (workspace, _, [author, ..]) = guarded(&site, json!({"required-approvals": 2}));
        let cli = Terminal::as_holder_of(&site, &author.api);
        cli.write(&workload("hello")).connect(CLOUD, "name = \"app\"").run("init");
        browser::browse(
            &site,
            "approvals.js",
            json!({"program": program(setup.engine), "home": cli.home(), "project": cli.path("")}),
        );
        assert_eq!(workspace.runs().iter().map(Run::status).collect::<Vec<_>>(), ["canceled", "applied"]);
        assert_eq!(workspace.outputs()["greeting"], "hello, second try");
    });
}

#[test]
fn a_prompt_the_remote_backend_and_a_saved_plan_all_wait() {
    story(|setup| {
        let site = Site::start(setup, &[]);
        let (workspace, _, [author, first, _]) = guarded(&site, json!({"required-approvals": 1}));
        let (cloud, remote) = (Terminal::as_holder_of(&site, &author.api), Terminal::as_holder_of(&site, &author.api));
        remote.write(&workload("hello")).connect(REMOTE, "name = \"app\"").run("init");
        let mut apply = remote.start("apply");
        apply.answer(APPROVAL, "yes").says("Waiting for 1 approval.");
        first
            .api
            .post(&format!("runs/{}/actions/reject", workspace.last_run().id), json!({"comment": "Not today"}))
            .ok();
        assert_has(&apply.exits_with(1), "first rejected the plan: Not today");

        let mut apply = remote.start("apply -auto-approve");
        apply.says("Waiting for 1 approval.");
        first.acts(&workspace.last_run(), "approve").ok();
        assert_has(&apply.exits_with(0), "1 added");

        cloud.write(&workload("hello")).connect(CLOUD, "name = \"app\"").run("init");
        cloud.run("plan -out=saved -var name=saved");
        let mut apply = cloud.start("apply saved");
        apply.says("Waiting for 1 approval.");
        assert_eq!(workspace.outputs()["greeting"], "hello, world");
        first.acts(&workspace.last_run(), "approve").ok();
        assert_has(&apply.exits_with(0), "Apply complete!");
        assert_eq!(workspace.outputs()["greeting"], "hello, saved");
        assert_has(&flat(&cloud.start("taint terraform_data.greeting").exits_with(1)), "only its admins write state");
    });
}

#[test]
fn only_other_people_count_and_only_while_they_have_their_place() {
    story(|setup| {
        let site = Site::start(setup, &[]);
        let (workspace, team, [author, first, second]) =
            guarded(&site, json!({"required-approvals": 2, "auto-apply": true}));
        let reader = site.member("reader", &[&site.team_on("readers", &workspace.id, "read")]);
        let (uploader, third) = (site.member("uploader", &[&team]), site.member("third", &[&team]));
        workspace.seen_by(&uploader.api).upload(&workload("hello"));
        // One token makes another, which must not launder who made it.
        site.api.patch(&format!("teams/{team}"), json!({"organization-access": {"manage-teams": true}})).ok();
        let token = author.api.team_token(&team).token_at(&format!("teams/{team}/authentication-tokens"));
        let run = workspace.seen_by(&token).run().reaches("confirmed");
        assert_eq!(run.waits_for(), "Waiting for 2 approvals.");

        author.acts(&run, "approve").is_refused(403, "your own work");
        uploader.acts(&run, "approve").is_refused(403, "your own work");
        reader.acts(&run, "approve").is_refused(403, "someone who may apply");
        reader.acts(&run, "reject").is_refused(403, "someone who may apply");
        for shared in
            [site.api.team_token(&site.owners()), site.api.token_at("organizations/acme/authentication-token")]
        {
            shared.post(&format!("runs/{}/actions/approve", run.id), json!({})).is_refused(403, "never a shared token");
        }
        assert_eq!((first.inbox(), author.inbox()), (vec!["approve app".to_owned()], Vec::new()));
        first.acts(&run, "approve").ok();
        first.acts(&run, "approve").is_refused(409, "already approved");
        assert_eq!(first.inbox(), [""; 0]);

        site.api.roster("DELETE", &team, "first").ok();
        second.acts(&run, "approve").ok();
        assert_eq!((run.status().as_str(), run.waits_for().as_str()), ("confirmed", "Waiting for 1 approval."));
        assert_has(&second.pages.read(&run.page), "No longer counts");
        third.acts(&run, "approve").ok();
        run.reaches("applied");
        assert_eq!(site.api.each(&format!("runs/{}/approvals", run.id), "username"), ["first", "second", "third"]);
        assert!(site.audit().contains(&"third run.approve".to_owned()));
    });
}

#[test]
fn a_rule_is_inherited_asks_more_of_a_destroy_and_is_never_lowered_under_a_run() {
    story(|setup| {
        let site = Site::start(setup, &[]);
        let (workspace, _, [author, first, _]) = guarded(&site, json!({}));
        let (strict, lax, security) =
            (site.project("Strict"), site.project("Lax"), site.team_on("security", &workspace.id, "read"));
        let (own, officer) = (workspace.seen_by(&author.api), site.member("officer", &[&security]));
        let rule = json!({"required-approvals-on-destroy": 1, "approver-team-ids": [security]});
        site.api.patch(&format!("projects/{strict}"), rule).ok();
        workspace.move_to(&strict).ok();
        assert_eq!(workspace.attributes()["setting-overwrites"]["approvals"], false);
        own.upload(&workload("hello")).apply().reaches("applied");
        own.write_state(&bare_state(99, "by hand")).is_refused(403, "only its admins write state");
        for change in [json!({"required-approvals-on-destroy": 0}), json!({"execution-mode": "local"})] {
            assert_eq!(author.api.patch(&workspace.path(""), change).status, 403);
        }

        workspace.move_to(&lax).ok();
        assert_eq!(workspace.attributes()["approver-team-ids"], json!([security]));
        let replace = own
            .run_with(json!({"replace-addrs": ["terraform_data.greeting"], "auto-apply": true}))
            .reaches("confirmed");
        workspace.update(json!({"setting-overwrites": {"approvals": false}}));
        assert_eq!(
            (&workspace.attributes()["required-approvals-on-destroy"], replace.status()),
            (&json!(0), "confirmed".to_owned())
        );
        first.acts(&replace, "approve").is_refused(403, "teams that the rule names");
        officer.acts(&replace, "approve").ok();
        replace.reaches("applied");

        let planned = own.set("name", "again").run().reaches("planned");
        first.acts(&planned, "approve").is_refused(409, "needs no approvals");
        site.api.patch(&format!("projects/{lax}"), json!({"required-approvals": 1, "allow-self-approval": true})).ok();
        assert_eq!(planned.attributes()["approvals-missing"], 1);
        author.acts(&planned, "approve").ok();
        assert_eq!((planned.status(), first.inbox()), ("planned".to_owned(), vec!["confirm app".to_owned()]));
        planned.act("apply").ok();
        planned.reaches("applied");
        site.api.patch(&workspace.path(""), json!({"required-approvals": 11})).is_refused(422, "limit of 10");
        let events = site.api.all("organizations/acme/audit-events?filter[action]=project.update");
        assert_eq!(
            ["before", "after"].map(|side| events[0]["attributes"]["details"][side]["approvals"]["required"].clone()),
            [0, 1]
        );
    });
}

#[test]
fn the_authors_of_every_commit_since_the_last_apply_do_not_count() {
    story(|setup| {
        let (site, repository) =
            (Site::start(setup, &["--allow-local-repos", "--git-poll", "300ms"]), Repository::local());
        let push = |email: &str, message: &str| {
            repository.git(&["config", "user.email", email]);
            repository.push(&workload("hello").with("a.auto.tfvars", format!("name = {email:?}")), message);
        };
        push("second@example.com", "Long before Terrace");
        push("AUTHOR@example.com", "Begin");
        let settings = json!({"required-approvals": 1, "queue-all-runs": true, "auto-apply": true, "vcs-repo": {"identifier": repository.url}});
        let (workspace, team, [author, first, second]) = guarded(&site, settings);
        let run = workspace.run_number(1).reaches("confirmed");
        // Giving up the address does not shed the commit.
        author.api.patch("account/update", json!({"email": "other@example.com"})).ok();
        author.acts(&run, "approve").is_refused(403, "A commit in this run is yours");
        assert_lacks(&second.pages.read(&run.page), "Unknown author");
        second.acts(&run, "approve").ok();
        run.reaches("applied");

        let helper = site.member("helper", &[&team]);
        push("first@example.com", "Try\n\nCo-authored-by: Helper <helper@example.com>");
        second.acts(&workspace.run_number(2).reaches("confirmed"), "reject").ok();
        push("nobody@example.com", "Try again");
        let run = workspace.run_number(3).reaches("confirmed");
        for earlier in [&first, &helper] {
            earlier.acts(&run, "approve").is_refused(403, "A commit in this run is yours");
        }
        let page = author.pages.read(&run.page);
        assert!(page.contains("Unknown author.") && page.contains("nobody@example.com"));
        author.acts(&run, "approve").ok();
        run.reaches("applied");
    });
}

#[test]
fn someone_who_may_only_plan_cannot_cause_an_apply() {
    story(|setup| {
        let site = Site::start(setup, &[]);
        let (workspace, writers, [author, ..]) = guarded(&site, json!({"auto-apply": true}));
        let planner = site.member("planner", &[&site.team_on("planners", &workspace.id, "plan")]);
        let theirs = workspace.upload(&workload("hello")).seen_by(&planner.api);
        assert_eq!(theirs.try_run(json!({"auto-apply": true}), None).status, 403);
        let run = theirs.run().reaches("planned");
        assert_eq!(
            [run.act("apply").status, planner.pages.submit(&run.page, &[("decision", "confirm")]).status],
            [403, 403]
        );
        author.acts(&run, "discard").ok();

        let intruder = config(r#"resource "terraform_data" "intruder" {}"#);
        theirs.upload_archive(intruder.archive(), json!({})).0.ok();
        workspace.run_number(2).reaches("planned_and_saved");
        let cli = Terminal::as_holder_of(&site, &planner.api);
        cli.write(&intruder).connect(CLOUD, "name = \"app\"").run("init");
        cli.prints("plan", "1 to add");
        cli.fails("apply -auto-approve", "Insufficient rights");
        assert_eq!(workspace.state(), Value::Null);
        workspace.run().reaches("applied");
        assert_eq!(workspace.resources(), ["greeting"]);

        // Nor can someone who could when they started the run.
        workspace.act("lock").ok();
        workspace.set("name", "late").seen_by(&author.api).apply();
        site.api.roster("DELETE", &writers, "author").ok();
        workspace.act("unlock").ok();
        assert_has(&workspace.last_run().reaches("canceled").reason(), "may no longer apply");
    });
}

#[test]
fn twenty_simultaneous_confirmations_and_approvals_start_one_apply() {
    story_per_database(|setup| {
        let site = Site::start(setup, &[]);
        let (workspace, _, [author, first, second]) = guarded(&site, json!({"required-approvals": 2}));
        let run = workspace.seen_by(&author.api).upload(&workload("hello")).run().reaches("planned");
        let calls = [(&author, "apply", 20), (&first, "approve", 5), (&second, "approve", 5)];
        let start = std::sync::Barrier::new(30);
        let mut statuses: Vec<_> = std::thread::scope(|scope| {
            let each = calls.into_iter().flat_map(|(who, action, times)| std::iter::repeat_n((who, action), times));
            let (start, run) = (&start, &run);
            let threads: Vec<_> =
                each.map(|(who, action)| scope.spawn(move || (start.wait(), who.acts(run, action).status).1)).collect();
            threads.into_iter().map(|thread| thread.join().unwrap()).collect()
        });
        statuses.sort();
        assert_eq!(statuses, [[202; 3].as_slice(), &[409; 27]].concat());
        assert_eq!(
            ["confirmed", "apply_queued", "applying"].map(|status| run.reaches("applied").times(status)),
            [1, 1, 1]
        );
    });
}
