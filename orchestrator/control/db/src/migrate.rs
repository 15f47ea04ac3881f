//! Forward-only migrations, from `migrations/`.

use std::time::Duration;

use sqlx::{
    SqlStr,
    migrate::{Migration, MigrationType, Migrator},
};

use crate::{
    Db,
    connection::{Connection, Error, decode, within},
};

/// In order; the first is version 1. A released one is never edited.
const MIGRATIONS: [(&str, &str); 3] = [
    (
        "initial",
        include_str!("../../../../migrations/0001_initial.sql"),
    ),
    (
        "alias dates",
        include_str!("../../../../migrations/0002_alias_dates.sql"),
    ),
    (
        "large runs",
        include_str!("../../../../migrations/0003_large_runs.sql"),
    ),
];

const DEADLINE: Duration = Duration::from_secs(3600);

/// One query, where running the migrator takes a connection and a lock.
pub(crate) async fn is_current(db: &Db) -> Result<bool, Error> {
    match db
        .first::<usize>(statement!("connection/applied_migrations"))
        .await
    {
        Ok(Some(version)) if version > MIGRATIONS.len() => Err(Error::Setup(format!(
            "the database has schema version {version}, from a newer millrace; this one knows {}",
            MIGRATIONS.len()
        ))),
        Ok(version) => Ok(version == Some(MIGRATIONS.len())),
        // The table does not exist yet.
        Err(Error::Internal(_)) => Ok(false),
        Err(other) => Err(other),
    }
}

/// Takes a connection of its own, so that the migrator's lock ends with it whatever happens.
pub(crate) async fn run(mut connection: Connection) -> Result<(), Error> {
    // Another server's migration may hold the lock for as long as it takes.
    connection
        .script("set lock_timeout = 0; set statement_timeout = 0")
        .await?;
    let has_schema =
        decode::<bool>(connection.rows(statement!("connection/has_schema")).await?)? == [true];
    let migration = |(version, (name, sql)): (i64, (&'static str, &'static str))| {
        Migration::new(
            version,
            name.into(),
            MigrationType::Simple,
            SqlStr::from_static(sql),
            false,
        )
    };
    let mut migrator = Migrator::with_migrations((1..).zip(MIGRATIONS).map(migration).collect());
    // Even with `if not exists`, Postgres first checks the right to create one.
    if !has_schema {
        migrator.create_schema("millrace");
    }
    migrator.dangerous_set_table_name("millrace._sqlx_migrations");
    let migrating = async {
        Ok(migrator
            .run_direct(None, &mut connection.inner, false)
            .await)
    };
    let migrated = within(DEADLINE, migrating).await?;
    let advice = if has_schema {
        ""
    } else {
        "; if this role may not create schemas, have an administrator run `create schema millrace authorization ROLE`"
    };
    migrated
        .map_err(|error| Error::Setup(format!("could not migrate the database: {error}{advice}")))
}
