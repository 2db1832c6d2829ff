//! Whose jobs a pool gets, and who may use it.

use nix::sys::signal::Signal;

use crate::support::api::{Api, send};
use crate::support::git::Repository;
use crate::support::puppet::{Lease, Puppet};
use crate::support::*;

fn on(pool: &str) -> Value {
    json!({"execution-mode": "agent", "agent-pool-id": pool})
}

#[test]
fn a_pool_s_token_reaches_only_its_own_jobs() {
    story_per_database(|setup| {
        let site = Site::start(setup, &["--workers", "0"]);
        let ((red, red_token), (blue, blue_token)) = (site.pool("red"), site.pool("blue"));
        // The oldest job of each caller's is younger than one that it must pass over.
        let runs = [("shared", json!({})), ("red", on(&red)), ("blue", on(&blue)), ("shared-2", json!({}))].map(
            |(name, place)| {
                let workspace = site.workspace(name);
                workspace.update(place);
                workspace.upload(&workload("hello")).run()
            },
        );
        // All three give the same worker id.
        let shared = Puppet::new(&site.url, &site.worker_token());
        let [as_red, as_blue] =
            [&red_token, &blue_token].map(|token| Puppet { id: shared.id.clone(), ..Puppet::new(&site.url, token) });
        let leases = [&as_blue, &as_red, &shared].map(Puppet::claim);
        assert_eq!(leases.each_ref().map(Lease::start), [2, 1, 0].map(|index| runs[index].id.clone()));
        assert_eq!(shared.claim().start(), runs[3].id);

        for (theirs, caller) in
            leases.iter().flat_map(|lease| [&as_blue, &as_red, &shared].map(|caller| (lease, caller)))
        {
            let borrowed = Lease { puppet: caller.clone(), id: theirs.id.clone() };
            if caller.api.token == theirs.puppet.api.token {
                assert_eq!(borrowed.call("GET", "artifacts/configuration", json!({})).status, 200);
                continue;
            }
            send(caller.claim_as(&theirs.id)).is_refused(410, "no longer yours");
            for (method, path, body) in [
                ("POST", "start", json!({"token_digest": "x"})),
                ("POST", "renew", json!("continue")),
                ("PUT", "log", json!("text")),
                ("GET", "artifacts/configuration", json!({})),
                ("PUT", "artifacts/plan_file", json!({})),
                ("PUT", "archives/0", json!({})),
                ("POST", "finish", json!({"outcome": "abandoned"})),
            ] {
                borrowed.call(method, path, body).is_refused(410, "no longer yours");
            }
        }
        assert_eq!(runs.each_ref().map(Run::status), ["planning"; 4]);

        send(as_blue.request("DELETE", &format!("workers/{}", shared.id))).ok();
        let agents = [&red, &blue].map(|pool| site.api.all(&format!("agent-pools/{pool}/agents")).remove(0));
        assert_eq!(agents.each_ref().map(|agent| text(&agent["attributes"]["status"])), ["busy", "exited"]);
        assert_eq!(agents[0]["attributes"]["jobs"][0]["run-id"], runs[1].id);
        assert_eq!(site.site_admin().api.all("admin/workers")[0]["attributes"]["online"], true);

        Api::new(&site.url, &red_token).get("organizations/acme/workspaces").is_refused(401, "token");
        let token = format!(
            "authentication-tokens/{}",
            text(&site.api.all(&format!("agent-pools/{red}/authentication-tokens"))[0]["id"])
        );
        site.member("omar", &[&site.team_with("people", &["manage-teams"])])
            .api
            .delete(&token)
            .is_refused(404, "Not found");
        site.member("priya", &[&site.team_with("network", &["manage-agent-pools"])]).api.delete(&token).ok();
        wait_until("the token to end", || leases[1].call("GET", "artifacts/configuration", json!({})).status == 401);
        assert_has(
            &site.spawn(site.worker_command(&site.url, "late").env("TERRACE_TOKEN", red_token)).exits_with(1),
            "does not accept",
        );
        let trail = site.audit();
        assert!(
            ["admin agent_pool.create", "admin agent_pool.token", "priya token.revoke"]
                .iter()
                .all(|event| trail.contains(&(*event).to_owned()))
        );
    });
}

