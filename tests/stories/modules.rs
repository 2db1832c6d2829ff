//! Modules from a private git server.

use crate::support::gitea::{Gitea, make_key};
use crate::support::*;

#[test]
fn a_private_module_is_fetched_with_the_workspace_s_key() {
    let (gitea, keys) = (Gitea::start(), tempfile::tempdir().unwrap());
    gitea.private_repository("module").push_old(&workload("hello"));
    let (key, (_, wrong_host)) = (gitea.deploy_key("module"), make_key(keys.path().join("wrong")));
    let host = format!("[127.0.0.1]:{}", gitea.ssh_url.rsplit(':').next().unwrap());
    let look_for_key =
        "! grep -rls 'OPENSSH PRIVATE' \"$(dirname \"$TF_CLI_CONFIG_FILE\")\" \"$HOME\" --exclude=step.sh";
    let module = format!("module \"hello\" {{ source = \"git::{}/team/module.git\" }}", gitea.ssh_url);
    story(|setup| {
        let site = Site::start(setup, &[]);
        let workspace = site.workspace("app");
        workspace.upload(&files::provisioning(look_for_key).with("module.tf", &module));
        assert_has(&workspace.run().reaches("errored").log("plan"), "Failed to download module");

        let (all, typed) = ("organizations/acme/ssh-keys", key.trim().replace('\n', "\r\n"));
        let assign = |id: &str| site.api.patch(&workspace.path("/relationships/ssh-key"), json!({"id": id}));
        assign(&site.api.create(all, json!({"name": "half", "value": &key[40..]}))).ok();
        workspace.run().fails_with("The workspace's SSH key, half, is not a private key");

        let id = site
            .api
            .create(all, json!({"name": "modules", "value": typed, "known-hosts": format!("{host} {wrong_host}")}));
        assign(&id).ok();
        assert_has(&workspace.run().reaches("errored").log("plan"), "Host key verification failed");
        site.api.patch(&format!("ssh-keys/{id}"), json!({"known-hosts": format!("{host} {}", gitea.host_key())})).ok();
        workspace.run().confirm("+2 ~0 -0").reaches("applied");
        assert_eq!(workspace.resources(), ["greeting", "step"]);
        assert_eq!(site.traces_of(key.lines().nth(3).unwrap()), [""; 0]);
        assert_lacks(&site.api.get(&format!("ssh-keys/{id}")).body, "PRIVATE");

        // The key of a checkout never enters a run, so no key may be both.
        let remote = json!({"identifier": format!("{}/team/module.git", gitea.ssh_url), "ssh-private-key": key, "ssh-host-keys": gitea.host_key()});
        site.api.patch(&workspace.path(""), json!({"vcs-repo": remote})).is_refused(422, "key");
    });
}
