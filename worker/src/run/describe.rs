//! Reads a finished plan, and makes each form in which it is shown, with its secrets removed.

use std::fs::{self, File};
use std::io::{BufRead, BufReader, BufWriter, Seek, Write};
use std::path::Path;

use anyhow::anyhow;
use serde::Serialize;
use terrace_model::log;
use terrace_model::mask::Masker;
use terrace_model::plan::{self, Counts, PlanDocument};
use terrace_model::wire::Artifact;

use super::command::Command;
use super::inputs::Mounts;
use super::{Context, supervision};
use crate::blocking;
use crate::engines::Installed;
use crate::job_dir::JobDir;

const JSON: &str = "show";
const TEXT: &str = "show-text";
const SCHEMAS: &str = "schemas";
pub const COMMANDS: [&str; 3] = [JSON, TEXT, SCHEMAS];

pub async fn describe(context: &Context<'_>, engine: &Installed, is_appliable: bool) -> anyhow::Result<Counts> {
    let (job, file) = (&context.job, Mounts::of(context).plan_file(context));
    let inspect = async |is_needed: bool, name, arguments: [&str; 3]| match is_needed {
        true => capture(context, engine, name, &arguments, &[0]).await.map(Some),
        false => Ok(None),
    };
    let show = ["show", "-json", &file];
    // Each runs to its end even if another fails, so that no process outlives the job.
    let (json, text, schemas) = tokio::join!(
        capture(context, engine, JSON, &show, &[0]),
        inspect(job.text_log, TEXT, ["show", "-no-color", &file]),
        inspect(job.redacted_plan, SCHEMAS, ["providers", "schema", "-json"]),
    );
    let (mut json, text, schemas) = (json?, text?, schemas?);

    let (mut secrets, dir) = (context.journal.secrets.clone(), context.dir.clone());
    let (files, counts) = blocking(move || {
        // The parser's own message could quote a secret.
        let unreadable = |_| anyhow!("The engine's plan is in a form that Terrace cannot read.");
        let (document, scratch) = (PlanDocument::read(&json).map_err(unreadable)?, dir.path(""));
        secrets.extend(document.secrets());
        let (masker, counts) = (Masker::new(&secrets)?, document.counts());
        let mut files = vec![(Artifact::Summary, json_file(&scratch, &document.summary(&masker))?)];
        drop(document);
        if let Some(schemas) = schemas {
            json.rewind()?;
            let redacted = plan::redacted(&json, schemas, &masker).map_err(unreadable)?;
            files.push((Artifact::RedactedPlan, json_file(&scratch, &redacted)?));
        }
        if is_appliable {
            files.push((Artifact::Secrets, json_file(&scratch, &secrets)?));
        }
        text.map(|text| log_diff(&dir, text, &masker)).transpose()?;
        files.push((Artifact::PlanJson, json));
        Ok((files, counts))
    })
    .await?;
    futures_util::future::try_join_all(files.iter().map(|(name, file)| context.lease.upload(*name, file))).await?;
    Ok(counts)
}

/// Runs a command that can write neither to the plan nor to its tree, and returns its stdout.
pub async fn capture(
    context: &Context<'_>,
    engine: &Installed,
    name: &'static str,
    arguments: &[&str],
    codes: &[i32],
) -> anyhow::Result<File> {
    let mut command = Command {
        arguments: arguments.iter().map(|&one| one.to_owned()).collect(),
        ..Command::new(context, engine, name, &[])
    };
    let (fresh, limit) = (context.dir.path(&format!("{name}-scratch")), context.job.limits.plan());
    fs::create_dir(&fresh)?;
    context.worker.sandbox.hand_over(&fresh)?;
    (command.mounts.tree.writable, command.mounts.plan.writable, command.mounts.scratch.source) = (false, false, fresh);
    command.capture = Some(limit.bytes.saturating_add(1));
    command.expect(codes).await?;
    let dir = context.dir.clone();
    let output = blocking(move || Ok(supervision::captured(&dir, name)?)).await?;
    limit.check(output.metadata()?.len())?;
    Ok(output)
}

/// The log's own masks lack the secrets that only the plan reveals.
fn log_diff(dir: &JobDir, text: File, masker: &Masker) -> std::io::Result<()> {
    let mut log = BufWriter::new(dir.append_to_log()?);
    for line in BufReader::new(text).split(b'\n') {
        writeln!(log, "{}", log::event(&masker.text(&String::from_utf8_lossy(&line?))))?;
    }
    log.flush()
}

pub fn json_file(directory: &Path, value: &impl Serialize) -> anyhow::Result<File> {
    let mut file = BufWriter::new(tempfile::tempfile_in(directory)?);
    serde_json::to_writer(&mut file, value)?;
    Ok(file.into_inner()?)
}
