//! What is in deploy/, as far as it can be tried without a container engine or a service manager.

use std::path::PathBuf;

use nix::sys::signal::Signal;

use crate::support::kubernetes::Cluster;
use crate::support::process::{Process, command, outcome, succeed};
use crate::support::*;

/// What a worker gives interrupted engines after its drain.
const SAVING_SECONDS: u64 = 120;
const REQUIRED: &str = "image.repository=registry.example.com/terrace,url=https://terrace.example.com,\
    secretName=terrace,server.storage.url=s3://bucket/terrace";
const POD_PER_JOB: &str = "podPerJob.enabled=true,podPerJob.prometheusUrl=http://prometheus:9090";
const SECRET: [(&str, &str); 4] = [
    ("database-url", "postgres://terrace:hush-database@postgres/terrace"),
    ("redis-url", "rediss://:hush-redis@redis"),
    ("secret-key", "hush-key-0123456789abcdef0123456789abcdef"),
    ("worker-token", "hush-token-0123456789abcdef0123456789abcdef"),
];

fn path(name: &str) -> PathBuf {
    files::tests_directory().with_file_name("deploy").join(name)
}

fn read(name: &str) -> String {
    std::fs::read_to_string(path(name)).unwrap()
}

fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

fn words(value: &Value) -> Vec<String> {
    list(value).iter().map(text).collect()
}

fn seconds(time: &str) -> u64 {
    humantime::parse_duration(time).unwrap().as_secs()
}

fn help(subcommand: &str) -> String {
    succeed(command(env!("CARGO_BIN_EXE_terrace")).args([subcommand, "--help"]))
}

fn variables_in(text: &str) -> impl Iterator<Item = &str> {
    let names = text.split(|letter: char| !letter.is_ascii_alphanumeric() && letter != '_');
    names.filter(|name| name.strip_prefix("TERRACE_").is_some_and(|rest| !rest.is_empty()))
}

/// The subcommand knows each flag after it, and each `TERRACE_` variable in the settings.
#[track_caller]
fn assert_understood(arguments: &[String], settings: &str) {
    let help = help(&arguments[0]);
    let flags = arguments.iter().filter(|word| word.starts_with("--")).map(|word| word.split('=').next().unwrap());
    for flag in flags {
        let is_listed = help.lines().any(|line| line.split_whitespace().next() == Some(flag));
        assert!(is_listed, "`terrace {}` has no {flag}", arguments[0]);
    }
    for name in variables_in(settings) {
        assert!(variables_in(&help).any(|known| known == name), "`terrace {}` does not read {name}", arguments[0]);
    }
}

fn write_secret(cluster: &Cluster, keys: &[(&str, &str)]) {
    cluster.kubectl(&["delete", "secret/terrace", "--ignore-not-found"]).unwrap();
    let data: Value = keys.iter().copied().collect();
    let secret = json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "terrace"}, "stringData": data});
    cluster.create(&secret).unwrap();
}

fn install(cluster: &Cluster, settings: &[&str]) -> Result<String, String> {
    let mut helm = cluster.client("helm");
    helm.args(["upgrade", "--install", "--reset-values", "terrace"]).arg(path("helm/terrace"));
    outcome(helm.args([REQUIRED].iter().chain(settings).flat_map(|setting| ["--set", setting])), "")
}

/// A pod template, as the API server has stored it.
struct Pod(Value);

impl Pod {
    #[track_caller]
    fn of(owner: &Value) -> Self {
        let pod = Self(owner["template"].clone());
        assert_understood(&pod.arguments(), &pod.container()["env"].to_string());
        assert_eq!(pod.container()["image"], concat!("registry.example.com/terrace:", env!("CARGO_PKG_VERSION")));
        assert_eq!(pod.0["spec"]["automountServiceAccountToken"], false);
        assert_eq!(pod.0["spec"]["securityContext"]["runAsNonRoot"], true);
        assert!(pod.container()["command"].is_null(), "it would replace the image's entrypoint");
        if let Some(drain) = pod.flag("--drain-timeout") {
            assert!(pod.grace() > seconds(&drain) + SAVING_SECONDS);
        }
        pod
    }

