//! What the real CLIs wait for, and what they cost the server.

use std::time::{Duration, Instant};

use crate::support::terminal::CLOUD;
use crate::support::workspace::bare_state;
use crate::support::*;
use crate::{MB, PAIRS, database, median, memory};

/// Each whole command, beside the time for which the CLI sleeps whatever the server does.
pub fn commands(postgres: bool) {
    for engine in ["tofu", "terraform"] {
        let site = Site::start(Setup { engine, postgres }, &[]);
        let (cli, _) = Terminal::in_workspace(&site, CLOUD, "hello", &workload("hello"));
        for (command, words, sleeps) in
            [("plan", "1 to add", 1500.0), ("apply -auto-approve", "Apply complete!", 2500.0)]
        {
            let time = |n| -> Duration {
                let began = Instant::now();
                let output = process::succeed(&mut cli.command(&format!("{command} -var name={n}")));
                assert_has(&output, words);
                began.elapsed()
            };
            let took = median((0..=PAIRS).map(time).collect::<Vec<_>>().split_off(1));
            println!("{engine} {command}, {}: {took:.0} ms, {:.2}x its sleeps", database(postgres), took / sleeps);
        }
    }
}

/// How far the server's peak memory rises while a state goes up and comes down.
pub fn large_state(postgres: bool) {
    let instance = |n: usize| {
        let text: String = (0..32).map(|part| workspace::md5(format!("{n}.{part}"))).collect();
        json!({"index_key": n, "schema_version": 0, "attributes": {"id": n.to_string(), "input": {"value": text, "type": "string"}}})
    };
    let mut state = bare_state(1, "large");
    state["resources"] = json!([{
        "mode": "managed", "type": "terraform_data", "name": "many", "provider": "provider[\"terraform.io/builtin/terraform\"]",
        "instances": (0..89_000).map(instance).collect::<Value>(),
    }]);
    let file = state.to_string();
    for through_cli in [true, false] {
        let mut site = Site::start(Setup { engine: "tofu", postgres }, &[]);
        let (cli, workspace) = Terminal::in_workspace(&site, CLOUD, "large", &config(""));
        // This resets the peak, which the sign-in has raised.
        std::fs::write(format!("/proc/{}/clear_refs", site.server().id()), "5").unwrap();
        let before = memory(site.server().id(), "VmRSS").unwrap();
        let back = if through_cli {
            process::succeed(&mut cli.put("large", &file).command("state push large"));
            cli.json("state pull")
        } else {
            workspace.act("lock").ok();
            workspace.write_state(&state).ok();
            workspace.state()
        };
        assert_eq!(back["resources"][0]["instances"][88_999]["attributes"], instance(88_999)["attributes"]);
        let (growth, size) = (memory(site.server().id(), "VmHWM").unwrap() - before, file.len() as f64 / MB);
        let way = if through_cli { "state push and pull" } else { "inline in the API" };
        println!(
            "{size:.0} MB state, {way}, {}: the server grew by {growth:.0} MB, {:.2}x",
            database(postgres),
            growth / size
        );
    }
}
