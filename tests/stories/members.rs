//! Joining an organization, and leaving it.

use std::io::Read;

use crate::support::mail::Mailbox;
use crate::support::pages::Pages;
use crate::support::people::MEMBERSHIPS;
use crate::support::site::PASSWORD;
use crate::support::*;

const GONE: &str = "used, withdrawn or has expired";

fn join(site: &Site, link: &str, name: &str) -> api::Answer {
    Pages::signed_out(&site.url).post(link, &[("username", name), ("password", PASSWORD)])
}

#[test]
fn an_invitation_works_once_and_only_the_mailed_link_verifies_an_address() {
    story_per_database(|setup| {
        let mailbox = Mailbox::start();
        let (site, verified) = (mailbox.site(setup), "Email verified");
        let (workspace, nobody) = (site.workspace("app"), Pages::signed_out(&site.url));
        let team = site.team_on("readers", &workspace.id, "read");
        let (_, shown) = site.invite(" Mailed@example.com ", &[&team]);
        let mailed = mailbox.link_for(&site, "Mailed@example.com");
        assert_eq!(site.traces_of(shown.rsplit('/').next().unwrap()), [""; 0]);
        site.api.invite("mailed@example.com", &[]).is_refused(422, "has been invited");
        assert_has(&nobody.read(&mailed), "Join acme");
        join(&site, &mailed, "admin").is_refused(422, "already in use");
        let newcomer = nobody.following(&join(&site, &mailed, "mailed"));
        assert_has(&newcomer.read(&workspace.page("")), "Latest runs");
        assert_has(&newcomer.read("/app/settings/account"), verified);
        for spent in [&mailed, &shown, "/invitations/guessed"] {
            join(&site, spent, "another").is_refused(409, GONE);
        }

        let (_, shown) = site.invite("handed@example.com", &[]);
        mailbox.link_for(&site, "handed@example.com");
        let handed = nobody.following(&join(&site, &format!("{shown}?proof=00"), "handed"));
        assert_lacks(&handed.read("/app/settings/account"), verified);
        handed.submit("/app/settings/account", &[("change", "send-proof")]);
        let link = mailbox.link_for(&site, "handed@example.com");
        let proof = [("change", "prove"), ("proof", link.split_once("proof=").unwrap().1)];
        newcomer.submit("/app/settings/account", &proof).is_refused(409, "for another account");
        assert_eq!(handed.submit("/app/settings/account", &proof).status, 303);
        assert_has(&handed.read("/app/settings/account"), verified);
        assert_eq!(site.api.each(&format!("{MEMBERSHIPS}?filter[status]=active"), "email").len(), 3);
    });
}

#[test]
fn an_invitation_ends_with_time_with_a_new_link_and_with_its_senders_rights() {
    story_per_database(|setup| {
        let site = Site::start(setup, &["--workers", "0"]);
        let (id, first) = site.invite("late@example.com", &[]);
        site.sql("UPDATE memberships SET expires_at = '2020-01-01T00:00:00+00:00' WHERE user_id IS NULL");
        join(&site, &first, "late").is_refused(409, GONE);
        let second = site.api.post(&format!("organization-memberships/{id}/actions/resend"), json!({})).ok();
        join(&site, &first, "late").is_refused(409, GONE);
        assert_eq!(
            join(&site, &text(&second["data"]["attributes"]["invitation-url"]).replace(&site.url, ""), "late").status,
            303
        );

        let leaving = site.member("leaving", &[&site.owners()]);
        let back_door = leaving.api.invite("back@example.com", &[&site.owners()]).ok();
        site.api.roster("DELETE", &site.owners(), "leaving").ok();
        let link = text(&back_door["data"]["attributes"]["invitation-url"]).replace(&site.url, "");
        join(&site, &link, "back").is_refused(409, GONE);

        // An address that is known to be someone's needs no link.
        let (known, (id, _)) = (site.outsider("known"), site.invite("known@example.com", &[]));
        assert_has(&known.pages.read("/app"), "You are invited to <strong>acme");
        leaving.pages.submit(&format!("/app/settings/invitations/{id}"), &[]).is_refused(409, GONE);
        assert_eq!(
            known.pages.submit(&format!("/app/settings/invitations/{id}"), &[]).header("location"),
            "/app/acme/workspaces"
        );
    });
}

#[test]
fn the_last_owner_stays_even_if_two_remove_each_other_at_once() {
    story_per_database(|setup| {
        let site = Site::start(setup, &["--workers", "0"]);
        let (owners, own) = (site.owners(), text(&site.api.all(MEMBERSHIPS)[0]["id"]));
        site.invite("invited@example.com", &[&owners]);
        site.api.roster("DELETE", &owners, "admin").is_refused(409, "last owner");
        site.api.delete(&format!("organization-memberships/{own}")).is_refused(409, "last owner");
        site.api.delete(&format!("teams/{owners}")).is_refused(409, "cannot be deleted");
        site.api.patch(&format!("teams/{owners}"), json!({"name": "former"})).is_refused(422, "keeps its name");

        let other = site.member("other", &[&owners]);
        let statuses = std::thread::scope(|scope| {
            let remove = |(api, name): (&api::Api, _)| api.roster("DELETE", &owners, name).status;
            [(&site.api, "other"), (&other.api, "admin")]
                .map(|pair| scope.spawn(move || remove(pair)))
                .map(|one| one.join().unwrap())
        });
        assert_eq!(statuses.iter().filter(|&&status| status == 204).count(), 1, "{statuses:?}");
        assert_eq!(site.api.attributes(&format!("teams/{owners}"))["users-count"], 1);
    });
}

