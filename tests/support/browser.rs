//! Tells a story from `tests/browser/` in a real Chromium.

use super::process::{command, succeed};
use super::site::PASSWORD;
use super::*;

pub fn browse(site: &Site, script: &str, mut facts: Value) -> String {
    (facts["url"], facts["password"], facts["engine"]) =
        (site.api.url.clone().into(), PASSWORD.into(), site.setup.engine.into());
    facts["chromium"] = on_path("chromium").to_str().into();
    facts["screenshots"] = format!("{}/screenshots", env!("CARGO_TARGET_TMPDIR")).into();
    succeed(
        command("node")
            .arg(files::tests_directory().join("browser").join(script))
            .env("FACTS", facts.to_string())
            .env("HOME", site.path("home")),
    )
}
