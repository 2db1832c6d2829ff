//! Signing in through a provider: a real Gitea, and stand-ins for GitHub, GitLab and a provider that lies.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD as BASE64;
use hmac::{Hmac, KeyInit, Mac};
use sha2::{Digest, Sha256};

use crate::support::api::Answer;
use crate::support::gitea::Gitea;
use crate::support::http::Mock;
use crate::support::pages::Pages;
use crate::support::*;

const FLAGS: &[&str] = &["--workers", "0", "--outbound-allow", "127.0.0.1"];
const PROVIDERS: &str = "admin/sign-in-providers";
const FOREIGN: &str = "not started in this browser";
const SECRET: &str = "client-canary";

/// A browser on its way to the provider.
struct Trip {
    browser: Pages,
    address: String,
}

impl Trip {
    fn begin(from: &Pages, path: &str) -> Self {
        let answer = from.get(path);
        let mut browser = from.following(&answer);
        browser.cookie += &format!("; {}", from.cookie);
        Self { browser, address: answer.header("location").to_owned() }
    }

    fn parameter(&self, name: &str) -> String {
        reqwest::Url::parse(&self.address).unwrap().query_pairs().find(|(key, _)| key == name).unwrap().1.into()
    }

    /// With any code, for a stand-in.
    fn come_back(&self) -> Answer {
        let path = reqwest::Url::parse(&self.parameter("redirect_uri")).unwrap().path().to_owned();
        self.browser.get(&format!("{path}?code=any&state={}", self.parameter("state")))
    }
}

/// A server that answers each path with the JSON that was last set for it.
struct StandIn(Mock, Arc<Mutex<BTreeMap<String, Value>>>);

impl StandIn {
    fn start() -> Self {
        let answers = Arc::new(Mutex::new(BTreeMap::<String, Value>::new()));
        let shared = answers.clone();
        let answer = move |path: &str| match shared.lock().unwrap().get(path.trim_end_matches("?per_page=100&page=1")) {
            Some(value) => ("200 OK\r\nContent-Type: application/json".to_owned(), value.to_string().into_bytes()),
            None => ("404 Not Found".to_owned(), Vec::new()),
        };
        Self(Mock::start(answer), answers)
    }

    fn says(&self, path: &str, value: Value) {
        self.1.lock().unwrap().insert(path.to_owned(), value);
    }

    fn provider(&self, kind: &str) -> Value {
        json!({"name": kind, "kind": kind, "url": self.0.url, "client-id": "terrace", "client-secret": SECRET, "open": true})
    }
}

