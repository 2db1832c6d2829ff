//! Discovery, TLS, a reverse proxy and `login`.

use std::path::Path;

use crate::support::api::send;
use crate::support::browser::browse;
use crate::support::process::{Process, outcome};
use crate::support::terminal::{CLOUD, REMOTE, flat};
use crate::support::*;

/// Starts the server again with TLS.
fn secure(site: &mut Site, flags: &[&str], authority: &Path) {
    site.kill();
    site.flags.extend(flags.iter().map(|&flag| flag.to_owned()));
    site.serve();
    site.reach_at(&site.url.replace("http://127.0.0.1", "https://localhost"), authority);
}

/// Returns the command, and the path of the consent page that it names.
fn begin_login(site: &Site, cli: &Terminal) -> (Process, String) {
    let mut login = cli.start(&format!("login {}", cli.hostname));
    login.answer("Only 'yes'", "yes").says("will now wait");
    let path = flat(&login.output()).split(' ').find_map(|word| Some(word.strip_prefix(&site.api.url)?.to_owned()));
    (login, path.unwrap())
}

#[test]
fn login_works_in_a_browser_with_a_self_signed_certificate() {
    story(|setup| {
        let mut site = Site::start(setup, &[]);
        let authority = site.path("data/tls/ca.pem");
        secure(&mut site, &["--tls-self-signed"], &authority);
        assert_has(&site.server().output(), &format!("export SSL_CERT_FILE={}", authority.display()));
        let (mut cli, workspace) = (Terminal::new(&site), site.workspace("app"));
        cli.write(&workload("hello")).put("backend.tf", site.pages().copy(&workspace.page("/cli"), "block"));
        cli.fails("init", "certificate signed by unknown authority");
        std::fs::write(
            cli.home().join("ca.pem"),
            send(site.api.client.get(format!("{}/tls/ca.pem", site.api.url))).body,
        )
        .unwrap();
        cli.trust(&cli.home().join("ca.pem"));
        cli.fails("init", "Required token could not be found");

        let (mut login, consent) = begin_login(&site, &cli);
        browse(&site, "login.js", json!({"consent": consent}));
        assert_has(&login.exits_with(0), "Success!");
        assert_eq!(site.audit().last().unwrap(), "admin token.create");
        cli.run("init");
        cli.prints("apply -auto-approve", "1 added");
        assert_eq!(workspace.resources(), ["greeting"]);

        // The certificate outlives a restart, and the token does not outlive its revocation.
        secure(&mut site, &[], &authority);
        assert_eq!(cli.run("output -raw greeting"), "hello, world");
        let user = text(&site.api.get("account/details").ok()["data"]["id"]);
        let tokens = site.api.all(&format!("users/{user}/authentication-tokens"));
        let token = tokens.iter().find(|token| token["attributes"]["description"] == "Command line login").unwrap();
        site.api.delete(&format!("authentication-tokens/{}", text(&token["id"]))).ok();
        cli.fails("plan", "unauthorized");
    });
}

#[test]
fn an_own_certificate_serves_the_cli_and_a_worker() {
    story(|setup| {
        let mut site = Site::start(setup, &["--workers", "0"]);
        let ((certificate, key), (_, other_key)) =
            (nginx::certificate(&site, "own"), nginx::certificate(&site, "other"));
        let [certificate, key, other_key] = [&certificate, &key, &other_key].map(|path| path.to_str().unwrap());
        site.kill();
        for (files, words) in [
            ([certificate, other_key], "does not go with"),
            ([key, key], "has no certificate"),
            ([certificate, certificate], "has no private key"),
            (["missing.pem", key], "Cannot read --tls-cert missing.pem"),
        ] {
            let refusal = outcome(site.serve_command().args(["--tls-cert", files[0], "--tls-key", files[1]]), "");
            assert_has(&refusal.unwrap_err(), words);
        }
        site.serve();
        secure(&mut site, &["--tls-cert", certificate, "--tls-key", key], certificate.as_ref());
        let _worker = site.worker_via(&site.api.url, "far", &["--ca-file", certificate]);

        let mut cli = Terminal::new(&site);
        cli.trust(certificate.as_ref());
        cli.environment.push((format!("TF_TOKEN_{}", cli.hostname), site.api.token.clone()));
        cli.write(&workload("hello")).connect(REMOTE, "name = \"app\"").run("init");
        cli.prints("apply -auto-approve", "1 added");
        assert_eq!(site.existing("app").resources(), ["greeting"]);
    });
}

