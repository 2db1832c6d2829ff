//! Marking a module as ready to use.

use std::collections::BTreeMap;

use terrace_model::names;
use terrace_model::registry::form::Offer;

use crate::access::Permit;
use crate::access::actions::OfferModule;
use crate::platform::Json;
use crate::platform::db::{Tx, now};
use crate::registry::{self, Module, versions};
use crate::{App, Error, Result, audit};

/// `None` keeps a field as it is.
#[derive(Default)]
pub struct Changes {
    pub is_enabled: Option<bool>,
    /// Empty follows the latest version.
    pub pin: Option<String>,
    pub choices: Option<BTreeMap<String, Vec<String>>>,
}

/// `None` withdraws the offer with its terms. The workspaces that it made stay.
pub async fn change(app: &App, permit: Permit<OfferModule>, changes: Option<Changes>) -> Result<Module> {
    let tx = app.db.begin().await?;
    let before = registry::lock(&tx, permit.target()).await?;
    registry::refuse_if_public(&before, "registry-module")?;
    let offer = match changes {
        Some(changes) => Some(Json(changed(&tx, &before, changes).await?)),
        None => None,
    };
    let module = Module { offer, updated_at: now(), ..before.clone() };
    tx.save(&module).await?;
    let mut details = audit::change(before.offer, &module.offer);
    details["name"] = module.name.as_str().into();
    audit::record(&tx, &permit, details).await?;
    registry::commit(tx, &module).await.map(|()| module)
}

async fn changed(tx: &Tx, module: &Module, changes: Changes) -> Result<Offer> {
    let old = module.offer.as_deref().cloned().unwrap_or(Offer { is_enabled: true, ..Offer::default() });
    let pin = match changes.pin.as_deref().map(names::trim) {
        None => old.pin,
        Some("") => None,
        Some(number) => match versions::find(tx.db(), module.id, number).await {
            Err(Error::NotFound) => {
                return Err(Error::invalid("version-pin", format!("The module has no version {number:.100}.")));
            }
            found => Some(found?.number),
        },
    };
    let mut choices = BTreeMap::new();
    for (name, values) in changes.choices.unwrap_or(old.choices) {
        let values = values.iter().map(|value| names::line("options", value, 1000)).collect::<Result<Vec<_>, _>>()?;
        let values = Vec::from_iter(values.into_iter().filter(|value| !value.is_empty()));
        if !values.is_empty() {
            choices.insert(names::line("variable-name", &name, 128)?, values);
        }
    }
    Ok(Offer { is_enabled: changes.is_enabled.unwrap_or(old.is_enabled), pin, choices })
}
