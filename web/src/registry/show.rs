use std::collections::BTreeMap;

use actix_web::web::{Path, Query};
use actix_web::{HttpRequest, get};
use askama::Template;
use serde::Deserialize;
use terrace_model::id::{ModuleId, ModuleVersionId};
use terrace_model::registry::GENERIC_HOST;
use terrace_model::registry::contents::{Contents, Part};
use terrace_server::Error;
use terrace_server::access::actions::{ReadModule, UpdateModule};
use terrace_server::registry::versions::{self, Version};
use terrace_server::registry::{self, Module, uses};
use terrace_server::repositories::Remote;

use crate::failure::{Reply, page};
use crate::frame::Frame;
use crate::request::{Item, Member};
use crate::{markdown, view};

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Chosen {
    version: Option<String>,
    /// A submodule's or an example's directory.
    part: String,
}

#[derive(Template)]
#[template(path = "registry/module.html")]
struct ModulePage {
    frame: Frame,
    module: Module,
    remote: Option<Remote>,
    /// With its host.
    source: String,
    versions: Vec<Version>,
    shown: Option<Version>,
    contents: Contents,
    directory: String,
    users: BTreeMap<ModuleVersionId, Vec<String>>,
}

impl ModulePage {
    fn part(&self) -> Option<&Part> {
        self.contents.get(&self.directory)
    }

    fn block(&self) -> String {
        let (source, directory) = (&self.source, &self.directory);
        let source = if directory.is_empty() { source.clone() } else { format!("{source}//{directory}") };
        let mut text = format!(
            "module \"{}\" {{\n  source  = \"{source}\"\n",
            self.module.name.trim_start_matches(char::is_numeric)
        );
        text.extend(self.shown.iter().map(|version| format!("  version = \"{}\"\n", version.number)));
        let required = self.part().into_iter().flat_map(|part| &part.inputs).filter(|input| input.default.is_none());
        let lines = String::from_iter(required.map(|input| format!("  # {} =\n", input.name)));
        format!("{text}{}{lines}}}", if lines.is_empty() { "" } else { "\n" })
    }
}

#[get("/app/{organization}/modules/{id}")]
pub async fn show(
    member: Member,
    item: Path<Item<ModuleId>>,
    Query(chosen): Query<Chosen>,
    request: HttpRequest,
) -> Reply {
    let (app, permit) = (member.app(), member.child::<ReadModule>(item.id).await?);
    let (module, versions) = (registry::read(app, &permit).await?, versions::list(app, &permit).await?);
    let find = |number: &String| versions.iter().find(|one| one.is_usable() && one.number == *number).cloned();
    let shown = chosen
        .version
        .as_ref()
        .or(module.latest.as_ref())
        .map(|number| find(number).ok_or(Error::NotFound))
        .transpose()?;
    let base = app.base_url(&request);
    // The engines take a host without a dot for a part of the name.
    let host = base.split_once("://").map(|(_, host)| host).filter(|host| host.contains('.')).unwrap_or(GENERIC_HOST);
    let source = module.source(&permit.organization().name);
    page(&ModulePage {
        frame: member.frame("modules", &module.name),
        remote: registry::remote(app, &permit, &module).await?,
        source: if module.is_public() { source } else { format!("{host}/{source}") },
        contents: match &shown {
            Some(version) => versions::contents(app, version).await?,
            None => Contents::new(),
        },
        directory: chosen.part,
        users: uses::list(app, &permit).await?,
        module,
        versions,
        shown,
    })
}
