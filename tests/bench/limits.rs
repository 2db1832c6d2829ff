//! Whether input at a limit costs in proportion to its size, and how soon input past one is refused.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpStream;
use std::time::Instant;

use crate::support::files::provisioning;
use crate::support::host::Host;
use crate::support::scene::Scene;
use crate::support::stand_in::{Brand, StandIn};
use crate::support::workspace::{bare_state, inline_state, md5};
use crate::support::*;
use crate::{database, memory};

/// Of a limit. What wraps the input takes the rest.
const SHARES: [f64; 2] = [0.09, 0.9];

/// What is timed, once its input has been made.
type Work<'a> = Box<dyn FnOnce() + 'a>;
type Input = for<'a> fn(&'a Scene<StandIn>, Workspace, usize) -> Work<'a>;

const INPUTS: [(&str, f64, Input); 11] = [
    ("archive", 500e6, |_, into, bytes| plan(into, workload("hello").with("noise", noise(bytes)))),
    ("unpacked", 2e9, |_, into, bytes| plan(into, workload("hello").with("zeros", vec![0; bytes]))),
    ("files", 200e3, |_, into, files| {
        plan(into, (0..files).fold(workload("hello"), |all, n| all.with(&format!("many/{n}"), "")))
    }),
    ("state", 256e6, state),
    ("plan", 256e6, large_plan),
    ("log", 256e6, log),
    ("variable", 256e3, variable),
    ("request", 2e6, request),
    ("webhook", 25e6, webhook),
    ("module", 100e6, module),
    ("policy", 2e6, policy),
];

fn scene(postgres: bool) -> Scene<StandIn> {
    let mut scene = Scene::unconnected(Setup { engine: "tofu", postgres }, StandIn::start(Brand::Github), &[]);
    scene.connect(scene.host.credential());
    scene.follow(json!({"name": "followed", "working-directory": "envs/dev"}));
    scene.sees_the_first_commit();
    scene
}

pub fn cost(postgres: bool) {
    for (name, limit, input) in INPUTS {
        let measure = |share: f64| {
            let mut scene = scene(postgres);
            let server = scene.site.server().id();
            let work = input(&scene, scene.site.workspace("large"), (limit * share) as usize);
            // This resets the peak.
            std::fs::write(format!("/proc/{server}/clear_refs"), "5").unwrap();
            let (before, began) = (memory(server, "VmRSS").unwrap(), Instant::now());
            work();
            scene.site.settle();
            (began.elapsed().as_secs_f64(), memory(server, "VmHWM").unwrap() - before)
        };
        let [(short, little), (long, much)] = SHARES.map(measure);
        println!(
            "limits, {name}, {}: {short:.2} s and {little:.0} MB at 9%, {long:.2} s and {much:.0} MB at 90%, {:.1}x the time",
            database(postgres),
            long / short
        );
    }
}

/// Each request declares 10 GB, and sends none of it.
pub fn refusals(postgres: bool) {
    let Scene { site, host, .. } = &scene(postgres);
    let (workspace, api) = (site.workspace("past"), |path: String| format!("{}/api/v2/{path}", site.url));
    let link = |path, attributes, name: &str| text(&site.api.post(path, attributes).ok()["data"]["attributes"][name]);
    let (uploads, states) = (workspace.path("/configuration-versions"), workspace.path("/state-versions"));
    workspace.act("lock").ok();
    for (name, method, url) in [
        ("archive", "PUT", link(&uploads, json!({}), "upload-url")),
        ("state", "PUT", link(&states, json!({"serial": 1, "md5": md5("any")}), "hosted-state-upload-url")),
        ("inline state", "POST", api(states.clone())),
        ("request", "POST", api(workspace.path("/vars"))),
        ("webhook", "POST", host.world().webhook("push", String::new()).url),
        ("module", "PUT", text(&site.module("past").add_version("1.0.0"))),
        ("policy", "PUT", api(format!("policies/{}/upload", site.policy("past", "advisory", "")))),
    ] {
        let (address, began) = (site.url.trim_start_matches("http://"), Instant::now());
        let (mut socket, mut status) = (TcpStream::connect(address).unwrap(), String::new());
        let head = format!(
            "{method} {} HTTP/1.1\r\nHost: {address}\r\nAuthorization: Bearer {}\r\nX-Hub-Signature-256: any\r\n\
             Content-Type: application/json\r\nContent-Length: 10000000000\r\n\r\n",
            url.trim_start_matches(&site.url),
            site.api.token
        );
        socket.write_all(head.as_bytes()).unwrap();
        BufReader::new(socket).read_line(&mut status).unwrap();
        assert_has(&status, " 413 ");
        let took = began.elapsed().as_secs_f64() * 1000.0;
        println!("limits, {name}, {}: refused after {took:.1} ms", database(postgres));
    }
}

