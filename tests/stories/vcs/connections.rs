//! Making connections, and keeping their tokens alive.

use crate::support::api::{Api, send};
use crate::support::host::Host;
use crate::support::process::{command, succeed};
use crate::support::scene::{SUMMARY, Scene, touched};
use crate::support::stand_in::{Brand, StandIn, TOKEN};
use crate::support::*;

const CLIENTS: &str = "organizations/acme/oauth-clients";

/// Returns the path at Terrace to which the service sends the browser back.
fn authorize(scene: &Scene<StandIn>, pages: &pages::Pages) -> String {
    let page = scene.connection.replace("oauth-clients", "/app/acme/vcs");
    let away = pages.get(&format!("{page}/authorize?csrf={}", pages.form_token()));
    send(scene.site.api.client.get(away.header("location"))).header("location").replace(&scene.site.url, "")
}

fn with_application(setup: Setup, brand: Brand) -> Scene<StandIn> {
    let mut scene = Scene::unconnected(setup, StandIn::start(brand), &["--workers", "0"]);
    let ([key, secret], mut given) =
        (scene.host.application(&format!("{}/app/settings/vcs-callback", scene.site.url)), scene.host.credential());
    (given["oauth-token-string"], given["key"], given["secret"]) = (Value::Null, key.into(), secret.into());
    scene.connect(given);
    scene
}

#[test]
fn two_servers_never_spend_a_refresh_token_twice() {
    let scene = with_application(Setup { engine: "tofu", postgres: true }, Brand::Bitbucket);
    let (site, pages, address) = (&scene.site, scene.site.pages(), format!("127.0.0.1:{}", free_port()));
    scene.host.world().token_life = 1;
    assert_eq!(pages.get(&authorize(&scene, &pages)).status, 303);
    let mut second = site.spawn(site.terrace(&["serve", "--listen", &address]).args(&site.flags));
    second.says("Terrace is listening");
    let (apis, host) = ([site.api.clone(), Api::new(&format!("http://{address}"), &site.api.token)], &scene.host);
    let path = format!("{}/repositories?q=infra", scene.connection);
    let ask = |api: &Api| {
        while host.world().refreshes < 8 {
            assert_eq!(api.each(&path, "identifier"), ["team/infra"]);
        }
    };
    std::thread::scope(|scope| apis.iter().cycle().take(8).for_each(|api| _ = scope.spawn(|| ask(api))));
    let requests = host.count("/access_token");
    assert_eq!(requests, 1 + host.world().refreshes);
}

#[test]
fn an_authorization_is_only_for_whoever_began_it_and_can_be_given_again() {
    story_per_database(|setup| {
        let scene = with_application(setup, Brand::Github);
        let (site, pages, test) = (&scene.site, scene.site.pages(), format!("{}/actions/test", scene.connection));
        site.api.post(&test, json!({})).is_refused(409, "not authorized");
        assert_eq!(site.api.all("organizations/acme/oauth-tokens").len(), 0);
        let back = authorize(&scene, &pages);
        site.member("other", &[&site.owners()]).pages.get(&back).is_refused(409, "You did not start");
        pages.get(&back.replace("state=", "state=A")).is_refused(409, "You did not start");
        pages.get(&back.replace("code-canary", "stolen")).is_refused(409, "invalid_grant");
        pages.get(&format!("{back}&error=access_denied")).is_refused(409, "access_denied");
        assert_eq!(pages.get(&back).status, 303);
        assert_eq!(site.api.each("organizations/acme/oauth-tokens", "service-provider-user"), ["robot"]);

        scene.host.world().access_tokens.clear();
        site.api.post(&test, json!({})).ok();
        scene.host.world().access_tokens.clear();
        scene.host.world().refresh_tokens.clear();
        site.api.post(&test, json!({})).is_refused(409, "Authorize the connection again");
        assert_has(&pages.read("/app/acme/vcs"), "Not working");
        assert_eq!(pages.get(&authorize(&scene, &pages)).status, 303);
        assert_eq!(site.api.attributes(&scene.connection)["last-error"], Value::Null);
    });
}

