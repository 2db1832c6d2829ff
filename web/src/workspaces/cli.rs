use actix_web::{HttpRequest, get};
use askama::Template;
use terrace_server::discovery;

use crate::failure::{Reply, page};
use crate::frame::{Frame, Header};
use crate::request::Here;

#[derive(Template)]
#[template(path = "workspaces/cli.html")]
struct CliPage {
    frame: Frame,
    header: Header,
    /// `https://terrace.example.com`, say.
    base: String,
    organization: String,
    has_own_authority: bool,
}

impl CliPage {
    fn hostname(&self) -> &str {
        self.base.split_once("://").map_or(&self.base, |(_, host)| host)
    }

    fn is_plain(&self) -> bool {
        self.base.starts_with("http:")
    }

    fn command(&self, arguments: &str) -> String {
        format!("{} {arguments}", self.header.workspace.engine)
    }

    fn block(&self, kind: &str) -> String {
        let (hostname, organization, name) = (self.hostname(), &self.organization, &self.header.workspace.name);
        format!(
            "terraform {{\n  {kind} {{\n    hostname     = \"{hostname}\"\n    organization = \"{organization}\"\n\n    \
             workspaces {{\n      name = \"{name}\"\n    }}\n  }}\n}}"
        )
    }

    /// It takes the place of discovery, which a CLI does only over TLS.
    fn host_block(&self) -> String {
        let (services, hostname) = (discovery::services(&self.base), self.hostname());
        let lines = ["tfe.v2", "tfe.v2.1", "state.v2", "modules.v1"]
            .map(|name| format!("    \"{name}\" = {}\n", services[name]))
            .concat();
        format!("host \"{hostname}\" {{\n  services = {{\n{lines}  }}\n}}\n\n{}", self.credentials())
    }

    fn credentials(&self) -> String {
        format!("credentials \"{}\" {{\n  token = \"YOUR_TOKEN\"\n}}", self.hostname())
    }
}

#[get("/app/{organization}/workspaces/{workspace}/cli")]
pub async fn show(here: Here, request: HttpRequest) -> Reply {
    let (frame, header) = here.frame("cli", "Use from the CLI").await?;
    let (base, organization) = (here.app().base_url(&request), here.permit.organization().name.clone());
    page(&CliPage { frame, header, base, organization, has_own_authority: here.app().settings.own_authority.is_some() })
}
