//! Reads a finished plan, and makes each form in which it is shown, with its secrets removed.

use std::fs::{self, File};
use std::io::{BufRead, BufReader, BufWriter, Seek, Write};
use std::path::Path;

use anyhow::Context as _;
use serde::Serialize;
use terrace_model::log;
use terrace_model::mask::Masker;
use terrace_model::plan::{self, Caution, Counts, PlanDocument, Summary, Surroundings};
use terrace_model::wire::Artifact;

use super::command::Command;
use super::inputs::Mounts;
use super::{Context, sources, supervision};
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
    let (show, show_text) = (["show", "-json", &file], ["show", "-no-color", &file]);
    // Each runs to its end even if another fails, so that no process outlives the job.
    let (json, text, schemas) = tokio::join!(
        capture(context, engine, JSON, &show, &[0]),
        inspect(job.text_log, TEXT, show_text),
        inspect(job.redacted_plan, SCHEMAS, ["providers", "schema", "-json"]),
    );
    let (json, text, schemas) = (json?, text?, schemas?);
    // The parser's own message could quote a secret.
    let (document, mut json) = blocking(move || Ok((PlanDocument::read(&json).ok(), json))).await?;
    let is_understood = document.as_ref().is_some_and(|document| document.unread().is_none());
    let text = text.or(inspect(!is_understood && !job.text_log, TEXT, show_text).await?);
    let has_orphans = document.as_ref().is_some_and(PlanDocument::has_orphans);
    let remembered = if has_orphans { prior_summary(context).await } else { None }.unwrap_or_default().provisioners;

    let (journal, dir, options, kind) = (context.journal.clone(), context.dir.clone(), job.options.clone(), job.engine);
    let of_mocks = context.unit.as_ref().map(|unit| unit.cautions()).unwrap_or_default();
    let (files, counts) = blocking(move || {
        let (scratch, mut files, mut secrets) = (dir.path(""), Vec::new(), journal.secrets.clone());
        secrets.extend(document.iter().flat_map(PlanDocument::secrets));
        let masker = Masker::new(&secrets)?;
        let in_words = text.map(|text| log_diff(&dir, text, &masker)).transpose()?.flatten();
        let (mut summary, counts) = match document {
            Some(document) => {
                let (sources, mut review) = (sources::read(&journal, kind)?, document.review(&masker));
                let surroundings = Surroundings { sources: &sources, options: &options, remembered };
                document.add_cautions(&mut review.summary, surroundings, &masker);
                let mut diffs = tempfile::tempfile_in(&scratch)?;
                diffs.write_all(&review.diffs)?;
                files.extend([
                    (Artifact::Diffs, diffs),
                    (Artifact::Graph, json_file(&scratch, &document.graph(&sources))?),
                ]);
                (review.summary, if is_understood { document.counts() } else { in_words.unwrap_or(document.counts()) })
            }
            None => {
                let unread = Some("It is in a form that Terrace cannot read.".to_owned());
                (Summary { unread, ..Summary::default() }, in_words.unwrap_or_default())
            }
        };
        summary.cautions.extend(of_mocks);
        log_cautions(&dir, &summary.cautions)?;
        if let Some(schemas) = schemas {
            json.rewind()?;
            let redacted = plan::redacted(&json, schemas, &masker).ok();
            let redacted = redacted.context("The engine's plan is in a form that Terrace cannot pass on to a CLI.")?;
            files.push((Artifact::RedactedPlan, json_file(&scratch, &redacted)?));
        }
        if is_appliable {
            files.push((Artifact::Secrets, json_file(&scratch, &secrets)?));
        }
        files.extend([(Artifact::Summary, json_file(&scratch, &summary)?), (Artifact::PlanJson, json)]);
        Ok((files, counts))
    })
    .await?;
    futures_util::future::try_join_all(files.iter().map(|(name, file)| context.lease.upload(*name, file))).await?;
    Ok(counts)
}

/// There is none if the state came from elsewhere, or the plan is past its retention.
async fn prior_summary(context: &Context<'_>) -> Option<Summary> {
    let path = context.dir.path("prior-summary");
    context.lease.download(Artifact::PriorSummary, &path).await.ok()?;
    blocking(move || Ok(serde_json::from_slice(&fs::read(path)?)?)).await.ok()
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

/// The log's own masks lack the secrets that only the plan reveals. Returns the counts that the text gives.
fn log_diff(dir: &JobDir, text: File, masker: &Masker) -> std::io::Result<Option<Counts>> {
    let (mut log, mut counts) = (BufWriter::new(dir.append_to_log()?), None);
    for line in BufReader::new(text).split(b'\n') {
        let line = String::from_utf8_lossy(&line?).into_owned();
        counts = Counts::in_words(&line).or(counts);
        writeln!(log, "{}", log::event(&masker.text(&line)))?;
    }
    log.flush().map(|()| counts)
}

/// For those who read only the log, as a CLI does.
fn log_cautions(dir: &JobDir, cautions: &[Caution]) -> std::io::Result<()> {
    let mut log = BufWriter::new(dir.append_to_log()?);
    for Caution { address, problem, fix, .. } in cautions {
        writeln!(log, "{}", log::event(&format!("Caution: {address}: {problem} {fix}")))?;
    }
    log.flush()
}

pub fn json_file(directory: &Path, value: &impl Serialize) -> anyhow::Result<File> {
    let mut file = BufWriter::new(tempfile::tempfile_in(directory)?);
    serde_json::to_writer(&mut file, value)?;
    Ok(file.into_inner()?)
}
