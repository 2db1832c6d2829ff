//! State versions and outputs as the API shows them.

use std::time::Duration;

use chrono::{DateTime, Utc};
use serde_json::Value;

use super::Status;
use super::output::Output;
use crate::jsonapi::*;
use crate::platform::links::Links;

pub const UPLOAD_RAW: &str = "state";
pub const UPLOAD_RENDERED: &str = "json-state";
const UPLOAD_TIME: Duration = Duration::from_secs(3600);

shape! {
    pub StateVersion is "state-versions" from (links: &Links, version: &super::StateVersion, is_for_writer: bool) {
        /// `discarded` is one that came from a run which no longer held the workspace.
        status: String = match version.status {
            Status::Pending | Status::Proposed => "pending",
            Status::Finalized => "finalized",
            Status::SetAside => "discarded",
            Status::Expired => "backing_data_permanently_deleted",
        },
        serial: i64 = version.serial,
        lineage: String = version.lineage,
        md5: String = version.md5,
        size: i64 = version.size,
        resource_count: i64 = version.resource_count,
        resources_processed: bool = has_content(version),
        state_version: u8 = 4u8,
        terraform_version: String = version.engine_version,
        created_at: DateTime<Utc> = version.created_at,
        hosted_state_download_url: Option<String> = download_url(links, version, "download"),
        hosted_json_state_download_url: Option<String> = download_url(links, version, "json-download"),
        /// Only in the answer that creates it, since it needs no token.
        hosted_state_upload_url: Option<String> = is_for_writer.then(|| links.signed(UPLOAD_RAW, version.id, UPLOAD_TIME)),
        hosted_json_state_upload_url: Option<String> =
            is_for_writer.then(|| links.signed(UPLOAD_RENDERED, version.id, UPLOAD_TIME)),
    }

    pub StateVersionOutput is "state-version-outputs" from (output: &Output) {
        name: String = output.name,
        sensitive: bool = output.sensitive,
        r#type: String = simple_type(&output.detailed_type),
        detailed_type: Value = output.detailed_type,
        /// Null if it is sensitive, unless the output is read by its id.
        value: Option<Value> = output.value,
    }

    pub WorkspaceOutput is "workspace-outputs" from (output: &Output) {
        name: String = output.name,
        sensitive: bool = output.sensitive,
        output_type: String = simple_type(&output.detailed_type),
        value: Option<Value> = output.value,
    }
}

fn has_content(version: &super::StateVersion) -> bool {
    matches!(version.status, Status::Finalized | Status::SetAside)
}

fn download_url(links: &Links, version: &super::StateVersion, part: &str) -> Option<String> {
    has_content(version).then(|| links.to(format_args!("{BASE_PATH}/state-versions/{}/{part}", version.id)))
}

pub fn version(links: &Links, version: &super::StateVersion) -> Resource<StateVersion> {
    linked(version, StateVersion::of(links, version, false))
}

pub fn announced(links: &Links, version: &super::StateVersion) -> Resource<StateVersion> {
    linked(version, StateVersion::of(links, version, true))
}

fn linked(version: &super::StateVersion, attributes: StateVersion) -> Resource<StateVersion> {
    Resource::new(version.id, attributes)
        .with("workspace", "workspaces", version.workspace_id)
        .maybe_with("run", "runs", version.run_id)
        .maybe_with("created-by", "users", version.creator_id)
        .addressable()
}

pub fn output(output: &Output) -> Resource<StateVersionOutput> {
    Resource::new(output.id, StateVersionOutput::of(output)).addressable()
}

pub fn workspace_output(output: &Output) -> Resource<WorkspaceOutput> {
    Resource::new(output.id, WorkspaceOutput::of(output))
}

fn simple_type(detailed: &Value) -> &str {
    match detailed.as_str().or(detailed[0].as_str()).unwrap_or_default() {
        "list" | "set" | "tuple" => "array",
        "map" => "object",
        other => other,
    }
}
