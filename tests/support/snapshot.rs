//! A copy of every table, to compare the database with and to put it back.

use sea_orm::{ConnectOptions, ConnectionTrait, Database, DatabaseConnection, Statement};
use tokio::runtime::Runtime;

use super::Site;

pub struct Snapshot {
    db: DatabaseConnection,
    runtime: Runtime,
    comparison: String,
    restoration: String,
}

impl Snapshot {
    pub fn take(site: &Site) -> Self {
        let (listing, unchecked) = match site.setup.postgres {
            true => (
                "SELECT tablename::text FROM pg_tables WHERE schemaname = 'public'",
                "SET session_replication_role = replica;",
            ),
            false => (
                "SELECT name FROM sqlite_master WHERE type = 'table' AND name <> 'sqlite_sequence'",
                "PRAGMA foreign_keys = OFF;",
            ),
        };
        let tables = site.sql(listing);
        let each = |sql: &str| tables.iter().map(|table| sql.replace('@', table)).collect::<Vec<_>>();
        let differs = "SELECT '@' WHERE EXISTS (SELECT * FROM @ EXCEPT SELECT * FROM saved_@) \
            OR EXISTS (SELECT * FROM saved_@ EXCEPT SELECT * FROM @)";
        let refill = each("DELETE FROM @; INSERT INTO @ SELECT * FROM saved_@;").concat();
        let (runtime, mut options) = (Runtime::new().unwrap(), ConnectOptions::new(site.database_url()));
        options.max_connections(1);
        let snapshot = Self {
            db: runtime.block_on(Database::connect(options)).unwrap(),
            runtime,
            comparison: each(differs).join(" UNION ALL "),
            restoration: format!(
                "{unchecked} {} {refill} COMMIT;",
                if site.setup.postgres { "BEGIN;" } else { "BEGIN IMMEDIATE;" }
            ),
        };
        snapshot.execute(&each("CREATE TABLE saved_@ AS SELECT * FROM @;").concat());
        snapshot
    }

    pub fn changed_tables(&self) -> Vec<String> {
        let query = Statement::from_string(self.db.get_database_backend(), &self.comparison);
        let rows = self.runtime.block_on(self.db.query_all_raw(query)).unwrap();
        rows.iter().map(|row| row.try_get_by_index(0).unwrap()).collect()
    }

    pub fn restore(&self) {
        self.execute(&self.restoration);
    }

    fn execute(&self, sql: &str) {
        self.runtime.block_on(self.db.execute_unprepared(sql)).unwrap();
    }
}

impl Drop for Snapshot {
    fn drop(&mut self) {
        self.runtime.block_on(self.db.close_by_ref()).ok();
    }
}
