//! Terrace as it is installed, with no checkout to lean on.

use super::browser::{POLLING_LOCAL_REPOSITORIES, push_to_apply};
use crate::support::process::{command, succeed};
use crate::support::*;

/// With `TERRACE_TEST_INSTALLED`, that binary is tried in place of one from an archive of this build.
#[test]
fn the_binary_from_the_archive_runs_the_main_job_with_the_checkout_gone() {
    let (checkout, gate) = (files::tests_directory().with_file_name("").canonicalize().unwrap(), slow::Gate::closed());
    let mut site = Site::empty(
        Setup { engine: "tofu", postgres: false },
        &[POLLING_LOCAL_REPOSITORIES, &["--sandbox-mount", gate.mount()]].concat(),
    );
    site.program = std::env::var_os("TERRACE_TEST_INSTALLED").map(Into::into).unwrap_or_else(|| {
        let archive = succeed(
            command(checkout.join("scripts/package")).arg(&site.program).arg(site.path("")).env("HOME", site.path("")),
        );
        succeed(command("sha256sum").args(["--check", &format!("{archive}.sha256")]).current_dir(site.path("")));
        succeed(
            command("tar")
                .args(["-xzf", &archive, "--strip-components=1", "--one-top-level=opt"])
                .current_dir(site.path("")),
        );
        assert!(
            ["LICENSE", "docs/deploy.md", "deploy/helm/terrace/Chart.yaml"]
                .iter()
                .all(|file| site.path("opt").join(file).exists())
        );
        site.path("opt/terrace")
    });
    let hide = format!("mount -t tmpfs none {0:?} && ! test -e {0:?}/Cargo.toml && exec \"$@\"", checkout);
    let as_user: &[&str] = if nix::unistd::geteuid().is_root() { &[] } else { &["--map-current-user", "--keep-caps"] };
    site.launcher = [&["unshare", "--mount"], as_user, &["sh", "-c", &hide, "sh"]]
        .concat()
        .into_iter()
        .map(str::to_owned)
        .collect();
    push_to_apply(&site.open(), &gate);
}