#[test]
fn removing_or_suspending_someone_ends_everything_that_they_had() {
    story_per_database(|setup| {
        let site = Site::start(setup, &["--workers", "0"]);
        let (workspace, root) = (site.workspace("app"), site.site_admin());
        let (team, run) = (site.team_on("writers", &workspace.id, "write"), workspace.upload(&workload("hello")).run());
        run.act("cancel").ok();
        for (name, status) in [("unseated", 404), ("removed", 404), ("suspended", 401)] {
            let person = site.member(name, &[&team]);
            let token = person.api.team_token(&team);
            let log = text(&person.api.attributes(&run.phase_path("plan"))["log-read-url"]);
            let reach = || {
                [
                    person.api.get(&workspace.path("")).status,
                    token.get(&workspace.path("")).status,
                    api::send(site.api.client.get(&log)).status,
                ]
            };
            assert_eq!(reach(), [200; 3]);
            let mut live = person.pages.request("GET", &format!("{}/events", run.page)).send().unwrap();
            live.read_exact(&mut [0; 5]).unwrap();
            match name {
                "unseated" => site.api.roster("DELETE", &team, name).ok(),
                "removed" => site.api.delete(&format!("organization-memberships/{}", person.membership)).ok(),
                _ => root.api.post(&format!("admin/users/{}/actions/suspend", person.id), json!({})).ok(),
            };
            assert_eq!(reach(), [status, 401, 404], "{name}");
            assert_ne!(person.pages.get(&run.page).status, 200);
            live.read_to_end(&mut Vec::new()).unwrap();
        }
        let again = [("username", "suspended"), ("password", PASSWORD)];
        Pages::signed_out(&site.url).post("/sign-in", &again).is_refused(409, "suspended");
    });
}

#[test]
fn what_someone_set_going_with_a_shared_token_stops_when_they_leave() {
    story(|setup| {
        let site = Site::start(setup, &[]);
        let workspace = site.workspace_with(json!({"name": "app", "required-approvals": 1}));
        let (owners, writers) = (site.owners(), site.team_on("writers", &workspace.id, "write"));
        let leaving = site.member("leaving", &[&owners]);
        let token = leaving.api.team_token(&owners);
        let invitation = token.invite("back@example.com", &[&owners]).ok();
        workspace.seen_by(&token).upload(&workload("hello")).apply().reaches("confirmed");
        let announced = token.post(&workspace.path("/configuration-versions"), json!({})).ok();
        site.api.delete(&format!("organization-memberships/{}", leaving.membership)).ok();

        let link = text(&invitation["data"]["attributes"]["invitation-url"]).replace(&site.url, "");
        join(&site, &link, "back").is_refused(409, GONE);
        let upload = site.api.client.put(text(&announced["data"]["attributes"]["upload-url"]));
        assert_eq!(api::send(upload.body(workload("hello").archive())).status, 404);
        let run = workspace.last_run();
        run.act("approve").ok();
        assert_has(&run.reaches("canceled").reason(), "leaving asked for the apply, and may no longer");
        assert_eq!(workspace.state(), Value::Null);

        let managers = site.team_with("managers", &["manage-teams"]);
        let token = site.member("manager", &[&managers]).api.team_token(&writers);
        token.get(&workspace.path("")).ok();
        site.api.roster("DELETE", &managers, "manager").ok();
        assert_eq!(token.get(&workspace.path("")).status, 401);
    });
}

#[test]
fn an_address_that_is_only_typed_or_was_given_up_earns_nothing() {
    story_per_database(|setup| {
        let site = Site::start(setup, &["--workers", "0"]);
        let (impostor, former, root) = (site.member("impostor", &[]), site.outsider("former"), site.site_admin());
        impostor.api.patch("account/update", json!({"email": "hire@example.com"})).ok();
        site.api.roster("POST", &site.owners(), "hire@example.com").is_refused(422, "not a member here");

        former.api.patch("account/update", json!({"email": "moved@example.com"})).ok();
        let (id, link) = site.invite("former@example.com", &[]);
        former.pages.submit(&format!("/app/settings/invitations/{id}"), &[]).is_refused(409, GONE);

        root.api.patch("admin/sign-in-settings", json!({"allowed-domains": ["example.com"]})).ok();
        join(&site, &link, "handed").is_refused(409, "must be verified");
        site.sql("UPDATE users SET site_admin = true WHERE name = 'admin'");
        assert_eq!(join(&site, &link, "handed").status, 303);
    });
}
