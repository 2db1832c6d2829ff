//! Workload identity. Terrace is an OpenID issuer, and gives each phase of a run a token for each audience that it asks for.

pub(crate) mod api;
pub mod keys;

use jsonwebtoken::{Algorithm, Header};
use serde_json::json;
use terrace_model::identity::{self, Token};
use terrace_model::wire::RunJob;

use crate::platform::db::now;
use crate::workspaces::Workspace;
use crate::{App, Result};

/// A cloud compares it letter for letter, so it is never taken from a request.
pub fn issuer(app: &App) -> Option<&str> {
    app.settings.public_url.as_ref().map(|url| url.as_str().trim_end_matches('/'))
}

pub(crate) async fn mint(app: &App, workspace: &Workspace, job: &RunJob) -> Result<Vec<Token>> {
    let audiences = identity::audiences(&job.variables, job.phase);
    let Some(issuer) = issuer(app).filter(|_| !audiences.is_empty()) else { return Ok(Vec::new()) };
    let (id, key) = keys::signer(app).await?;
    let header = Header { kid: Some(id.to_string()), ..Header::new(Algorithm::RS256) };
    let place = format!("organization:{}:project:{}:workspace:{}", job.organization, job.project, job.workspace);
    let sign = |audience: String| {
        let claims = json!({
            "iss": issuer,
            "aud": audience,
            "sub": format!("{place}:run_phase:{}", job.phase),
            "jti": hex::encode(rand::random::<[u8; 16]>()),
            "iat": now().timestamp(),
            // A little early, in case the clocks differ.
            "nbf": now().timestamp() - 5,
            "exp": (now() + app.settings.limits.time_for(job.phase)).timestamp(),
            "terraform_organization_id": workspace.organization_id,
            "terraform_organization_name": job.organization,
            "terraform_project_id": workspace.project_id,
            "terraform_project_name": job.project,
            "terraform_workspace_id": workspace.id,
            "terraform_workspace_name": job.workspace,
            "terraform_full_workspace": place,
            "terraform_run_id": job.run,
            "terraform_run_phase": job.phase,
        });
        let jwt = jsonwebtoken::encode(&header, &claims, &key).map_err(anyhow::Error::from)?;
        Ok(Token { audience, jwt: jwt.into() })
    };
    audiences.into_iter().map(sign).collect()
}