#[test]
fn a_run_says_that_its_pool_has_no_agent_and_goes_wherever_its_workspace_is_moved() {
    story(|setup| {
        let (site, repository) = (Site::start(setup, &["--allow-local-repos"]), Repository::local());
        let ((pool, token), project) = (site.pool("datacenter"), format!("projects/{}", site.project("Inside")));
        site.api.patch(&project, json!({"default-execution-mode": "agent", "default-agent-pool-id": pool})).ok();
        repository.push_old(&workload("hello"));
        let (uploaded, followed) = (
            site.workspace("uploaded"),
            site.workspace_with(json!({"name": "followed", "vcs-repo": {"identifier": repository.url}})),
        );
        uploaded.upload(&workload("hello"));
        for workspace in [&uploaded, &followed] {
            workspace.move_to(&project[9..]).ok();
        }
        assert_eq!(site.api.get(&uploaded.path("")).ok()["data"]["relationships"]["agent-pool"]["data"]["id"], pool);

        let runs = [uploaded.run(), followed.run()];
        assert_eq!(
            runs.each_ref().map(Run::waits_for),
            ["Waiting for an agent of the pool datacenter. None is connected."; 2]
        );
        let included = site.api.get(&format!("agent-pools/{pool}?include=workspaces")).ok()["included"].take();
        assert_eq!(included.as_array().unwrap().len(), 2);
        assert_eq!(site.api.all("organizations/acme/runs?filter[agent_pool_names]=datacenter").len(), 2);
        assert_eq!(site.api.all("organizations/acme/runs?filter[agent_pool_names]=other").len(), 0);
        let mut agent = site.agent("rack-7", &token, &[]);
        runs.iter().for_each(|run| assert_has(&run.reaches("planned").log("plan"), "on rack-7"));
        let listed = format!("agents/{}", text(&site.api.all(&format!("agent-pools/{pool}/agents"))[0]["id"]));
        site.api.delete(&listed).is_refused(409, "Stop it first");
        agent.signal(Signal::SIGTERM);
        agent.exits_with(0);
        assert_eq!(site.api.attributes(&listed)["status"], "exited");
        site.api.delete(&listed).ok();

        let (applying, fetching) = (runs[0].confirm("+1 ~0 -0"), followed.run_with(json!({"plan-only": true})));
        assert_eq!(
            applying.waits_for(),
            "Waiting for an agent of the pool datacenter with a sandbox. None is connected."
        );
        site.api.delete(&format!("agent-pools/{pool}")).is_refused(409, "The project Inside uses this pool");
        site.api.patch(&project, json!({"setting-overwrites": {"default-execution-mode": false}})).ok();
        assert_lacks(&applying.reaches("applied").log("apply"), "rack-7");
        fetching.reaches("planned_and_finished");
        site.api.delete(&format!("agent-pools/{pool}")).ok();
        assert_eq!(followed.runs().len(), 2);
    });
}

