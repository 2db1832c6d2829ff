//! One push to a repository that many workspaces follow.

use std::time::{Duration, Instant};

use crate::support::host::Host;
use crate::support::process::{command, succeed};
use crate::support::scene::{Scene, touched};
use crate::support::stand_in::{Brand, StandIn, TOKEN};
use crate::support::*;
use crate::{database, median};

const WORKSPACES: usize = 500;
const PUSHES: usize = 5;
const WEBHOOKS: usize = 101;

pub fn push(postgres: bool) {
    let (one, many) = (followed_by(1, postgres), followed_by(WORKSPACES, postgres));
    let answer = |scene: &Scene<StandIn>| {
        let last = scene.host.world().sent.last().cloned().unwrap();
        let webhook = scene.host.world().webhook("push", last.body);
        let began = Instant::now();
        assert_eq!(webhook.send().status, 202);
        (began.elapsed(), scene.settle()).0
    };
    let (few, all): (Vec<_>, Vec<_>) = (0..WEBHOOKS).map(|_| (answer(&one), answer(&many))).unzip();
    let (few, all) = (median(few), median(all));
    println!(
        "webhook, {}: 1 workspace {few:.1} ms, {WORKSPACES} workspaces {all:.1} ms, {:.2}x",
        database(postgres),
        all / few
    );
    drop((one, many));

    // Each has a server of its own, so that no plan of an earlier push is running.
    let (plain, through_terrace): (Vec<_>, Vec<_>) =
        (0..PUSHES).map(|_| time_push(&followed_by(WORKSPACES, postgres))).unzip();
    let (plain, terrace) = (median(plain), median(through_terrace));
    println!(
        "push, {}: clone and archive {plain:.0} ms, {WORKSPACES} runs {terrace:.0} ms, {:.2}x of the {:.0} ms allowed; 1 fetch, 1 archive",
        database(postgres),
        terrace / (3.0 * plain + 2000.0),
        3.0 * plain + 2000.0
    );
}

/// Each workspace has its own directory, and all call the same modules.
fn followed_by(count: usize, postgres: bool) -> Scene<StandIn> {
    let mut scene = Scene::unconnected(Setup { engine: "tofu", postgres }, StandIn::start(Brand::Github), &[]);
    let main = std::fs::read(files::tests_directory().join("workloads/monorepo/envs/dev/main.tf")).unwrap();
    let own = |n| [format!("# {n}\n").as_bytes(), &main].concat();
    scene
        .host
        .repository()
        .push_old(&(0..WORKSPACES).fold(Files::default(), |all, n| all.with(&format!("envs/{n}/main.tf"), own(n))));
    scene.connect(scene.host.credential());
    (0..count)
        .for_each(|n| _ = scene.follow(json!({"name": format!("w{n}"), "working-directory": format!("envs/{n}")})));
    scene.sees_the_first_commit();
    scene.deliver(&Files::default().with("README.md", "Words"), "Words");
    scene
}

fn time_push(scene: &Scene<StandIn>) -> (Duration, Duration) {
    scene.host.repository().push(&touched("modules/network", "Everyone"), "Everyone");
    let (directory, url) =
        (tempfile::tempdir().unwrap(), scene.host.url.replace("://", &format!("://x-access-token:{TOKEN}@")));
    let began = Instant::now();
    succeed(command("git").args(["clone", "-q", &format!("{url}/team/infra.git"), "."]).current_dir(&directory));
    succeed(command("git").args(["archive", "-o", "all.tar.gz", "HEAD"]).current_dir(&directory));
    let (plain, fetches) = (began.elapsed(), scene.host.count("/git-upload-pack"));

    let archives = || scene.site.sql("SELECT DISTINCT object_id FROM blobs WHERE role = 'archive' OR role LIKE 'tip%'");
    let earlier = archives();
    scene.host.world().is_muted = true;
    scene.host.notice();
    let (webhook, began) = (scene.host.world().sent.pop().unwrap(), Instant::now());
    assert_eq!(webhook.send().status, 202);
    let last = format!("organizations/acme/runs?page[size]=1&page[number]={WORKSPACES}");
    wait_until("every run", || !scene.site.api.get(&last).ok()["data"][0].is_null());
    let through_terrace = began.elapsed();
    let stored = archives().iter().filter(|id| !earlier.contains(id)).count();
    assert_eq!((scene.host.count("/git-upload-pack") - fetches, stored, scene.new_runs().len()), (1, 1, WORKSPACES));
    (plain, through_terrace)
}
