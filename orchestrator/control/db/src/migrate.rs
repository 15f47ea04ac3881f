//! Forward-only migrations, from `migrations/`. A server refuses a schema from a newer release.
//!
//! JSON columns need none, since they only ever gain fields with defaults.

use std::time::Duration;

use sqlx::{
    SqlStr,
    migrate::{Migration, MigrationType, Migrator},
};

use crate::{
    Error, Execute,
    connection::{Connection, within},
    pool::Pool,
};

/// A migration's name and text.
macro_rules! migration {
    ($number:literal, $name:literal) => {{
        let sql = include_str!(concat!(
            "../../../../migrations/",
            $number,
            "_",
            $name,
            ".sql"
        ));
        ($name, sql)
    }};
}

/// In order; the first is version 1. A released one is never edited.
const MIGRATIONS: &[(&str, &str)] = &[
    migration!("0001", "initial"),
    migration!("0002", "alias_dates"),
    migration!("0003", "large_runs"),
    migration!("0004", "checked_states"),
];

const DEADLINE: Duration = Duration::from_secs(3600);

/// One query, where running the migrator takes a connection and a lock.
pub(crate) async fn is_current(pool: &Pool) -> Result<bool, Error> {
    let known = MIGRATIONS.len();
    let statement = statement!("connection/applied_migrations");
    match pool.one::<usize>(statement).await {
        Ok(version) if version > known => Err(Error::Setup(format!(
            "the database has schema version {version}, from a newer millrace; this one knows \
             {known}"
        ))),
        Ok(version) => Ok(version == known),
        // The table does not exist yet.
        Err(Error::Internal(_)) => Ok(false),
        Err(other) => Err(other),
    }
}

/// Takes a connection of its own, so that the migrator's lock ends with it whatever happens.
pub(crate) async fn run(mut connection: Connection) -> Result<(), Error> {
    // Another server's migration may hold the lock for as long as it takes.
    let no_timeouts = "set lock_timeout = 0; set statement_timeout = 0";
    connection.script(no_timeouts).await?;

    let migrations = (1..).zip(MIGRATIONS).map(|(version, (name, sql))| {
        let name = name.replace('_', " ").into();
        let sql = SqlStr::from_static(sql);
        Migration::new(version, name, MigrationType::Simple, sql, false)
    });
    let mut migrator = Migrator::with_migrations(migrations.collect());
    migrator.dangerous_set_table_name("millrace._sqlx_migrations");

    // Even with `if not exists`, Postgres first checks the right to create a schema.
    let has_schema: bool = connection.one(statement!("connection/has_schema")).await?;
    let mut advice = "";
    if !has_schema {
        migrator.create_schema("millrace");
        advice = "; if this role may not create schemas, have an administrator run \
                  `create schema millrace authorization ROLE`";
    }
    let migrating = migrator.run_direct(None, &mut connection.inner, false);
    within(DEADLINE, async { Ok(migrating.await) })
        .await?
        .map_err(|error| Error::Setup(format!("could not migrate the database: {error}{advice}")))
}
