//! Every table, for the work that must miss none.

use sea_orm::EntityTrait;

use crate::platform::{blobs, installation, outbox};
use crate::*;

pub trait Visitor {
    async fn visit<E: EntityTrait<Model: platform::db::Row + Send + Sync>>(&mut self) -> anyhow::Result<()>;
}

/// Parents come before the tables that refer to them.
pub async fn visit_all(visitor: &mut impl Visitor) -> anyhow::Result<()> {
    visitor.visit::<installation::Entity>().await?;
    visitor.visit::<organizations::entity::Entity>().await?;
    visitor.visit::<pools::entity::Entity>().await?;
    visitor.visit::<accounts::policy::entity::Entity>().await?;
    visitor.visit::<sso::providers::entity::Entity>().await?;
    visitor.visit::<teams::Entity>().await?;
    visitor.visit::<accounts::entity::Entity>().await?;
    visitor.visit::<accounts::emails::entity::Entity>().await?;
    visitor.visit::<sso::identities::entity::Entity>().await?;
    visitor.visit::<accounts::token::Entity>().await?;
    visitor.visit::<members::Entity>().await?;
    visitor.visit::<teams::roster::entity::Entity>().await?;
    visitor.visit::<projects::entity::Entity>().await?;
    visitor.visit::<ssh_keys::entity::Entity>().await?;
    visitor.visit::<vcs::connections::entity::Entity>().await?;
    visitor.visit::<repositories::entity::Entity>().await?;
    visitor.visit::<workspaces::entity::Entity>().await?;
    visitor.visit::<pools::scope::entity::Entity>().await?;
    visitor.visit::<workspaces::sharing::entity::Entity>().await?;
    visitor.visit::<teams::access::entity::Entity>().await?;
    visitor.visit::<tags::entity::Entity>().await?;
    visitor.visit::<variables::sets::entity::Entity>().await?;
    visitor.visit::<variables::sets::uses::entity::Entity>().await?;
    visitor.visit::<variables::entity::Entity>().await?;
    visitor.visit::<configurations::entity::Entity>().await?;
    visitor.visit::<runs::entity::Entity>().await?;
    visitor.visit::<runs::timeline::entity::Entity>().await?;
    visitor.visit::<runs::approvals::entity::Entity>().await?;
    visitor.visit::<policies::entity::Entity>().await?;
    visitor.visit::<policies::sets::entity::Entity>().await?;
    visitor.visit::<policies::links::entity::Entity>().await?;
    visitor.visit::<policies::versions::entity::Entity>().await?;
    visitor.visit::<tasks::entity::Entity>().await?;
    visitor.visit::<tasks::attachments::entity::Entity>().await?;
    visitor.visit::<gates::stage::Entity>().await?;
    visitor.visit::<gates::check::Entity>().await?;
    visitor.visit::<assessments::entity::Entity>().await?;
    visitor.visit::<registry::entity::Entity>().await?;
    visitor.visit::<registry::versions::entity::Entity>().await?;
    visitor.visit::<registry::uses::entity::Entity>().await?;
    visitor.visit::<schedules::entity::Entity>().await?;
    visitor.visit::<run_triggers::entity::Entity>().await?;
    visitor.visit::<states::reads::entity::Entity>().await?;
    visitor.visit::<notifications::entity::Entity>().await?;
    visitor.visit::<notifications::deliveries::entity::Entity>().await?;
    visitor.visit::<identity::keys::entity::Entity>().await?;
    visitor.visit::<vcs::pulls::entity::Entity>().await?;
    visitor.visit::<vcs::pulls::plans::entity::Entity>().await?;
    visitor.visit::<previews::entity::Entity>().await?;
    visitor.visit::<vcs::deliveries::entity::Entity>().await?;
    visitor.visit::<vcs::decisions::entity::Entity>().await?;
    visitor.visit::<vcs::errands::entity::Entity>().await?;
    visitor.visit::<vcs::outlines::entity::Entity>().await?;
    visitor.visit::<logs::entity::Entity>().await?;
    visitor.visit::<states::entity::Entity>().await?;
    visitor.visit::<states::output::Entity>().await?;
    visitor.visit::<states::index::entity::Entity>().await?;
    visitor.visit::<blobs::entity::Entity>().await?;
    visitor.visit::<workers::presence::entity::Entity>().await?;
    visitor.visit::<jobs::Entity>().await?;
    visitor.visit::<outbox::entity::Entity>().await?;
    visitor.visit::<platform::mail::entity::Entity>().await?;
    visitor.visit::<audit::entity::Entity>().await
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use sea_orm::{ConnectionTrait, DbBackend, IdenStatic, Iterable, Statement};

    use super::*;

    struct Columns(BTreeSet<String>);

    impl Visitor for Columns {
        async fn visit<E: EntityTrait>(&mut self) -> anyhow::Result<()> {
            self.0.extend(E::Column::iter().map(|column| format!("{}.{}", E::default().table_name(), column.as_str())));
            Ok(())
        }
    }

    #[tokio::test]
    async fn every_column_of_the_schema_is_visited() {
        let directory = tempfile::tempdir().unwrap();
        let db = platform::db::Db::sqlite(directory.path().join("db")).await.unwrap();
        db.migrate().await.unwrap();
        let sql = "SELECT t.name || '.' || c.name FROM sqlite_master t, pragma_table_info(t.name) c \
            WHERE t.type = 'table' AND t.name NOT IN ('sqlite_sequence', 'seaql_migrations')";
        let rows = db.reader().query_all_raw(Statement::from_string(DbBackend::Sqlite, sql)).await.unwrap();
        let mut visited = Columns(BTreeSet::new());
        visit_all(&mut visited).await.unwrap();
        assert_eq!(visited.0, rows.iter().map(|row| row.try_get_by_index(0).unwrap()).collect());
    }
}