    #[track_caller]
    fn deployed(cluster: &Cluster, component: &str) -> Self {
        Self::of(&cluster.get(&format!("deployment/terrace-{component}"))["spec"])
    }

    fn container(&self) -> &Value {
        &self.0["spec"]["containers"][0]
    }

    fn arguments(&self) -> Vec<String> {
        words(&self.container()["args"])
    }

    fn flag(&self, name: &str) -> Option<String> {
        self.arguments().iter().find_map(|word| Some(word.strip_prefix(name)?.strip_prefix('=')?.to_owned()))
    }

    fn slots(&self) -> [String; 2] {
        ["--workers", "--checkouts"].map(|name| self.flag(name).unwrap())
    }

    fn grace(&self) -> u64 {
        self.0["spec"]["terminationGracePeriodSeconds"].as_u64().unwrap()
    }

    fn variable(&self, name: &str) -> &Value {
        list(&self.container()["env"]).iter().find(|variable| variable["name"] == name).unwrap()
    }

    /// The keys of the Secret that its variables come from.
    fn secrets(&self) -> Vec<&str> {
        let variables = list(&self.container()["env"]).iter();
        variables.filter_map(|variable| variable["valueFrom"]["secretKeyRef"]["key"].as_str()).collect()
    }
}

#[test]
fn the_chart_installs_servers_and_workers_and_upgrades_to_a_pod_per_job() {
    let cluster = Cluster::start().with_custom_resources();
    write_secret(&cluster, &SECRET);
    assert_has(&install(&cluster, &[]).unwrap(), "logs deployment/terrace-server");

    let (server, worker) = (Pod::deployed(&cluster, "server"), Pod::deployed(&cluster, "worker"));
    assert_eq!(cluster.get("deployment/terrace-server")["spec"]["replicas"], 2);
    assert_eq!(server.flag("--workers").unwrap(), "0");
    let probes = ["startupProbe", "livenessProbe", "readinessProbe"];
    assert_eq!(
        probes.map(|probe| text(&server.container()[probe]["httpGet"]["path"])),
        ["/healthz", "/healthz", "/readyz?exclude=bus,storage"]
    );
    assert!(server.grace() > server.container()["lifecycle"]["preStop"]["sleep"]["seconds"].as_u64().unwrap() + 10);
    assert_eq!(
        server.secrets(),
        ["database-url", "redis-url", "worker-token", "aws-access-key-id", "aws-secret-access-key"]
    );
    assert_eq!(worker.secrets(), ["worker-token"]);
    assert!(list(&worker.0["spec"]["volumes"]).iter().all(|volume| volume["emptyDir"].is_object()));
    assert_lacks(&succeed(cluster.client("helm").args(["get", "all", "terrace"])), "hush");

    let service = cluster.get("service/terrace-server");
    let selector = service["spec"]["selector"].as_object().unwrap();
    let is_selected = |pod: &Pod| selector.iter().all(|(name, value)| pod.0["metadata"]["labels"][name] == *value);
    assert!(is_selected(&server) && !is_selected(&worker));
    assert_eq!(worker.variable("TERRACE_URL")["value"], "http://terrace-server.default.svc:8080");
    assert_eq!(service["spec"]["ports"][0]["port"], 8080);
    assert_eq!(worker.slots(), ["2", "2"]);
    assert_eq!(worker.0["spec"]["hostUsers"], false);
    assert_eq!(worker.container()["securityContext"]["procMount"], "Unmasked");

    let more = "worker.drainSeconds=3600,server.ingress.enabled=true,server.ingress.tlsSecretName=tls,\
        server.serviceMonitor.enabled=true,server.trustedProxies={10.0.0.0/8},server.storage.endpoint=http://s3:8333,\
        server.env[0].name=TERRACE_KEEP_LOGS,server.env[0].value=90d,podPerJob.authenticationName=prometheus";
    install(&cluster, &[POD_PER_JOB, more]).unwrap();
    let (server, worker) = (Pod::deployed(&cluster, "server"), Pod::deployed(&cluster, "worker"));
    assert_eq!(server.flag("--trusted-proxy").unwrap(), "10.0.0.0/8");
    assert_eq!(server.variable("TERRACE_KEEP_LOGS")["value"], "90d");
    assert_eq!(cluster.get("ingress/terrace-server")["spec"]["tls"][0]["hosts"], json!(["terrace.example.com"]));
    assert_eq!(worker.slots(), ["0", "2"], "the Deployment only checks out");

    let scaled = cluster.get("scaledjob/terrace-job")["spec"].take();
    let (job, trigger) = (Pod::of(&scaled["jobTargetRef"]), &scaled["triggers"][0]["metadata"]);
    assert_eq!(job.slots(), ["1", "0"]);
    assert!(job.arguments().contains(&"--once".to_owned()) && job.flag("--max-idle").is_some() && job.grace() > 3600);
    assert_eq!([&scaled["rollout"]["strategy"], &scaled["scalingStrategy"]["strategy"]], ["gradual", "accurate"]);
    let series = r#"kind=~"plan|apply",namespace="default",pool="shared",service="terrace-server""#;
    assert_eq!(trigger["query"], format!("sum(max by (kind) (terrace_queue_depth{{{series}}}))"));
    assert_eq!(trigger["ignoreNullValues"], "false");
    // KEDA's schema knows a Job's fields and not its rules.
    let spec = &scaled["jobTargetRef"];
    cluster
        .create(&json!({"apiVersion": "batch/v1", "kind": "Job", "metadata": {"name": "one"}, "spec": spec}))
        .unwrap();

    cluster.admits(&server.0, "restricted").unwrap();
    assert_has(&cluster.admits(&worker.0, "baseline").unwrap_err(), "violates PodSecurity");
    cluster.admits(&job.0, "privileged").unwrap();

    succeed(cluster.client("helm").args(["uninstall", "terrace"]));
    assert_eq!(cluster.kubectl(&["get", "deployments,scaledjobs,secrets", "--output=name"]).unwrap(), "secret/terrace");
}