#[test]
fn a_github_app_signs_for_its_tokens_and_has_one_webhook() {
    story_per_database(|setup| {
        let mut scene = Scene::unconnected(setup, StandIn::start(Brand::Github), &[]);
        let (directory, api) = (tempfile::tempdir().unwrap(), scene.site.api.clone());
        let keygen = |arguments: &[&str]| {
            succeed(command("ssh-keygen").args(["-m", "PEM", "-f"]).arg(directory.path().join("app")).args(arguments))
        };
        keygen(&["-t", "rsa", "-b", "2048", "-N", ""]);
        scene.host.world().public_key = Some(keygen(&["-e"]));
        let key = std::fs::read_to_string(directory.path().join("app")).unwrap();
        let app = |id: &str, key: &str, account: &str| json!({"service-provider": "github_enterprise", "http-url": scene.host.url, "key": id, "private-key": key, "account": account});
        api.post(CLIENTS, app("4242", &key[..400], "")).is_refused(422, "the whole of the app's .pem file");
        api.post(CLIENTS, app("1", &key, "")).is_refused(422, "could not be decoded");
        api.post(CLIENTS, app("4242", &key, "")).is_refused(422, "installed on others, team");
        scene.connect(app(" 4242", &format!("\u{feff}{}", key.replace('\n', "\r\n")), "Team"));
        assert_eq!(api.all(&format!("{}/repositories", scene.connection)).len(), 121);

        scene.follow(json!({"name": "dev", "working-directory": "envs/dev"}));
        scene.sees_the_first_commit();
        scene.host.world().access_tokens.clear();
        let (_, head) = scene.propose("by-app", &touched("envs/dev", "By app"));
        scene.shows(&head, SUMMARY, "success: Planned 1 of 1");
        assert_eq!(
            (scene.host.count("/access_tokens"), scene.site.traces_of(key.lines().nth(3).unwrap())),
            (2, Vec::new())
        );

        scene.host.world().public_key = None;
        scene.host.world().access_tokens.clear();
        api.get(&format!("{}/repositories", scene.connection)).is_refused(409, "uninstalled");
    });
}

#[test]
fn a_connection_is_tried_before_it_is_kept_and_stays_in_its_organization() {
    story_per_database(|setup| {
        let mut scene = Scene::unconnected(setup, StandIn::start(Brand::Bitbucket), &["--workers", "0"]);
        let (api, good) = (scene.site.api.clone(), scene.host.credential());
        let with = |name: &str, value: Value| {
            let mut attributes = good.clone();
            attributes[name] = value;
            attributes
        };
        let other_server = http::Mock::start(|_| ("200 OK".to_owned(), b"<html>private-canary</html>".to_vec()));
        for (name, value, words) in [
            ("oauth-token-string", json!("wrong-canary"), "does not accept"),
            ("oauth-token-string", json!(" "), "Give a token"),
            ("http-url", json!("https://me:password-canary@git.example.com"), "no user name"),
            ("http-url", json!(format!("http://127.0.0.1:{}", free_port())), "cannot be reached"),
            ("http-url", json!(other_server.url), "not what Bitbucket Cloud would send"),
            ("service-provider", json!("ado_services"), "service-provider"),
            ("organization-scoped", json!(false), "every project"),
        ] {
            let answer = api.post(CLIENTS, with(name, value));
            answer.is_refused(422, words);
            assert_lacks(&answer.body, "canary");
        }
        let strict = Site::start(setup, &["--workers", "0"]);
        strict.api.post(CLIENTS, good.clone()).is_refused(422, "--outbound-allow");
        assert_eq!(api.all(CLIENTS).len(), 0);

        scene.connect(with("username", json!("robot@example.com")));
        api.patch(&scene.connection, json!({"http-url": other_server.url})).is_refused(422, "cannot be changed");
        let shown = api.get(&format!("{}?include=oauth_tokens", scene.connection));
        assert_lacks(&shown.body, TOKEN);
        let token = text(&shown.ok()["included"][0]["id"]);
        let remote = json!({"oauth-token-id": token, "identifier": format!(" {}/team/infra.git/", scene.host.url)});
        let workspace = scene.site.workspace_with(json!({"name": "app", "vcs-repo": remote}));
        assert_eq!(workspace.attributes()["vcs-repo"]["identifier"], "team/infra");

        api.post("organizations", json!({"name": "other", "email": "ops@example.com"})).ok();
        api.post("organizations/other/workspaces", json!({"name": "app", "vcs-repo": remote}))
            .is_refused(422, "oauth-token-id");
        api.delete("organizations/acme").is_refused(409, "Delete the VCS connection");
        wait_until("the webhook", || {
            api.all(&format!("{}/webhooks", scene.connection))[0]["attributes"]["is-installed"] == true
        });
        api.delete(&workspace.path("")).ok();
        api.delete(&format!("oauth-tokens/{token}")).ok();
        api.delete("organizations/acme").ok();
        assert_eq!(scene.host.hooks(), 0);
    });
}
