//! `validate` and `fmt`, for a pull request's comment. Neither can fail its plan.

use std::io::BufReader;

use cap_std::ambient_authority;
use cap_std::fs::Dir;
use terrace_model::engine::Engine;
use terrace_model::lint::{self, Lint};
use terrace_model::mask::Masker;
use terrace_model::module;
use terrace_model::wire::Artifact;

use super::Context;
use super::describe::{capture, json_file};
use crate::engines::Installed;

const VALIDATE: &str = "validate";
const FORMAT: &str = "fmt";
pub const COMMANDS: [&str; 2] = [VALIDATE, FORMAT];

pub async fn report(context: &Context<'_>, engine: &Installed, files: &[String]) -> anyhow::Result<()> {
    let (directory, masker) = (&context.journal.working_directory, Masker::new(&context.journal.secrets)?);
    let (validation, unformatted) = tokio::join!(
        capture(context, engine, VALIDATE, &[VALIDATE, "-json"], &[0, 1]),
        unformatted(context, engine, files)
    );
    let validation = serde_json::from_reader(BufReader::new(validation?)).unwrap_or_default();
    let lint = Lint { errors: lint::errors(&validation, directory, &masker), unformatted: unformatted? };
    Ok(context.lease.upload(Artifact::Lint, &json_file(&context.dir.path(""), &lint)?).await?)
}

async fn unformatted(context: &Context<'_>, engine: &Installed, files: &[String]) -> anyhow::Result<Vec<String>> {
    let (job, tree) = (&context.job, Dir::open_ambient_dir(&context.journal.tree, ambient_authority())?);
    let up = "../".repeat(context.journal.working_directory.split_terminator('/').count());
    let known =
        files.iter().filter(|path| tree.is_file(path) && (job.engine == Engine::Tofu || !path.ends_with(".tofu")));
    let targets: Vec<_> = known.map(|path| format!("./{up}{path}")).collect();
    if targets.is_empty() {
        return Ok(Vec::new());
    }
    let arguments: Vec<_> =
        [FORMAT, "-write=false", "-no-color"].into_iter().chain(targets.iter().map(String::as_str)).collect();
    // It exits with 2 if a file cannot be parsed, and still lists the others.
    let listed = std::io::read_to_string(capture(context, engine, FORMAT, &arguments, &[0, 2]).await?)?;
    let listed = listed.lines().filter_map(|path| module::join(&context.journal.working_directory, path));
    Ok(listed.filter(|path| files.contains(path)).collect())
}
