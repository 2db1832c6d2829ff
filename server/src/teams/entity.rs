use std::collections::BTreeSet;

use sea_orm::entity::prelude::*;
use terrace_model::grants::{Grant, Grants};
use terrace_model::id::{OrganizationId, TeamId};
use terrace_model::rights::Right;

use crate::organizations::Organization;
use crate::platform;

terrace_model::text_enum! {
    /// Who can see a team besides its members and the owners.
    #[derive(Default)]
    pub enum Visibility { #[default] Secret, Organization }
}

#[derive(Debug, Clone, PartialEq, serde::Serialize, DeriveEntityModel)]
#[sea_orm(table_name = "teams")]
pub struct Model {
    #[sea_orm(primary_key, auto_increment = false)]
    #[serde(skip)]
    pub id: TeamId,
    #[serde(skip)]
    pub organization_id: OrganizationId,
    pub name: String,
    pub visibility: Visibility,
    pub rights: platform::Json<BTreeSet<Right>>,
    /// The group at a sign-in provider whose members are in the team. Empty if there is none.
    pub sso_group: String,
    pub members_manage_tokens: bool,
}

crate::plain_entity!();

impl Model {
    pub(super) fn blank(organization_id: OrganizationId) -> Self {
        let (name, visibility, rights, sso_group) = Default::default();
        let (id, rights) = (TeamId::generate(), platform::Json(rights));
        Self { id, organization_id, name, visibility, rights, sso_group, members_manage_tokens: true }
    }

    pub(crate) fn owners(of: &Organization) -> Self {
        let rights = platform::Json(<Right as strum::VariantArray>::VARIANTS.iter().copied().collect());
        let (id, name, visibility) = (of.owners_team_id, "owners".to_owned(), Visibility::Organization);
        Self { id, name, visibility, rights, ..Self::blank(of.id) }
    }

    /// Those that hold throughout the organization.
    pub(crate) fn grants(&self, of: &Organization) -> Grants {
        if self.id == of.owners_team_id {
            Grants::all()
        } else {
            self.rights.iter().map(|right| right.grants()).collect()
        }
    }

    /// Whoever manages a team can join it, so they must already have all that it has.
    pub(crate) fn is_manageable_with(&self, grants: Grants, of: &Organization) -> bool {
        if self.id == of.owners_team_id {
            grants.has(Grant::ManageOrganization)
        } else {
            grants.may_give(self.grants(of))
        }
    }
}
