//! Recognises the `terraform` and `tofu` commands by their headers.

use actix_web::HttpRequest;
use terrace_model::engine::Engine;
use terrace_model::text_enum;

text_enum! {
    /// A `cloud` block, or `backend "remote"`.
    pub enum Backend { Cloud, Remote }
}

#[derive(Clone, Copy)]
pub struct Cli {
    pub engine: Engine,
    pub backend: Backend,
}

impl Cli {
    pub fn of(request: &HttpRequest) -> Option<Self> {
        let header = |name| request.headers().get(name).and_then(|value| value.to_str().ok());
        header("terraform-version")?;
        let is_tofu = header("user-agent").is_some_and(|agent| agent.starts_with("OpenTofu/"));
        let is_cloud = header("x-terraform-integration") == Some("cloud");
        Some(Self {
            engine: if is_tofu { Engine::Tofu } else { Engine::Terraform },
            backend: if is_cloud { Backend::Cloud } else { Backend::Remote },
        })
    }
}

impl Backend {
    /// The `source` of what it creates.
    pub fn source(self) -> &'static str {
        match self {
            Self::Cloud => "terraform+cloud",
            Self::Remote => "terraform",
        }
    }
}