#[test]
fn the_chart_installs_the_agents_of_a_pool_with_no_server() {
    let cluster = Cluster::start().with_custom_resources();
    write_secret(&cluster, &SECRET[3..]);
    let alone = "server.enabled=false,server.storage.url=";
    install(&cluster, &[alone, POD_PER_JOB, "podPerJob.pool=apool-1,worker.privileged=true"]).unwrap();
    let made = ["get", "deployments,services,scaledjobs", "--selector=app.kubernetes.io/name=terrace", "--output=name"];
    assert_eq!(cluster.kubectl(&made).unwrap(), "deployment.apps/terrace-worker\nscaledjob.keda.sh/terrace-job");
    let worker = Pod::deployed(&cluster, "worker");
    assert_eq!(worker.variable("TERRACE_URL")["value"], "https://terrace.example.com");
    assert!(worker.container()["securityContext"]["privileged"] == true && worker.0["spec"]["hostUsers"].is_null());
    let trigger = cluster.get("scaledjob/terrace-job")["spec"]["triggers"][0]["metadata"].take();
    assert_has(&text(&trigger["query"]), r#"{kind=~"plan|apply",pool="apool-1"}"#);
    assert_eq!(trigger["ignoreNullValues"], "true", "an idle pool has no series");

    install(&cluster, &[alone, "worker.sandbox=none"]).unwrap();
    assert_eq!(cluster.kubectl(&made).unwrap(), "deployment.apps/terrace-worker");
    let worker = Pod::deployed(&cluster, "worker");
    assert_eq!(worker.flag("--sandbox").unwrap(), "none");
    cluster.admits(&worker.0, "restricted").unwrap();
}

#[test]
fn the_chart_and_the_api_server_refuse_what_would_not_work() {
    let cluster = Cluster::start().with_custom_resources();
    let refused = |settings: &[&str], words: &str| assert_has(&install(&cluster, settings).unwrap_err(), words);
    for name in ["image.repository", "url", "secretName", "server.storage.url"] {
        refused(&[&format!("{name}=")], &format!("Set {name}"));
    }
    refused(&[POD_PER_JOB, "worker.sandbox=none"], "applies only on the worker that made it");
    refused(&["podPerJob.enabled=true"], "Set podPerJob.prometheusUrl");
    refused(&[POD_PER_JOB, "worker.checkouts=0"], "would take no jobs");
    refused(&["worker.replcas=3"], "replcas");
    let mut older = cluster.client("helm");
    older.args(["template", "--kube-version=1.32.0", "--set", REQUIRED]).arg(path("helm/terrace"));
    assert_has(&outcome(&mut older, "").unwrap_err(), "needs worker.privileged=true");

    for (key, value, words) in [
        ("database-url", "postgres://terrace@postgres:5432/terrace", "a database-url with a password"),
        ("redis-url", "redis://redis:6379", "a redis-url with a password"),
        ("secret-key", "", "a secret-key of at least 32"),
        ("worker-token", "short", "a worker-token of at least 32"),
    ] {
        write_secret(&cluster, &SECRET.map(|entry| if entry.0 == key { (key, value) } else { entry }));
        refused(&[], words);
    }

    // The chart passes these on unread, so only the cluster's schemas can refuse them.
    write_secret(&cluster, &SECRET);
    refused(&["server.resources.limts.cpu=1"], "limts");
    install(&cluster, &[POD_PER_JOB]).unwrap();
    let mut scaled = cluster.get("scaledjob/terrace-job");
    scaled["metadata"] = json!({"name": "mistyped"});
    scaled["spec"]["jobTargetRef"]["template"]["spec"]["hostUser"] = false.into();
    assert_has(&cluster.create(&scaled).unwrap_err(), r#"unknown field "spec.jobTargetRef.template.spec.hostUser""#);
}

#[test]
fn the_compose_file_has_no_default_secret_and_gives_the_worker_only_its_token() {
    let secrets = ["POSTGRES_PASSWORD", "REDIS_PASSWORD", "WORKER_TOKEN"];
    // A copy, away from any .env of this clone.
    let home = tempfile::tempdir().unwrap();
    Files::default().with("compose.yaml", read("compose.yaml")).write_to(home.path());
    let config_without = |missing: &str| {
        let mut compose = command(on_path("docker-compose"));
        compose.args(["config", "--format", "json"]).current_dir(home.path()).env("HOME", home.path());
        let given = secrets.iter().filter(|name| **name != missing).map(|name| (name, format!("hush-{name}")));
        outcome(compose.envs(given), "")
    };
    for name in secrets {
        assert_has(&config_without(name).unwrap_err(), &format!("{name} is missing a value"));
    }

    let config: Value = serde_json::from_str(&config_without("").unwrap()).unwrap();
    let [server, worker, postgres, redis] =
        ["server", "worker", "postgres", "redis"].map(|name| &config["services"][name]);
    for service in [server, worker] {
        assert_understood(&words(&service["command"]), &service["environment"].to_string());
    }
    assert_eq!(postgres["environment"]["POSTGRES_PASSWORD"], "hush-POSTGRES_PASSWORD");
    assert_has(&words(&redis["command"]).join(" "), "--requirepass hush-REDIS_PASSWORD");
    assert_has(&text(&server["environment"]["TERRACE_DATABASE_URL"]), ":hush-POSTGRES_PASSWORD@");
    assert_has(&text(&server["environment"]["TERRACE_REDIS_URL"]), ":hush-REDIS_PASSWORD@");
    assert_eq!(worker["environment"]["TERRACE_TOKEN"], server["environment"]["TERRACE_WORKER_TOKEN"]);
    assert_eq!((worker.to_string().matches("hush").count(), &worker["secrets"]), (1, &Value::Null));
    for store in [postgres, redis] {
        let mut networks = store["networks"].as_object().unwrap().keys();
        assert!(store["ports"].is_null() && networks.all(|name| worker["networks"].get(name).is_none()));
    }
    let drain = words(&worker["command"]).into_iter().skip_while(|word| word != "--drain-timeout").nth(1).unwrap();
    assert!(seconds(&text(&worker["stop_grace_period"])) > seconds(&drain) + SAVING_SECONDS);
}

#[test]
fn the_systemd_units_are_valid_and_signal_only_terrace() {
    for name in ["terrace.service", "terrace-worker.service"] {
        let (unit, directory) = (read(&format!("systemd/{name}")), tempfile::tempdir().unwrap());
        let installed = unit.replace("/usr/local/bin/terrace", env!("CARGO_BIN_EXE_terrace"));
        let verify = |unit: &str| {
            Files::default().with(name, unit).write_to(directory.path());
            let mut analyze = command(on_path("systemd-analyze"));
            // Without this setting, it succeeds whatever it finds.
            outcome(analyze.args(["verify", "--recursive-errors=no"]).arg(directory.path().join(name)), "")
        };
        verify(&installed).unwrap();
        assert_has(&verify(&installed.replace("KillMode", "KilMode")).unwrap_err(), "KilMode");

        let value = |key: &str| unit.split_once(key).unwrap().1.lines().next().unwrap();
        assert_eq!([value("\nKillMode="), value("\nOOMPolicy=")], ["process", "continue"]);
        assert!(seconds(value("\nTimeoutStopSec=")) > seconds(value("TERRACE_DRAIN_TIMEOUT=")) + SAVING_SECONDS);
        assert_understood(&value("\nExecStart=").split(' ').skip(1).map(str::to_owned).collect::<Vec<_>>(), &unit);
    }
}

#[test]
fn the_image_and_the_manual_name_only_variables_that_exist() {
    let known = help("serve") + &help("worker");
    for text in [read("Dockerfile"), read("helm/terrace/values.yaml"), manual("deploy.md")] {
        for name in variables_in(&text) {
            assert!(variables_in(&known).any(|known| known == name), "nothing reads {name}");
        }
    }
}

/// A worker under the image's `ENTRYPOINT`, as its user and in its own process namespace, which ends with process 1.
fn contained_worker(site: &mut Site) -> Process {
    let dockerfile = read("Dockerfile");
    let line = dockerfile.lines().find_map(|line| line.strip_prefix("ENTRYPOINT ")).unwrap();
    let mut entrypoint = words(&serde_json::from_str(line).unwrap());
    assert_eq!(entrypoint.split_off(entrypoint.len() - 2), ["entrypoint", "terrace"]);
    let namespaces = "unshare --map-user=10001 --map-group=10001 --pid --fork --mount-proc setpriv --no-new-privs";
    site.launcher = namespaces.split(' ').map(str::to_owned).chain(entrypoint).collect();
    site.launcher.push(path("entrypoint").display().to_string());
    site.worker("contained", &[])
}

#[test]
fn stopping_a_container_drains_its_worker_and_leaves_the_engine_alone() {
    story(|setup| {
        let mut site = Site::start(setup, &["--workers", "0"]);
        let mut container = contained_worker(&mut site);
        let (workspace, run) = slow::paused(&site);
        let init = container.descendant("--");
        init.signal(Signal::SIGTERM);
        container.says("Stopping");
        slow::resume(&mut container);

        assert_lacks(&container.exits_with(0), "Interrupting");
        assert_eq!(run.status(), "applied");
        assert_eq!(workspace.resources(), slow::FINISHED);
        assert_lacks(&run.log("apply"), "Interrupt");
    });
}

#[test]
fn a_container_outlives_its_killed_worker_until_the_engine_has_saved() {
    story(|setup| {
        let mut site = Site::start(setup, &["--workers", "0"]);
        let mut container = contained_worker(&mut site);
        let (workspace, _run) = slow::paused(&site);
        container.descendant("worker").signal(Signal::SIGKILL);

        container.exits_with(128 + Signal::SIGKILL as i32);
        assert_eq!(workspace.resources(), slow::INTERRUPTED);
    });
}
