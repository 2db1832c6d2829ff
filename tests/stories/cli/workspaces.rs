//! One configuration for several workspaces.

use crate::support::terminal::{CLOUD, REMOTE};
use crate::support::*;

/// `prefix` is what the server's names have and the CLI's lack.
fn switches_workspaces(site: &Site, cli: &Terminal, prefix: &str) {
    let listed = || cli.run("workspace list").split_whitespace().collect::<Vec<_>>().join(" ");
    cli.prints("workspace new prod", "Created and switched to workspace \"prod\"");
    assert_eq!(listed(), "dev * prod");
    cli.prints("apply -auto-approve", "1 added");
    let (dev, prod) = (site.existing(&format!("{prefix}dev")), site.existing(&format!("{prefix}prod")));
    assert_eq!((dev.state(), &prod.outputs()["workspace"]), (Value::Null, &json!(prod.name)));

    cli.prints("workspace select dev", "Switched to workspace \"dev\"");
    cli.fails("workspace delete prod", "is currently tracking the following resource instances");
    assert_eq!(prod.resources(), ["greeting"]);
    cli.prints("workspace delete -force prod", "Deleted workspace \"prod\"");
    cli.run("workspace new spare");
    cli.run("workspace select dev");
    cli.prints("workspace delete spare", "Deleted workspace \"spare\"");
    assert_eq!(listed(), "* dev");
    assert_eq!(site.api.each("organizations/acme/workspaces", "name"), [&dev.name, "other"]);
}

#[test]
fn tags_and_a_project_choose_the_workspaces() {
    story(|setup| {
        let site = Site::start(setup, &[]);
        let (cli, other) = (Terminal::with_access(&site), site.workspace("other"));
        site.api
            .send("POST", &other.path("/relationships/tags"), json!([{"type": "tags", "attributes": {"name": "shop"}}]))
            .ok();
        cli.write(&workload("hello")).connect(CLOUD, "tags = [\"shop\", \"source:cli\"]\nproject = \"Web shop\"");
        cli.start("init").answer("Enter a value", "dev").exits_with(0);
        let project = text(&site.api.all("organizations/acme/projects?filter[names]=Web shop")[0]["id"]);
        assert_eq!(
            site.api.each(&format!("organizations/acme/workspaces?filter[project][id]={project}"), "name"),
            ["dev"]
        );
        assert_eq!(site.existing("dev").attributes()["tag-names"], json!(["shop", "source:cli"]));

        // A command that finds its tags in place writes nothing.
        let audit = site.audit();
        cli.run("init");
        assert_eq!(site.audit(), audit);
        switches_workspaces(&site, &cli, "");
    });
}

#[test]
fn tags_with_values_choose_the_workspaces() {
    story_per_database(|setup| {
        // OpenTofu has no such tags.
        let site = Site::start(Setup { engine: "terraform", ..setup }, &[]);
        let (cli, other) = (Terminal::with_access(&site), site.workspace("other"));
        let binding = json!([{"type": "tag-bindings", "attributes": {"key": "app", "value": "billing"}}]);
        site.api.send("PATCH", &other.path("/tag-bindings"), binding).ok();
        cli.write(&workload("hello")).connect(CLOUD, "tags = { app = \"shop\" }");
        cli.start("init").answer("Enter a value", "dev").exits_with(0);
        assert_eq!(site.api.each(&site.existing("dev").path("/tag-bindings"), "value"), ["shop"]);
        switches_workspaces(&site, &cli, "");
    });
}

#[test]
fn a_prefix_chooses_the_workspaces() {
    story(|setup| {
        let site = Site::start(setup, &[]);
        let cli = Terminal::with_access(&site);
        site.workspace("app-dev");
        site.workspace("other");
        cli.write(&workload("hello")).connect(REMOTE, "prefix = \"app-\"");
        cli.run("init");
        switches_workspaces(&site, &cli, "app-");
    });
}
