//! Passwords, and the ways back in.

use crate::support::mail::Mailbox;
use crate::support::pages::Pages;
use crate::support::site::PASSWORD;
use crate::support::*;

const SPENT: &str = "has been used, replaced or has expired";

#[test]
fn a_password_is_changed_or_reset_and_other_browsers_are_signed_out() {
    story_per_database(|setup| {
        let mailbox = Mailbox::start();
        let site = mailbox.site(setup);
        let (nobody, here, elsewhere) = (Pages::signed_out(&site.url), site.pages(), site.pages());
        let change = |current| {
            here.submit(
                "/app/settings/account",
                &[("change", "password"), ("current", current), ("password", "second password")],
            )
        };
        change("a guess").is_refused(422, "current-password is wrong");
        assert_eq!(change(PASSWORD).status, 303);
        assert!(!elsewhere.is_signed_in());
        let elsewhere = Pages::sign_in(&site.url, "admin", "second password");

        let ask = |name| {
            api::send(
                nobody.request("POST", "/forgot-password").header("host", "evil.example").form(&[("username", name)]),
            )
            .body
        };
        assert_eq!(ask("nobody"), ask("ADMIN@example.com"));
        let replaced = mailbox.link_for(&site, "admin@example.com");
        ask("admin");
        let link = mailbox.link_for(&site, "admin@example.com");
        let reset = |link: &str, password| nobody.post(link, &[("password", password)]);
        assert_has(&nobody.read(&link), "Sign in as admin");
        reset(&link, "short").is_refused(422, "8 to 1024");
        assert!(nobody.following(&reset(&link, "third password")).is_signed_in() && !elsewhere.is_signed_in());
        ask("admin");
        let expired = mailbox.link_for(&site, "admin@example.com");
        site.sql("UPDATE tokens SET expires_at = created_at WHERE kind = 'password_reset'");
        for spent in [&replaced, &link, &expired, "/reset-password/guessed"] {
            reset(spent, "fourth password").is_refused(409, SPENT);
        }
        Pages::sign_in(&site.url, "admin", "third password");

        // A stolen API token must not lead to the password.
        site.api.patch("account/update", json!({"email": "thief@example.com"})).ok();
        mailbox.link_for(&site, "thief@example.com");
        ask("admin");
        assert_eq!(site.sql("SELECT id FROM tokens WHERE kind = 'password_reset'"), [""; 0]);
    });
}

#[test]
fn with_passwords_off_the_command_line_still_lets_an_admin_in() {
    story_per_database(|setup| {
        let site = Site::start(setup, &["--workers", "0"]);
        let (root, nobody, off) =
            (site.site_admin(), Pages::signed_out(&site.url), json!({"passwords-enabled": false}));
        let (_, invitation) = site.invite("new@example.com", &[]);
        root.api.patch("admin/sign-in-settings", off.clone()).is_refused(409, "nobody could sign in");
        let provider = root.api.create(
            "admin/sign-in-providers",
            json!({"name": "forge", "kind": "github", "url": site.url, "client-id": "a", "client-secret": "b"}),
        );
        root.api.patch("admin/sign-in-settings", off).ok();
        root.api.delete(&format!("admin/sign-in-providers/{provider}")).is_refused(409, "nobody could sign in");
        assert_lacks(&nobody.read("/sign-in"), "type=\"password\"");
        for path in ["/sign-in", "/forgot-password", &invitation] {
            nobody
                .post(path, &[("username", "root"), ("password", PASSWORD)])
                .is_refused(409, "Passwords are turned off");
        }

        let link = site.admin(&["sign-in-link", "root"]).unwrap();
        assert_has(&nobody.read(&link), "Sign in as root");
        let back = nobody.following(&nobody.post(&link, &[]));
        nobody.post(&link, &[]).is_refused(409, SPENT);
        assert_eq!(
            back.submit("/app/admin/sign-in", &[("passwords", "true"), ("domains", "@Example.org; example.net")])
                .status,
            303
        );
        Pages::sign_in(&site.url, "root", PASSWORD);
        nobody
            .post(&invitation, &[("username", "new"), ("password", PASSWORD)])
            .is_refused(409, "not open to addresses at example.com");
        site.api
            .post("organizations", json!({"name": "more", "email": "a@example.com"}))
            .is_refused(403, "Only site admins");
    });
}

#[test]
fn guessing_at_many_accounts_from_one_address_is_slowed() {
    let site = Site::start(Setup { engine: "tofu", postgres: false }, &["--workers", "0"]);
    let nobody = Pages::signed_out(&site.url);
    let guess = |n: usize| nobody.post("/forgot-password", &[("username", &format!("user-{n}"))]).status;
    assert!((0..1000).any(|n| guess(n) == 429));
}