#[test]
fn a_pool_serves_only_the_workspaces_and_projects_that_it_is_open_to() {
    story_per_database(|setup| {
        let site = Site::start(setup, &["--workers", "0"]);
        let ([named, other, barred], project) =
            (["named", "other", "barred"].map(|name| site.workspace(name)), site.project("Inside"));
        let (pool, _) = site.pool("datacenter");
        let scope = |is_open: bool, workspaces: &[&String], projects: &[&String], excluded: &[&String]| {
            let ids = |ids: &[&String]| json!({"data": ids.iter().map(|id| json!({"id": id})).collect::<Value>()});
            let lists = json!({"allowed-workspaces": ids(workspaces), "allowed-projects": ids(projects), "excluded-workspaces": ids(excluded)});
            site.api.send(
                "PATCH",
                &format!("agent-pools/{pool}"),
                json!({"attributes": {"organization-scoped": is_open}, "relationships": lists}),
            )
        };
        scope(false, &[&named.id], &[&project], &[&barred.id]).ok();
        let choose = |workspace: &Workspace| site.api.patch(&workspace.path(""), on(&pool));
        choose(&named).ok();
        choose(&other).is_refused(422, "datacenter is not open to this workspace");
        for workspace in [&other, &barred] {
            workspace.move_to(&project).ok();
        }
        choose(&other).ok();
        choose(&barred).is_refused(422, "not open to this workspace");
        other.move_to(&site.project("Outside")).is_refused(422, "not open to this workspace");

        let default = json!({"default-execution-mode": "agent", "default-agent-pool-id": pool});
        site.api.patch(&format!("projects/{project}"), default.clone()).is_refused(422, "one of its workspaces");
        site.api
            .patch(&format!("projects/{}", site.project("Third")), default)
            .is_refused(422, "not open to this project");
        let everywhere = json!({"attributes": {"default-execution-mode": "agent"}, "relationships": {"default-agent-pool": {"data": {"id": pool}}}});
        site.api.send("PATCH", "organizations/acme", everywhere.clone()).is_refused(422, "not open to every workspace");
        scope(false, &[], &[&project], &[]).is_refused(422, "The workspace named uses this pool");
        scope(true, &[], &[], &[&other.id]).is_refused(422, "The workspace other uses this pool");
        scope(true, &[], &[], &[]).ok();
        site.api.send("PATCH", "organizations/acme", everywhere).ok();
        assert_eq!(barred.attributes()["execution-mode"], "agent");
        scope(false, &[&named.id], &[&project], &[]).is_refused(422, "The organization uses this pool");

        site.api.post("organizations", json!({"name": "rival", "email": "ops@example.com"})).ok();
        let mut stolen = on(&pool);
        stolen["name"] = "thief".into();
        site.api.post("organizations/rival/workspaces", stolen).is_refused(422, "not found here");
        site.api.delete("organizations/acme").ok();
    });
}

#[test]
fn a_pool_gets_nothing_more_of_a_workspace_that_has_left_it() {
    story_per_database(|setup| {
        let (site, repository) = (Site::start(setup, &["--lease", "4s", "--allow-local-repos"]), Repository::local());
        let (pool, token) = site.pool("former");
        let join = |name: &str| {
            let workspace = site.workspace(name);
            workspace.upload(&workload("hello")).update(on(&pool));
            workspace
        };
        let (leave, puppet) = (json!({"execution-mode": "remote"}), Puppet::new(&site.url, &token));

        let claimed = join("claimed");
        let (run, lease) = (claimed.run(), puppet.claim());
        send(puppet.request("PUT", &format!("leases/{}/log?offset=9000000000", lease.id)).body("x"))
            .is_refused(409, "--max-log-size");
        claimed.update(leave.clone());
        lease.call("POST", "start", json!({"token_digest": "x"})).is_refused(410, "no longer yours");
        run.reaches("planned");

        let local = join("local");
        let run = local.run();
        local.update(json!({"execution-mode": "local"}));
        assert_eq!(run.fails_with("is now local").times("planning"), 0);

        let fetching = join("fetching");
        fetching.update(json!({"vcs-repo": {"identifier": repository.url}}));
        let run = fetching.run();
        fetching.update(json!({"vcs-repo": null, "execution-mode": "remote"}));
        run.fails_with("The repository settings changed");

        let (pinned, mut agent) = (join("pinned"), site.agent("bare", &token, &["--sandbox", "none"]));
        let run = pinned.run().reaches("planned");
        pinned.update(leave.clone());
        assert_eq!(run.confirm("+1 ~0 -0").fails_with("no longer uses").times("applying"), 0);

        let lost = slow::workspace(&site, "lost");
        lost.update(on(&pool));
        let run = lost.apply();
        run.logs("apply", "(local-exec): pausing");
        agent.kill_with_descendants();
        run.fails_with("The worker was lost");
        lost.update(leave);
        site.api.delete(&format!("agent-pools/{pool}")).is_refused(409, "release its workspace");
        lost.act("force-unlock").ok();
        site.api.delete(&format!("agent-pools/{pool}")).ok();
    });
}
