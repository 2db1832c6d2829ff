//! Signs a run in to the clouds that its variables name.

use std::fs;

use anyhow::Context as _;
use terrace_model::identity::{self, Setup, System};

use super::inputs::Mounts;
use super::{Context, vault};

const DIRECTORY: &str = "identity";

#[derive(Default)]
pub struct Identity {
    pub setup: Setup,
    /// Every token, for masking.
    pub secrets: Vec<String>,
    sessions: Vec<vault::Session>,
}

impl Identity {
    /// If it fails, whatever it did get is still to be [`Self::end`]ed.
    pub async fn obtain(&mut self, context: &Context<'_>) -> anyhow::Result<()> {
        let (job, input) = (&context.job, Mounts::of(context).input);
        let directory = context.worker.sandbox.inside(&input).join(DIRECTORY).display().to_string();
        for login in identity::logins(&job.variables, job.phase).map_err(anyhow::Error::msg)? {
            let minted = job.identity.iter().find(|token| token.audience == login.audience);
            let mut token = minted
                .context("Workload identity needs the server to run with --url, which is the tokens' issuer.")?
                .jwt
                .clone();
            self.secrets.push(token.expose().to_owned());
            if let System::Vault(vault) = &login.system {
                let session =
                    vault::Session::begin(vault, &token, &job.outbound).await.context("Cannot sign in to Vault")?;
                token = self.sessions.push_mut(session).token();
                self.secrets.push(token.expose().to_owned());
            }
            self.setup.add(&login, token.expose(), job.run, &directory);
        }
        for (name, content) in &self.setup.files {
            fs::create_dir_all(input.source.join(DIRECTORY))?;
            fs::write(input.source.join(DIRECTORY).join(name), content)?;
        }
        Ok(())
    }

    pub async fn end(&mut self) {
        futures_util::future::join_all(self.sessions.drain(..).map(vault::Session::end)).await;
    }
}
