//! A copy of every table, to compare the database with and to put it back.

use sea_orm::{ConnectOptions, ConnectionTrait, Database, DatabaseConnection, Statement};
use tokio::runtime::Runtime;

use super::Site;

pub struct Snapshot {
    db: DatabaseConnection,
    runtime: Runtime,
    comparison: String,
    /// Begins a transaction in which foreign keys are not checked.
    opening: &'static str,
}

impl Snapshot {
    pub fn take(site: &Site) -> Self {
        let (listing, opening) = match site.setup.postgres {
            true => (
                "SELECT tablename::text FROM pg_tables WHERE schemaname = 'public'",
                "SET session_replication_role = replica; BEGIN;",
            ),
            false => (
                "SELECT name FROM sqlite_master WHERE type = 'table' AND name <> 'sqlite_sequence'",
                "PRAGMA foreign_keys = OFF; BEGIN IMMEDIATE;",
            ),
        };
        let tables = site.sql(listing);
        let each = |sql: &str| tables.iter().map(|table| sql.replace('@', table)).collect::<Vec<_>>();
        let differs = "SELECT '@' WHERE EXISTS (SELECT * FROM @ EXCEPT SELECT * FROM saved_@) \
            OR EXISTS (SELECT * FROM saved_@ EXCEPT SELECT * FROM @)";
        let (runtime, mut options) = (Runtime::new().unwrap(), ConnectOptions::new(site.database_url()));
        options.max_connections(1);
        let snapshot = Self {
            db: runtime.block_on(Database::connect(options)).unwrap(),
            runtime,
            comparison: each(differs).join(" UNION ALL "),
            opening,
        };
        if site.setup.postgres {
            // It would compile the comparison each time, for longer than that takes to run.
            snapshot.execute("SET jit = off");
        }
        snapshot.execute(&each("CREATE TABLE saved_@ AS SELECT * FROM @;").concat());
        snapshot
    }

    pub fn changed_tables(&self) -> Vec<String> {
        let query = Statement::from_string(self.db.get_database_backend(), &self.comparison);
        let rows = self.runtime.block_on(self.db.query_all_raw(query)).unwrap();
        rows.iter().map(|row| row.try_get_by_index(0).unwrap()).collect()
    }

    pub fn restore(&self) {
        let refill = |table: &String| "DELETE FROM @; INSERT INTO @ SELECT * FROM saved_@;".replace('@', table);
        // The comparison is made in the transaction, where SQLite lets nothing else write.
        self.execute(self.opening);
        self.execute(&(String::from_iter(self.changed_tables().iter().map(refill)) + "COMMIT;"));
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
