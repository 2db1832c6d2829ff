//! Private repositories on a real Gitea.

use super::git::commit_of;
use crate::support::gitea::{Gitea, make_key};
use crate::support::*;

fn site_trusting(gitea: &Gitea, setup: Setup) -> Site {
    let mut site = Site::empty(setup, &["--outbound-allow", "127.0.0.0/8", "--git-poll", "1s"]);
    site.environment.push(("SSL_CERT_FILE", gitea.certificate()));
    site.open()
}

#[test]
fn https_takes_a_token_and_brings_submodules_when_asked() {
    let gitea = Gitea::start();
    let (app, modules) = (gitea.private_repository("app"), gitea.private_repository("modules"));
    let pinned = modules.push_old(&workload("hello"));
    modules.push_old(&workload("slow"));
    app.add_submodule("vendor/hello", "../modules.git", &pinned);
    story(|setup| {
        app.push_old(&config(r#"module "hello" { source = "./vendor/hello" }"#));
        let site = site_trusting(&gitea, setup);
        let workspace = site
            .workspace_with(json!({"name": "app", "vcs-repo": {"identifier": format!("{}/team/app.git", gitea.url)}}));
        workspace.run().fails_with("give the workspace a token");
        workspace.update(json!({"vcs-repo": {"token": "canary-wrong"}}));
        workspace.run().fails_with("the server refused the token");
        workspace.update(json!({"vcs-repo": {"token": format!("{}\r\n", gitea.token)}}));
        workspace.run().is_empty();

        workspace.update(json!({"vcs-repo": {"ingress-submodules": true}}));
        let pushed = app.push(&Files::default().with("note.txt", format!("{setup:?}")), "Over HTTPS");
        assert_eq!(commit_of(&workspace.run_number(4).confirm("+1 ~0 -0").reaches("applied"), &site)["sha"], pushed);
        assert_lacks(
            &(workspace.attributes().to_string() + &site.pages().read(&workspace.page("/settings"))),
            &gitea.token,
        );
        assert_eq!([site.traces_of("canary-"), site.traces_of(&gitea.token)].concat(), [""; 0]);

        let untrusting = Site::start(setup, &["--outbound-allow", "127.0.0.0/8"]);
        let remote = json!({"identifier": format!("{}/team/app.git", gitea.url), "token": gitea.token});
        untrusting.workspace_with(json!({"name": "app", "vcs-repo": remote})).run().fails_with("certificate");
    });
}

#[test]
fn ssh_takes_a_key_and_only_a_pinned_host() {
    let (gitea, keys) = (Gitea::start(), tempfile::tempdir().unwrap());
    let (app, (wrong_key, wrong_host)) = (gitea.private_repository("app"), make_key(keys.path().join("wrong")));
    let key = gitea.deploy_key("app");
    story(|setup| {
        app.push_old(&workload("hello"));
        let site = site_trusting(&gitea, setup);
        let remote = json!({"identifier": format!("{}/team/app.git", gitea.ssh_url), "ssh-private-key": wrong_key, "ssh-host-keys": wrong_host});
        let workspace = site.workspace_with(json!({"name": "app", "vcs-repo": remote}));
        assert_has(&workspace.run().fails_with("is not one that this workspace pins").reason(), "host key, SHA256:");
        workspace.update(
            json!({"vcs-repo": {"ssh-host-keys": format!("# a comment\r\n[127.0.0.1]:22 {}", gitea.host_key())}}),
        );
        workspace.run().fails_with("refused the SSH key");
        workspace.update(json!({"vcs-repo": {"ssh-private-key": key.trim().replace('\n', "\r\n")}}));
        workspace.run().would_change("+1 ~0 -0");

        let pushed = app.push(&Files::default(), "Over SSH");
        assert_eq!(commit_of(&workspace.run_number(4).reaches("planned"), &site)["sha"], pushed);
        assert_eq!(site.traces_of(key.lines().nth(3).unwrap()), [""; 0]);
    });
}
