//! State versions and outputs as the API shows them.

use std::time::Duration;

use serde_json::{Value, json};

use super::output::Output;
use super::{StateVersion, Status};
use crate::jsonapi::Resource;
use crate::platform::links::Links;

pub const UPLOAD_RAW: &str = "state";
pub const UPLOAD_RENDERED: &str = "json-state";
pub const UPLOAD_TIME: Duration = Duration::from_secs(3600);

pub fn version(links: &Links, version: &StateVersion) -> Resource {
    described(version, attributes(links, version))
}

/// For the writer alone, since these URLs need no token.
pub fn announced(links: &Links, version: &StateVersion) -> Resource {
    let mut attributes = attributes(links, version);
    attributes["hosted-state-upload-url"] = links.signed(UPLOAD_RAW, version.id, UPLOAD_TIME).into();
    attributes["hosted-json-state-upload-url"] = links.signed(UPLOAD_RENDERED, version.id, UPLOAD_TIME).into();
    described(version, attributes)
}

fn attributes(links: &Links, version: &StateVersion) -> Value {
    let has_content = matches!(version.status, Status::Finalized | Status::SetAside);
    let url = |part| has_content.then(|| links.to(format_args!("/api/v2/state-versions/{}/{part}", version.id)));
    json!({
        "status": match version.status {
            Status::Pending => "pending",
            Status::Finalized => "finalized",
            Status::SetAside => "discarded",
            Status::Expired => "backing_data_permanently_deleted",
        },
        "serial": version.serial,
        "lineage": version.lineage,
        "md5": version.md5,
        "size": version.size,
        "resource-count": version.resource_count,
        "resources-processed": has_content,
        "state-version": 4,
        "terraform-version": version.engine_version,
        "created-at": version.created_at,
        "hosted-state-download-url": url("download"),
        "hosted-json-state-download-url": url("json-download"),
    })
}

fn described(version: &StateVersion, attributes: Value) -> Resource {
    Resource::new("state-versions", version.id, attributes)
        .with("workspace", "workspaces", version.workspace_id)
        .maybe_with("run", "runs", version.run_id)
        .maybe_with("created-by", "users", version.creator_id)
        .addressable()
}

pub fn output(output: &Output) -> Resource {
    let attributes = json!({
        "name": output.name,
        "sensitive": output.sensitive,
        "type": simple_type(&output.detailed_type),
        "detailed-type": output.detailed_type,
        "value": output.value,
    });
    Resource::new("state-version-outputs", output.id, attributes).addressable()
}

pub fn workspace_output(output: &Output) -> Resource {
    let attributes = json!({
        "name": output.name,
        "sensitive": output.sensitive,
        "output-type": simple_type(&output.detailed_type),
        "value": output.value,
    });
    Resource::new("workspace-outputs", output.id, attributes)
}

fn simple_type(detailed: &Value) -> &str {
    match detailed.as_str().or(detailed[0].as_str()).unwrap_or_default() {
        "list" | "set" | "tuple" => "array",
        "map" => "object",
        other => other,
    }
}
