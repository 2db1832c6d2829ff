//! Modules that are published from a repository's tags.

use crate::support::api::send;
use crate::support::git::Repository;
use crate::support::host::{Host, OnGitea};
use crate::support::registry::{MODULES, Module, calling, saying};
use crate::support::scene::Scene;
use crate::support::*;

#[test]
fn both_clis_and_runs_install_by_constraint_what_was_tagged_at_gitea() {
    story(|setup| {
        let mut scene = Scene::unconnected(setup, OnGitea::start(), &[]);
        scene.host.rename("terraform-null-greeting");
        let own = format!("repos/{}", scene.host.name());
        scene.host.gitea.call("PATCH", &own, json!({"has_pull_requests": false}));
        scene.connect(scene.host.credential());
        let tag = |files: &Files, arguments: &str| {
            scene.push(files, "Release");
            scene.git(&format!("tag --force {arguments}"));
            scene.git("push --force --tags origin");
        };
        tag(&saying("1.0.0"), "v1.0.0");
        let repository = json!({"identifier": scene.host.name(), "oauth-token-id": scene.connection.replace("oauth-clients/oc", "ot")});
        let member = scene.site.member("member", &[]);
        member.api.post("registry-modules", json!({"vcs-repo": repository})).is_refused(403, "permission");
        let module =
            Module::new(&scene.site.api, scene.site.api.post("registry-modules", json!({"vcs-repo": repository})));
        wait_until("the first version, and the webhook", || {
            module.versions() == ["1.0.0 ok"] && scene.host.hooks() == 1
        });

        tag(&saying("1.1.0"), "--annotate --message Annotated 1.1.0");
        tag(&saying("2.0.0"), "v2.0.0");
        tag(&saying("moved"), "v1.0.0");
        tag(&saying("none"), "nightly");
        tag(&config("\n\nvariable \"a\" = 1"), "v1.2.0");
        wait_until("every tag", || {
            module.versions() == ["2.0.0 ok", "1.2.0 reg_ingress_failed", "1.1.0 ok", "1.0.0 ok"]
        });
        scene.settle();
        let page = member.pages.read(&module.page(""));
        for words in
            ["main.tf line 3", "nightly", "It is not a version such as 1.2.0.", "1.0.0 was published with other files"]
        {
            assert_has(&page, words);
        }

        let source = format!("{}/acme/greeting/null", scene.site.url.trim_start_matches("http://"));
        assert_has(
            &member.pages.copy(&module.page(""), "usage"),
            &format!("source  = \"{source}\"\n  version = \"2.0.0\""),
        );
        for (engine, constraint, expected) in [
            ("tofu", "~> 1.0", "1.1.0"),
            ("terraform", "~> 1.0", "1.1.0"),
            ("tofu", "< 1.1", "1.0.0"),
            ("terraform", "< 1.1", "1.0.0"),
        ] {
            scene.site.setup.engine = engine;
            let cli = Terminal::as_holder_of(&scene.site, &member.api);
            cli.write(&calling(&source, constraint)).run("init");
            cli.prints("plan", &format!("is = \"{expected}\""));
        }
        scene.site.setup.engine = setup.engine;

        let site = &scene.site;
        module.deprecate("1.1.0", "Move to 2.");
        let warning = "Version 1.1.0 of the module acme/greeting/null is deprecated. Move to 2.";
        let [old, new] = ["old", "new"].map(|name| site.workspace(name));
        let run = old.upload(&calling("localterraform.com/acme/greeting/null", "~> 1.0")).apply().reaches("applied");
        [run.log("plan"), site.pages().read(&run.page)].iter().for_each(|said| assert_has(said, warning));
        assert_lacks(&new.upload(&calling(&source, ">= 1")).apply().reaches("applied").log("plan"), "deprecated");
        assert_eq!([old.outputs(), new.outputs()], [json!({"is": "1.1.0"}), json!({"is": "2.0.0"})]);
        wait_until("both uses", || module.users() == ["new 2.0.0", "old 1.1.0"]);
        assert_eq!(Module { api: member.api, id: module.id.clone(), name: module.name.clone() }.users(), [""; 0]);
        old.run_with(json!({"is-destroy": true, "auto-apply": true})).reaches("applied");
        wait_until("one use", || module.users() == ["new 2.0.0"]);

        let stranger = site.outsider("stranger").api;
        stranger.post("organizations", json!({"name": "elsewhere", "email": "ops@example.com"})).ok();
        let asking = stranger.client.get(format!("{}/api/registry/v1/modules/acme/greeting/null/versions", site.url));
        assert_eq!(send(asking.bearer_auth(&stranger.token)).status, 404);
        let theirs =
            stranger.post("organizations/elsewhere/workspaces", json!({"name": "nosy", "engine": setup.engine})).ok();
        let refused =
            Workspace::new(&stranger, &theirs["data"]).upload(&calling(&source, ">= 1")).run().reaches("errored");
        assert_has(&refused.log("plan"), "Module not found");

        site.api.delete(&scene.connection).is_refused(409, "The module greeting uses this connection");
        scene.push(&saying("1.2.0"), "Mend");
        scene.git("tag --force v1.2.0");
        scene.git("push --force --tags origin");
        wait_until("the mended version", || module.versions().contains(&"1.2.0 ok".to_owned()));
    });
}

#[test]
fn a_directory_of_a_monorepo_is_published_from_the_tags_with_its_prefix() {
    story(|setup| {
        let (site, repository) =
            (Site::start(setup, &["--allow-local-repos", "--git-poll", "500ms"]), Repository::local());
        config("")
            .with("modules/inner/main.tf", "output \"is\" { value = \"inner\" }")
            .under("net")
            .write_to(&repository.path());
        std::os::unix::fs::symlink("../shared/main.tf", repository.path().join("net/shared.tf")).unwrap();
        repository.push(&saying("shared").under("shared"), "Begin");
        let tags = Vec::from_iter((0..25).map(|minor| format!("net/v1.{minor}.0")).chain(["db/v9.0.0".to_owned()]));
        tags.iter().for_each(|tag| _ = repository.git(&["tag", tag]));
        repository.git(&["push", "--tags", &repository.url]);

        let source = json!({"identifier": repository.url, "source-directory": "/net/", "tag-prefix": "net/"});
        site.api.post(MODULES, json!({"vcs-repo": source})).is_refused(422, "give a name and a provider");
        let module = Module::new(
            &site.api,
            site.api.post(MODULES, json!({"name": "net", "provider": "null", "vcs-repo": source})),
        );
        wait_until("every version", || module.versions().len() == 25);
        assert_eq!(
            (&module.versions()[0][..], &module.attributes()["vcs-repo"]["ignored-tags"]),
            ("1.24.0 ok", &json!({}))
        );
        let workspace = site.workspace("user");
        for (source, expected) in [("", "shared"), ("//modules/inner", "inner")] {
            workspace
                .upload(&calling(&format!("localterraform.com/acme/net/null{source}"), "~> 1.3.0"))
                .apply()
                .reaches("applied");
            assert_eq!(workspace.outputs(), json!({"is": expected}));
        }
        wait_until("the use", || module.users() == ["user 1.3.0"]);

        site.api.delete(&module.path("/1.24.0")).ok();
        repository.git(&["tag", "net/v1.0.1"]);
        repository.git(&["push", "--tags", &repository.url]);
        wait_until("the new tag", || module.versions().contains(&"1.0.1 ok".to_owned()));
        assert_eq!(module.versions()[0], "1.23.0 ok", "a deleted version stays deleted");
    });
}