#[test]
fn everything_works_behind_nginx() {
    story(|setup| {
        let (port, gate) = (free_port(), slow::Gate::closed());
        let url = format!("https://localhost:{port}");
        let mut site = Site::start(setup, &["--url", &url, "--sandbox-mount", gate.mount()]);
        let (_nginx, authority) = nginx::in_front_of(&site, port);
        site.reach_at(&url, &authority);
        let mut cli = Terminal::new(&site);
        cli.trust(&authority);
        let (mut login, consent) = begin_login(&site, &cli);
        let back = site.pages().submit(&consent, &[]);
        // The command may stop listening before it has answered.
        drop(site.api.client.get(back.header("location")).send());
        assert_has(&login.exits_with(0), "Success!");

        // More than nginx takes by default, and a log that must arrive while the apply runs.
        let noise: Vec<_> = (0..200_000_u32).flat_map(|n| workspace::md5(n.to_string()).into_bytes()).collect();
        let files = files::provisioning(&format!("echo first half; cat {}/gate", gate.mount())).with("noise", noise);
        cli.write(&files).connect(CLOUD, "name = \"app\"").run("init");
        let mut apply = cli.start("apply -auto-approve");
        apply.says("(local-exec): first half");
        gate.let_through();
        assert_has(&apply.exits_with(0), "1 added");
        cli.run("taint terraform_data.step");
        assert_eq!(site.existing("app").resources(), ["step!"]);
    });
}

#[test]
fn a_login_code_goes_only_to_a_cli_and_works_once() {
    story_per_database(|setup| {
        let site = Site::start(setup, &[]);
        // The pair in RFC 7636, appendix B.
        let (verifier, challenge) =
            ("dBjftJeZ4CVP-mB92K27uhbUJU1p1r_wW1gFWFOEjXk", "E9Melhoa2OwvFrEMTJguCHaoeK1t8URWbuGJSstw-cM");
        let (pages, back) = (site.pages(), "http://localhost:10003/login");
        let good = format!(
            "/app/settings/authorize?client_id=terraform-cli&response_type=code&state=a%26b&code_challenge={challenge}&code_challenge_method=S256&redirect_uri={back}"
        );
        for (part, wrong, field) in [
            ("localhost", "example.com", "redirect_uri"),
            ("localhost:10003", "localhost:10003@example.com", "redirect_uri"),
            ("10003", "8080", "redirect_uri"),
            ("S256", "plain", "code_challenge_method"),
            ("terraform-cli", "other", "client_id"),
        ] {
            pages.get(&good.replace(part, wrong)).is_refused(400, field);
            pages.submit(&good.replace(part, wrong), &[]).is_refused(400, field);
        }
        let location = pages.submit(&good, &[]).header("location").to_owned();
        let code = location.strip_prefix(&format!("{back}?code=")).unwrap().strip_suffix("&state=a%26b").unwrap();
        let exchange = |verifier, back| {
            let form = [
                ("grant_type", "authorization_code"),
                ("code", code),
                ("code_verifier", verifier),
                ("redirect_uri", back),
            ];
            send(site.api.client.post(format!("{}/oauth/token", site.url)).form(&form))
        };
        assert_eq!(api::Api::new(&site.url, code).get("account/details").status, 401);
        exchange("a guess", back).is_refused(400, "invalid_grant");
        exchange(verifier, "http://localhost:10004/login").is_refused(400, "invalid_grant");
        let token = text(&exchange(verifier, back).ok()["access_token"]);
        assert_eq!(api::Api::new(&site.url, &token).attributes("account/details")["username"], "admin");
        exchange(verifier, back).is_refused(400, "invalid_grant");
    });
}
