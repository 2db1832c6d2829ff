//! Agents where the server cannot go.

use std::net::TcpStream;

use crate::support::git::Repository;
use crate::support::host::Host;
use crate::support::process::{Process, command};
use crate::support::scene::Scene;
use crate::support::sshd::Sshd;
use crate::support::stand_in::{Brand, StandIn};
use crate::support::*;

/// A network namespace with nothing but its own loopback. Its one way out is a socket file that leads to the server,
/// at the server's usual address, and there is no way in. Returns what keeps it open, and what runs a program in it.
fn private_network(site: &Site) -> ([Process; 2], Vec<String>) {
    let (socket, address) = (site.path("way-out").display().to_string(), site.url.trim_start_matches("http://"));
    let outside = site.spawn(command("socat").args([format!("UNIX-LISTEN:{socket},fork"), format!("TCP:{address}")]));
    let port = address.rsplit(':').next().unwrap();
    let script = format!(
        "ip link set lo up && echo up && exec socat TCP-LISTEN:{port},bind=127.0.0.1,reuseaddr,fork UNIX-CONNECT:{socket}"
    );
    let (making, entering): (&[&str], &[&str]) = match nix::unistd::geteuid().is_root() {
        true => (&[], &[]),
        false => (&["--map-current-user", "--keep-caps"], &["--user", "--preserve-credentials"]),
    };
    let mut inside = site.spawn(command("unshare").args(making).args(["--net", "sh", "-c", &script]));
    inside.says("up");
    let holder = inside.id().to_string();
    let launcher =
        [&["nsenter", "--net", "--target", &holder], entering].concat().into_iter().map(str::to_owned).collect();
    ([outside, inside], launcher)
}

#[test]
fn an_agent_checks_out_from_a_git_server_that_only_it_can_reach_and_applies() {
    story(|setup| {
        let mut site = Site::start(setup, &["--outbound-allow", "127.0.0.1", "--git-poll", "500ms"]);
        let ((_network, launcher), repository, (pool, token)) =
            (private_network(&site), Repository::local(), site.pool("vault"));
        let git_server = Sshd::through(&launcher);
        assert!(TcpStream::connect(("127.0.0.1", git_server.port)).is_err());
        // The run, too, reaches what only that network can.
        let knock = format!("bash -c 'head -n 1 </dev/tcp/127.0.0.1/{}'", git_server.port);
        repository.push_old(&files::provisioning(&knock));
        let workspace = site
            .workspace_with(json!({"name": "inside", "auto-apply": true, "vcs-repo": git_server.serving(&repository)}));
        workspace.run().fails_with("refused");

        workspace.update(json!({"execution-mode": "agent", "agent-pool-id": pool}));
        let run = workspace.run();
        assert_eq!(run.waits_for(), "Waiting for an agent of the pool vault. None is connected.");
        site.worker_token();
        site.launcher = launcher;
        let _agent = site.agent("rack-7", &token, &[]);
        assert_has(&run.reaches("applied").log("apply"), "SSH-2.0-OpenSSH");
        assert_has(&run.log("apply"), "on rack-7");

        let sha = repository.push(&workload("hello"), "Say hello");
        let pushed = workspace.run_number(3).reaches("applied");
        assert_eq!([&pushed.attributes()["message"], &workspace.outputs()["greeting"]], ["Say hello", "hello, world"]);
        let remote = workspace.attributes()["vcs-repo"].take();
        assert_eq!([&remote["last-commit"], &remote["last-error"]], [&json!(sha), &Value::Null]);
        assert_eq!(site.api.each(&format!("agent-pools/{pool}/agents"), "name"), ["rack-7"]);
    });
}

#[test]
fn a_connection_s_checkouts_go_to_the_pool_that_it_names() {
    story_per_database(|setup| {
        let mut scene = Scene::unconnected(setup, StandIn::start(Brand::Github), &["--workers", "0"]);
        scene.connect(scene.host.credential());
        let (site, (pool, token)) = (&scene.site, scene.site.pool("vault"));
        let workspace = scene.follow(
            json!({"name": "dev", "working-directory": "envs/dev", "execution-mode": "agent", "agent-pool-id": pool}),
        );
        let (run, _agent) = (workspace.run(), site.agent("rack-7", &token, &[]));
        // The connection's token opens every repository, so no pool gets it unasked.
        assert_eq!(run.waits_for(), "Waiting for a worker. None is connected.");

        let choose = |pool: Value| {
            site.api.send("PATCH", &scene.connection, json!({"relationships": {"agent-pool": {"data": pool}}}))
        };
        let narrow =
            site.api.create("organizations/acme/agent-pools", json!({"name": "narrow", "organization-scoped": false}));
        choose(json!({"id": narrow})).is_refused(422, "not open to every workspace");
        choose(json!({"id": pool})).ok();
        run.reaches("planned").act("discard").ok();
        let excluding =
            json!({"relationships": {"excluded-workspaces": {"data": [{"id": site.workspace("prod").id}]}}});
        site.api.send("PATCH", &format!("agent-pools/{pool}"), excluding).is_refused(422, "The VCS connection");
        workspace.update(json!({"execution-mode": "remote"}));
        site.api
            .delete(&format!("agent-pools/{pool}"))
            .is_refused(409, "The VCS connection GitHub Enterprise Server uses this pool");
        assert!(
            site.api.patch(&scene.connection, json!({"name": "Hub"})).ok()["data"]["relationships"]["agent-pool"]["data"]
                ["id"]
                == pool
        );
        scene.settle();
        choose(Value::Null).ok();
        site.api.delete(&format!("agent-pools/{pool}")).ok();
    });
}
