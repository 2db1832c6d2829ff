use actix_web::web::{Data, Path};
use schemars::JsonSchema;
use serde::Deserialize;
use terrace_model::id::{OfferId, OptionId};
use terrace_model::registry::contents::Input as ModuleInput;

use super::offers::{self, Changes};
use crate::access::actions::{CreateModule, OfferModule, ReadModule};
use crate::access::{Bearer, InOrganization, Permit};
use crate::jsonapi::*;
use crate::organizations::Organization;
use crate::registry::{self, Module, versions};
use crate::{App, Error, Result};

const INCLUDES: &[&str] = &["variable_options"];

pub fn routes(api: &mut Routes) {
    api.post("/organizations/{organization}/no-code-modules", create, "Marks a module as ready to use")
        .relating(&["registry-module"]);
    api.get("/no-code-modules/{id}", read, "Reads the terms on which a module is offered").including(INCLUDES);
    api.patch("/no-code-modules/{id}", update, "Changes them. `variable-options` replaces all the allowed values");
    api.delete("/no-code-modules/{id}", delete, "Withdraws the offer");
    api.get("/no-code-modules/{id}/versions/{version}/module-variables", inputs, "Lists what a version's form asks");
}

shape! {
    pub NoCodeModule is "no-code-modules" from (is_enabled: bool, pin: Option<&String>) {
        enabled: bool = is_enabled,
        /// Empty for the latest version.
        version_pin: String = pin.cloned().unwrap_or_default(),
    }

    VariableOption is "variable-options" from (name: &str, values: &[String]) {
        variable_name: String = name,
        variable_type: String = "string",
        options: Vec<String> = values,
    }

    ModuleVariable is "registry-module-variables" from (input: &ModuleInput) {
        name: String = input.name,
        r#type: String = input.kind,
        description: String = input.description,
        required: bool = input.default.is_none(),
        /// As HCL.
        default: Option<String> = input.default,
        sensitive: bool = input.sensitive,
        options: Vec<String> = input.choices,
    }
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "kebab-case")]
struct OfferChanges {
    enabled: Option<bool>,
    #[serde(deserialize_with = "nullable")]
    version_pin: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
struct GivenOption {
    variable_name: String,
    options: Option<Vec<String>>,
}

#[derive(Deserialize)]
pub(super) struct Named {
    pub id: OfferId,
}

fn changes(input: Input<OfferChanges>) -> Result<Changes> {
    let given = input.relationship::<Vec<Member<GivenOption>>>("variable-options")?;
    let pair =
        |one: Member<GivenOption>| one.attributes.map(|one| (one.variable_name, one.options.unwrap_or_default()));
    let OfferChanges { enabled: is_enabled, version_pin: pin } = input.attributes;
    Ok(Changes { is_enabled, pin, choices: given.map(|all| all.into_iter().filter_map(pair).collect()) })
}

pub fn present(organization: &Organization, module: &Module) -> Option<Resource<NoCodeModule>> {
    let offer = module.offer.as_ref()?;
    let resource = Resource::new(module.id.offer(), NoCodeModule::of(offer.is_enabled, offer.pin.as_ref()))
        .with("organization", "organizations", &organization.name)
        .with("registry-module", "registry-modules", module.id)
        .with_many(
            "variable-options",
            "variable-options",
            offer.choices.keys().map(|name| OptionId::derived(module.id, name)),
        );
    Some(resource.addressable())
}

/// The allowed values are always included, since nothing else reads them.
fn document<A: InOrganization>(permit: &Permit<A>, module: &Module) -> Result<Document<NoCodeModule>> {
    let (resource, mut included) =
        (present(permit.organization(), module).ok_or(Error::NotFound)?, Included::default());
    let choices = module.offer.iter().flat_map(|offer| &offer.choices);
    included.add(
        choices
            .map(|(name, values)| Resource::new(OptionId::derived(module.id, name), VariableOption::of(name, values))),
    );
    Ok(Document(resource, included))
}

async fn create(
    app: Data<App>,
    Bearer(actor): Bearer,
    name: Path<String>,
    body: Body<OfferChanges>,
) -> Result<Created<NoCodeModule>> {
    let (permit, input) = (actor.permit_organization::<CreateModule>(&app, &name).await?, body.read(&app).await?);
    let module =
        input.related("registry-module")?.ok_or_else(|| Error::invalid("", "`registry-module` is required."))?;
    let (offering, given) = (permit.on_named(&app, "registry-module", module).await?, changes(input)?);
    let module =
        offers::change(&app, offering, Some(Changes { is_enabled: given.is_enabled.or(Some(true)), ..given })).await?;
    document(&permit, &module).map(Created)
}

async fn read(
    app: Data<App>,
    Bearer(actor): Bearer,
    id: Path<OfferId>,
    query: Query,
) -> Result<Document<NoCodeModule>> {
    let permit = actor.permit::<ReadModule>(&app, id.module()).await?;
    query.includes(INCLUDES)?;
    document(&permit, &registry::read(&app, &permit).await?)
}

async fn existing(app: &App, actor: &crate::access::Actor, id: OfferId) -> Result<Permit<OfferModule>> {
    let permit = actor.permit(app, id.module()).await?;
    registry::read(app, &permit).await?.offer.map(|_| permit).ok_or(Error::NotFound)
}

async fn update(
    app: Data<App>,
    Bearer(actor): Bearer,
    id: Path<OfferId>,
    body: Body<OfferChanges>,
) -> Result<Document<NoCodeModule>> {
    let permit = existing(&app, &actor, *id).await?;
    document(&permit, &offers::change(&app, permit.also()?, Some(changes(body.read(&app).await?)?)).await?)
}

async fn delete(app: Data<App>, Bearer(actor): Bearer, id: Path<OfferId>) -> Result<NoContent> {
    offers::change(&app, existing(&app, &actor, *id).await?, None).await.map(|_| Empty)
}

async fn inputs(app: Data<App>, Bearer(actor): Bearer, path: Path<(OfferId, String)>) -> Result<List<ModuleVariable>> {
    let permit = actor.permit::<ReadModule>(&app, path.0.module()).await?;
    let offer = registry::read(&app, &permit).await?.offer.ok_or(Error::NotFound)?;
    let version = versions::read(&app, &permit, &path.1).await?;
    let inputs = versions::contents(&app, &version).await?.remove("").unwrap_or_default().inputs;
    let describe =
        |input: ModuleInput| Resource::new(OptionId::derived(version.id, &input.name), ModuleVariable::of(&input));
    Ok(List::all(inputs.into_iter().map(|input| describe(offer.narrow(input)))))
}