fn name_of(site: &Site, answer: &Answer) -> String {
    let page = Pages::signed_out(&site.url).following(answer).read("/app/settings/account");
    page.split(r#"name="username" type="text" value=""#).nth(1).unwrap().split('"').next().unwrap().to_owned()
}

fn team_following(site: &Site, name: &str, group: &str) -> impl Fn() -> Value + use<> {
    let (api, path) = (site.api.clone(), format!("teams/{}", site.team(name)));
    api.patch(&path, json!({"sso-team-id": group})).ok();
    move || api.attributes(&path)["users-count"].take()
}

#[test]
fn gitea_signs_people_in_and_its_groups_decide_their_teams() {
    story_per_database(|setup| {
        let (gitea, mut site) = (Gitea::start(), Site::empty(setup, FLAGS));
        site.environment.push(("SSL_CERT_FILE", gitea.certificate()));
        let site = site.open();
        let (root, nobody) = (site.site_admin(), Pages::signed_out(&site.url));
        let callback = format!("{}/sign-in/gitea/callback", site.url);
        let app = gitea.post(
            "user/applications/oauth2",
            json!({"name": "Terrace", "redirect_uris": [callback], "confidential_client": true}),
        );
        let settings = json!({
            "name": "gitea", "label": "Gitea", "url": format!("{}/.well-known/openid-configuration", gitea.url), "scopes": "openid profile email groups",
            "client-id": app["client_id"], "client-secret": app["client_secret"],
        });
        let provider = format!("{PROVIDERS}/{}", root.api.create(PROVIDERS, settings));
        assert_eq!(site.traces_of(&text(&app["client_secret"])), [""; 0]);
        ["engineer", "visitor"].into_iter().for_each(|name| gitea.user(name));
        gitea.post("orgs", json!({"username": "company"}));
        let group =
            gitea.post("orgs/company/teams", json!({"name": "Platform", "permission": "read", "units": ["repo.code"]}));
        let seat = format!("teams/{}/members/engineer", group["id"]);
        gitea.call("PUT", &seat, json!({}));
        let (platform, by_hand) = (team_following(&site, "platform", "company:Platform"), site.team("by hand"));
        let depart = |name, next: &str| {
            let trip = Trip::begin(&nobody, &format!("/sign-in/gitea?next={next}"));
            (gitea.authorize(name, &trip.address).replace(&site.url, ""), trip)
        };
        let sign_in = |name, next: &str| {
            let (back, trip) = depart(name, next);
            trip.browser.get(&back)
        };

        sign_in("engineer", "").is_refused(409, "Ask for an invitation");
        let (_, invitation) = site.invite("elsewhere@example.com", &[&by_hand]);
        browser::browse(&site, "single_sign_on.js", json!({"invitation": invitation}));
        assert_eq!(platform(), 1);

        let (back, trip) = depart("engineer", "//elsewhere.example");
        assert_eq!(trip.parameter("code_challenge_method"), "S256");
        nobody.get(&back).is_refused(409, FOREIGN);
        Trip::begin(&nobody, "/sign-in/gitea").browser.get(&back).is_refused(409, FOREIGN);
        trip.come_back().is_refused(409, "refused the code");
        assert_eq!(trip.browser.get(&back).header("location"), "/app");
        trip.browser.get(&back).is_refused(409, "refused the code");
        // A stolen code is useless with another trip's state, because of PKCE.
        let ((stolen, victim), thief) = (depart("engineer", ""), Trip::begin(&nobody, "/sign-in/gitea"));
        thief
            .browser
            .get(&stolen.replace(&victim.parameter("state"), &thief.parameter("state")))
            .is_refused(409, "refused the code");

        gitea.call("DELETE", &seat, json!({}));
        gitea.call("PATCH", "admin/users/engineer", json!({"login_name": "engineer", "email": "admin@example.com"}));
        assert_eq!(name_of(&site, &sign_in("engineer", "")), "engineer");
        assert_eq!(
            (platform(), site.api.attributes(&format!("teams/{by_hand}"))["users-count"].take()),
            (json!(0), json!(1))
        );

        root.api.patch(&provider, json!({"open": true, "required-group": "company"})).ok();
        sign_in("visitor", "").is_refused(409, "not in the group");
        root.api.patch(&provider, json!({"required-group": ""})).ok();
        assert_eq!(sign_in("visitor", "/app/organizations").header("location"), "/app/organizations");
    });
}

#[test]
fn a_forged_token_or_an_unverified_email_opens_no_account() {
    story_per_database(|setup| {
        let (site, liar) = (Site::start(setup, FLAGS), StandIn::start());
        let (root, nobody, url) = (site.site_admin(), Pages::signed_out(&site.url), &liar.0.url);
        root.api.post(PROVIDERS, liar.provider("oidc")).is_refused(422, "does not answer as an OpenID provider");
        liar.says("/keys", json!({"keys": []}));
        liar.says("/.well-known/openid-configuration", json!({
            "issuer": format!("{url}/"), "authorization_endpoint": format!("{url}/authorize"), "token_endpoint": format!("{url}/token"),
            "jwks_uri": format!("{url}/keys"), "response_types_supported": ["code"], "subject_types_supported": ["public"],
            "id_token_signing_alg_values_supported": ["HS256", "none"],
        }));
        let provider = root.api.create(PROVIDERS, liar.provider("oidc"));
        root.api
            .patch(&format!("{PROVIDERS}/{provider}"), json!({"url": site.url}))
            .is_refused(422, "client-secret is required");
        let attempt = |trip: Trip, algorithm: &str, key: &str, changes: Value| {
            let mut claims = json!({
                "iss": format!("{url}/"), "aud": "terrace", "sub": "1", "iat": 1, "exp": 9_999_999_999_u64, "nonce": trip.parameter("nonce"),
                "email": "admin@example.com", "email_verified": true, "preferred_username": "admin",
            });
            claims.as_object_mut().unwrap().extend(changes.as_object().unwrap().clone());
            let signed = [json!({"alg": algorithm}), claims].map(|part| BASE64.encode(part.to_string())).join(".");
            let signature =
                Hmac::<Sha256>::new_from_slice(key.as_bytes()).unwrap().chain_update(&signed).finalize().into_bytes();
            let id_token =
                format!("{signed}.{}", if algorithm == "none" { String::new() } else { BASE64.encode(signature) });
            liar.says("/token", json!({"access_token": "a", "token_type": "bearer", "id_token": id_token}));
            trip.come_back()
        };
        let trip = || Trip::begin(&nobody, "/sign-in/oidc");
        let honest = |changes| attempt(trip(), "HS256", SECRET, changes);
        attempt(trip(), "HS256", "another key", json!({})).is_refused(409, "ID token is not valid");
        attempt(trip(), "none", "", json!({})).is_refused(409, "ID token");
        for lie in [
            json!({"nonce": "replayed"}),
            json!({"exp": 2}),
            json!({"aud": "another"}),
            json!({"iss": "http://another.example"}),
        ] {
            honest(lie).is_refused(409, "ID token is not valid");
        }
        honest(json!({"email_verified": false})).is_refused(409, "not verified on both sides");
        let squatter = site.outsider("squatter");
        squatter.api.patch("account/update", json!({"email": "victim@example.com"})).ok();
        honest(json!({"email": "victim@example.com"})).is_refused(409, "not verified on both sides");
        assert_eq!(name_of(&site, &honest(json!({}))), "admin");
        honest(json!({"sub": "2"})).is_refused(422, "already linked to another");
        assert_eq!(name_of(&site, &honest(json!({"sub": "2", "email": "namesake@example.com"}))), "admin-2");

        root.api.patch("admin/sign-in-settings", json!({"allowed-domains": ["example.org"]})).ok();
        honest(json!({"sub": "3", "email": "a@example.com"})).is_refused(409, "not open to addresses");
        honest(json!({"sub": "3", "email": "a@example.org", "email_verified": false}))
            .is_refused(409, "has not verified");

        assert_eq!(squatter.pages.get("/sign-in/oidc?link=guessed").status, 403);
        let linking = || Trip::begin(&squatter.pages, &format!("/sign-in/oidc?link={}", squatter.pages.form_token()));
        attempt(linking(), "HS256", SECRET, json!({})).is_refused(409, "linked to someone else");
        assert_eq!(
            name_of(&site, &attempt(linking(), "HS256", SECRET, json!({"sub": "4", "email_verified": false}))),
            "squatter"
        );
        assert_eq!(squatter.pages.submit("/app/settings/account", &[("unlink", "oidc")]).status, 303);
        assert_lacks(&squatter.pages.read("/app/settings/account"), "Unlink");
    });
}

#[test]
fn github_and_gitlab_sign_people_in_through_oauth2() {
    story_per_database(|setup| {
        let (site, forge) = (Site::start(setup, FLAGS), StandIn::start());
        let (root, nobody) = (site.site_admin(), Pages::signed_out(&site.url));
        ["github", "gitlab"].into_iter().for_each(|kind| _ = root.api.create(PROVIDERS, forge.provider(kind)));
        let teams = [
            ("hub", "github:company/platform"),
            ("lab", "gitlab:company/platform"),
            ("unprefixed", "company/platform"),
        ];
        let teams = teams.map(|(name, group)| team_following(&site, name, group));

        forge.says("/login/oauth/access_token", json!({"error": "bad_verification_code"}));
        Trip::begin(&nobody, "/sign-in/github").come_back().is_refused(409, "bad_verification_code");
        forge.says(
            "/login/oauth/access_token",
            json!({"access_token": "gho_a", "token_type": "bearer", "scope": "read:org,user:email"}),
        );
        forge.says("/api/v3/user", json!({"id": 7, "login": "Engineer"}));
        let emails = [("engineer@example.com", true), ("admin@example.com", false)];
        forge.says(
            "/api/v3/user/emails",
            emails.map(|(email, is)| json!({"email": email, "primary": is, "verified": is})).into(),
        );
        forge.says("/api/v3/user/orgs", json!([{"login": "Company"}]));
        forge.says(
            "/api/v3/user/teams",
            (0..100).map(|n| json!({"slug": format!("t{n}"), "organization": {"login": "Company"}})).collect(),
        );
        forge.says(
            "/api/v3/user/teams?per_page=100&page=2",
            json!([{"slug": "platform", "organization": {"login": "Company"}}]),
        );
        let trip = Trip::begin(&nobody, "/sign-in/github");
        assert!(trip.address.starts_with(&format!("{}/login/oauth/authorize?", forge.0.url)));
        assert_eq!(name_of(&site, &trip.come_back()), "Engineer");
        let exchange = forge.0.requests().into_iter().rfind(|request| request.starts_with("POST")).unwrap();
        let verifier = exchange.split("code_verifier=").nth(1).unwrap().split('&').next().unwrap();
        assert_eq!(BASE64.encode(Sha256::digest(verifier)), trip.parameter("code_challenge"));
        assert_eq!(teams.each_ref().map(|count| count()), [1, 0, 0]);
        let known = site
            .sql("SELECT k.email FROM known_emails k JOIN users ON user_id = id WHERE name = 'Engineer' ORDER BY 1");
        assert_eq!(known, ["7+engineer@users.noreply.127.0.0.1", "engineer@example.com"]);

        forge.says("/oauth/token", json!({"access_token": "a", "token_type": "Bearer", "expires_in": 7200}));
        forge.says("/oauth/userinfo", json!({"sub": "8", "nickname": "lab", "email": "lab@example.com", "email_verified": true, "groups": ["company/platform"]}));
        forge.says("/api/v4/user/emails", json!([{"email": "old@example.com", "confirmed_at": null}]));
        assert_eq!(name_of(&site, &Trip::begin(&nobody, "/sign-in/gitlab").come_back()), "lab");
        assert_eq!(teams.each_ref().map(|count| count()), [1, 1, 0]);
    });
}

#[test]
fn a_provider_on_loopback_is_not_contacted_unless_it_is_allowed() {
    let (site, provider) =
        (Site::start(Setup { engine: "tofu", postgres: false }, &["--workers", "0"]), StandIn::start());
    site.site_admin().api.post(PROVIDERS, provider.provider("oidc")).is_refused(422, "--outbound-allow");
    assert_eq!(provider.0.requests(), [""; 0]);
}
