//! The first run, signing in and tokens.

use crate::support::api::{Api, send};
use crate::support::pages::Pages;
use crate::support::site::PASSWORD;
use crate::support::*;

#[test]
fn the_first_run_link_makes_one_admin_who_gets_the_demo() {
    story_per_database(|setup| {
        let mut site = Site::empty(setup, &["--demo"]);
        site.serve();
        let output = site.server().output();
        let link = &output.split_whitespace().find(|word| word.contains("/setup/")).unwrap()[site.url.len()..];
        let visitor = Pages::signed_out(&site.url);
        let submit = |path: &str, password| {
            send(visitor.request("POST", path).form(&[
                ("username", " admin "),
                ("email", "a@example.com"),
                ("password", password),
            ]))
        };
        submit("/setup/guessed", PASSWORD).is_refused(409, "used or replaced");
        submit(link, "short").is_refused(422, "8 to 1024 characters");
        assert_has(submit(link, PASSWORD).header("set-cookie"), "HttpOnly; SameSite=Lax");
        submit(link, PASSWORD).is_refused(409, "used or replaced");

        let api = Api::new(&site.url, &site.admin(&["create-token", "admin"]).unwrap());
        assert_eq!(api.attributes("account/details")["is-site-admin"], true);
        let demo = Workspace::new(&api, &api.get("organizations/demo/workspaces/web-shop").ok()["data"]);
        assert_eq!(demo.run_number(1).reaches("planned").counts("plan"), "+4 ~0 -0");

        // The steps that the demo prints work as printed.
        let clone = site.path("data/demo/web-shop");
        assert_has(&output, clone.to_str().unwrap());
        let steps = "sed -i s/1.0.0/1.1.0/ main.tf && git commit -am 'Try a change' && git push";
        process::succeed(process::command("sh").args(["-c", steps]).current_dir(clone));
        assert_eq!(demo.run_number(2).attributes()["message"], "Try a change");

        site.kill();
        site.serve();
        assert_lacks(&site.server().output(), "/setup/");
        assert_eq!(demo.runs().len(), 2);
    });
}

#[test]
fn signing_in_is_guarded_and_signing_out_ends_the_cookie() {
    story_per_database(|setup| {
        let site = Site::start(setup, &["--workers", "0"]);
        let visitor = Pages::signed_out(&site.url);
        let form = |username, password, next| {
            visitor.request("POST", "/sign-in").form(&[("username", username), ("password", password), ("next", next)])
        };
        for username in ["admin", "unknown"] {
            send(form(username, "wrong password", "")).is_refused(422, "The username or the password is wrong.");
        }
        assert_eq!(send(form("admin", PASSWORD, "").header("origin", "https://elsewhere.example")).status, 403);
        assert_eq!(send(form("admin", PASSWORD, "//elsewhere.example")).header("location"), "/app");
        assert_eq!(
            send(form(" ADMIN@example.com ", PASSWORD, "/app/acme/workspaces")).header("location"),
            "/app/acme/workspaces"
        );

        let pages = site.pages();
        let cookie = pages.cookie.split_once('=').unwrap().1;
        assert_eq!(Api::new(&site.url, cookie).get("account/details").status, 401);
        for secret in [PASSWORD, cookie, &site.api.token] {
            assert_eq!(site.traces_of(secret), [""; 0]);
        }
        assert_eq!(pages.submit("/app/settings/sign-out", &[]).status, 303);
        assert_eq!(pages.get("/app/acme/workspaces").header("location"), "/sign-in?next=%2Fapp%2Facme%2Fworkspaces");
        assert_eq!(site.audit().last().unwrap(), "admin user.sign_out");
        wait_until("guessing to be slowed", || send(form("admin", "another guess", "")).status == 429);
    });
}

#[test]
fn a_token_is_shown_once_and_works_until_it_is_revoked_or_expires() {
    story_per_database(|setup| {
        let site = Site::start(setup, &["--workers", "0"]);
        let tokens =
            format!("users/{}/authentication-tokens", text(&site.api.get("account/details").ok()["data"]["id"]));
        let create = || {
            let created =
                site.api.post(&tokens, json!({"description": "pipeline", "expired-at": "2999-01-01T00:00:00Z"})).ok();
            (text(&created["data"]["id"]), Api::new(&site.url, &text(&created["data"]["attributes"]["token"])))
        };
        let ((revoked_id, revoked), (expired_id, expired)) = (create(), create());
        assert_eq!([&revoked, &expired].map(|api| api.get("organizations/acme").status), [200, 200]);
        assert_lacks(&site.api.get(&tokens).body, &revoked.token);
        site.api.delete(&format!("authentication-tokens/{revoked_id}")).ok();
        site.sql(&format!("UPDATE tokens SET expires_at = created_at WHERE id = '{expired_id}'"));
        assert_eq!([&revoked, &expired].map(|api| api.get("organizations/acme").status), [401, 401]);
        site.api.post(&tokens, json!({"expired-at": "2001-01-01T00:00:00Z"})).is_refused(422, "in the future");

        let mut worker = site.worker_command(&site.url, "impostor");
        assert_has(
            &process::outcome(worker.env("TERRACE_TOKEN", &site.api.token), "").unwrap_err(),
            "does not accept this worker's token",
        );
    });
}
