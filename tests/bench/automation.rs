//! What policies add to a run, and what assessments take from one.

use std::time::{Duration, Instant};

use crate::support::workspace::bare_state;
use crate::support::*;
use crate::{database, median};

const PAIRS: usize = 5;
const ASSESSMENTS: usize = 1000;

/// From the request that creates a run until it could be confirmed.
fn time_to_planned(site: &Site, workspace: &Workspace) -> (Duration, Run) {
    let began = Instant::now();
    let run = workspace.run().reaches("planned");
    let took = began.elapsed();
    run.act("discard").ok();
    site.settle();
    (took, run)
}

/// The four starters and a policy that finds fault with every resource, four times each.
pub fn policies(postgres: bool) {
    let site = Site::start(Setup { engine: "tofu", postgres }, &[]);
    let [bare, guarded] = ["bare", "guarded"].map(|name| site.workspace(name).upload(&workload("large")).clone());
    let mut texts = site.api.each("organizations/acme/policy-starters", "text");
    texts.push(automation::NO_CREATING.to_owned());
    let ids = Vec::from_iter(
        texts.iter().cycle().take(20).zip(0..).map(|(rego, n)| site.policy(&format!("p{n}"), "advisory", rego)),
    );
    let set = site.policy_set(json!({"name": "twenty"}), &Vec::from_iter(ids.iter().map(String::as_str)));
    site.api.send("POST", &format!("policy-sets/{set}/relationships/workspaces"), json!([{"id": guarded.id}])).ok();
    let pair = |_| {
        let ((without, _), (with, run)) = (time_to_planned(&site, &bare), time_to_planned(&site, &guarded));
        assert_eq!(
            ["passed", "failed"].map(|status| run.verdicts().matches(&format!("(advisory): {status}")).count()),
            [16, 4]
        );
        (without, with)
    };
    let (without, with): (Vec<_>, Vec<_>) = Vec::from_iter((0..=PAIRS).map(pair)).into_iter().skip(1).unzip();
    let (without, with) = (median(without), median(with));
    println!(
        "20 policies, 1,000 resources, {}: {without:.0} ms without, {with:.0} ms with, {:+.0}%",
        database(postgres),
        (with / without - 1.0) * 100.0
    );
}

/// One worker with one slot, so that any assessment that is under way is in the run's way.
pub fn assessments(postgres: bool) {
    let site = Site::start(Setup { engine: "tofu", postgres }, &["--workers", "1"]);
    let own = site.workspace("own").upload(&workload("hello")).clone();
    for n in 0..ASSESSMENTS {
        let workspace = site.workspace(&format!("w{n}"));
        workspace.upload(&workload("hello")).act("lock").ok();
        workspace.write_state(&bare_state(1, "any")).ok();
        workspace.act("unlock").ok();
    }
    site.settle();
    let alone = median((0..=PAIRS * 3).map(|_| time_to_planned(&site, &own).0).skip(1).collect());

    site.sql("UPDATE workspaces SET assessment_due_at = created_at WHERE name <> 'own'");
    wait_until("the assessments to begin", || !site.sql("SELECT id FROM runs WHERE number < 0 LIMIT 1").is_empty());
    let behind = |_| {
        let (took, run) = time_to_planned(&site, &own);
        let moment = |status: &str| {
            format!("(SELECT min(id) FROM run_events WHERE run_id = '{}' AND status = '{status}')", run.id)
        };
        let meanwhile = format!("id > {} AND id < {}", moment("plan_queued"), moment("planning"));
        let ended =
            site.sql(&format!("SELECT run_id FROM run_events WHERE status = 'planned_and_finished' AND {meanwhile}"));
        (took, ended.len())
    };
    let (times, ahead): (Vec<_>, Vec<_>) = (0..PAIRS * 3).map(behind).unzip();
    let waiting = site.sql("SELECT kind FROM jobs WHERE priority = 3").len();
    assert!(waiting > ASSESSMENTS / 2, "only {waiting} were still waiting");
    let (most, beside) = (ahead.into_iter().max().unwrap(), median(times));
    println!(
        "1,000 due assessments, {}: a plan takes {alone:.0} ms alone and {beside:.0} ms beside them, {:.2}x; at most {most} ended while it waited; {waiting} still waited",
        database(postgres),
        beside / alone
    );
}