fn noise(bytes: usize) -> Vec<u8> {
    let mut all = vec![0; bytes];
    rand::fill(&mut all[..]);
    all
}

fn digits(bytes: usize) -> String {
    hex::encode(noise(bytes / 2))
}

fn plan(workspace: Workspace, files: Files) -> Work<'static> {
    let archive = files.archive();
    Box::new(move || {
        workspace.upload_archive(archive, json!({})).0.ok();
        workspace.last_run().reaches("planned");
    })
}

fn state(_: &Scene<StandIn>, workspace: Workspace, bytes: usize) -> Work<'_> {
    let instance = |n| json!({"index_key": n, "attributes": {"input": digits(950)}});
    let mut state = bare_state(1, "large");
    state["resources"] = json!([{
        "mode": "managed", "type": "terraform_data", "name": "many", "provider": "provider[\"terraform.io/builtin/terraform\"]",
        "instances": (0..bytes / 1000).map(instance).collect::<Value>(),
    }]);
    let (file, mut announced) = (state.to_string(), inline_state(&state));
    announced["state"].take();
    workspace.act("lock").ok();
    Box::new(move || {
        let version = workspace.api.post(&workspace.path("/state-versions"), announced).ok();
        workspace.api.put_signed(&version["data"]["attributes"]["hosted-state-upload-url"], file).ok();
    })
}

/// A plan's JSON has each value twice.
fn large_plan(_: &Scene<StandIn>, workspace: Workspace, bytes: usize) -> Work<'_> {
    let main =
        format!("resource \"terraform_data\" \"it\" {{\n count = {}\n input = file(\"value\")\n}}", bytes / 200_000);
    plan(workspace, config(&main).with("value", digits(100_000)))
}

/// The engine wraps each line in 490 bytes of JSON, and repeats it there.
fn log(_: &Scene<StandIn>, workspace: Workspace, bytes: usize) -> Work<'_> {
    workspace.upload(&provisioning(&format!("seq -f '%01000g' {}", bytes / 2400)));
    Box::new(move || _ = workspace.apply().reaches("applied"))
}

/// A secret of many lines, each of which is masked.
fn variable(_: &Scene<StandIn>, workspace: Workspace, bytes: usize) -> Work<'_> {
    let value = String::from_iter((0..bytes / 65).map(|_| digits(64) + "\n"));
    workspace.upload(&workload("hello"));
    Box::new(move || {
        workspace.variable(json!({"key": "name", "value": value, "sensitive": true})).run().reaches("planned");
    })
}

fn request(_: &Scene<StandIn>, workspace: Workspace, bytes: usize) -> Work<'_> {
    let variable = |n| json!({"key": format!("v{n:06}"), "value": "\"one\""});
    let attributes = json!({"variables": (0..bytes / 36).map(variable).collect::<Value>()});
    workspace.upload(&workload("hello")).act("lock").ok();
    Box::new(move || _ = workspace.run_with(attributes))
}

fn webhook(scene: &Scene<StandIn>, _: Workspace, bytes: usize) -> Work<'_> {
    scene.deliver(&Files::default().with("README.md", "Words"), "Words");
    let mut push: Value = serde_json::from_str(&scene.host.world().sent.last().unwrap().body).unwrap();
    push["commits"] = (0..bytes / 100).map(|_| json!({"id": digits(40), "added": [digits(38)]})).collect();
    let webhook = scene.host.world().webhook("push", push.to_string());
    Box::new(move || assert_eq!(webhook.send().status, 202))
}

/// A sixth of it is variables, which is as much as may be parsed.
fn module(scene: &Scene<StandIn>, _: Workspace, bytes: usize) -> Work<'_> {
    let variables = |file| {
        String::from_iter((0..1000).map(|n| format!("variable \"v{file:04}_{n:04}\" {{ default = \"{:0>64}\" }}\n", n)))
    };
    let files = (0..bytes / 6 / 103_000).fold(Files::default(), |all, n| all.with(&format!("{n}.tf"), variables(n)));
    let (archive, link) =
        (files.with("noise", noise(bytes / 6 * 5)).archive(), scene.site.module("large").add_version("1.0.0"));
    Box::new(move || _ = scene.site.api.put_signed(&link, archive).ok())
}

fn policy(scene: &Scene<StandIn>, workspace: Workspace, bytes: usize) -> Work<'_> {
    let rules = (0..bytes / 47).map(|n| format!("deny contains \"{n:06}\" if input.run.id == \"no\"\n"));
    let (rego, id) =
        (format!("package terraform\n{}", String::from_iter(rules)), scene.site.policy("large", "mandatory", ""));
    scene.site.policy_set(json!({"name": "large", "global": true}), &[&id]);
    Box::new(move || {
        api::send(scene.site.api.request("PUT", &format!("policies/{id}/upload")).body(rego)).ok();
        plan(workspace, workload("hello"))();
    })
}
