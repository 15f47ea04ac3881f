//! Copies the rows of a query to a file.
//!
//! They come one by one in Postgres's binary form. `COPY` would be a little faster, but it takes no
//! parameters, and would have to be pasted around the query.

mod columns;
mod numeric;
mod parameters;
mod spool;
mod values;

use std::path::PathBuf;

use futures_util::TryStreamExt;
use millrace_contract::{Failure, Query, quote_name};
use sqlx::{Column, PgConnection, Row, Statement};

pub use self::spool::Purpose;
use self::spool::Spool;
use crate::{
    Database, TableName,
    database::Access,
    errors::{failure, query_failure},
    statement::{script, statement},
    watch::Meter,
};

/// Progress is reported after so many rows.
const ROWS_BETWEEN_REPORTS: u64 = 64;

/// Which rows to read.
pub enum Rows<'a> {
    /// All of a table's or a view's, in the order of its primary key if it has one.
    Table(TableName),
    Query {
        query: Query,
        /// The SQL before it was bound, in which mistakes are shown.
        written: &'a str,
    },
}

/// Is given the names of the columns before any row is fetched, and says what each is for.
type Choose<'a> = &'a dyn Fn(&[String]) -> Result<Vec<Purpose>, Failure>;

/// Returns an Arrow file in the step's scratch folder, with all the rows.
pub fn read(
    database: &Database<'_>,
    rows: &Rows<'_>,
    choose: Choose<'_>,
) -> Result<PathBuf, Failure> {
    let folder = database.context.scratch()?;
    let meter = Meter::start(database.context, "fetching", None);
    let spool = database.transact(Access::Read, &meter, async |connection| {
        let fetch = Fetch {
            folder,
            choose,
            meter: &meter,
        };
        let spool = match rows {
            Rows::Query { query, written } => {
                let explain = |error| query_failure(error, query, written);
                fetch
                    .run(connection, &query.text, &query.values, explain)
                    .await?
            }
            Rows::Table(table) => {
                let sql = select_all(connection, table).await?;
                fetch.run(connection, &sql, &[], failure).await?
            }
        };
        script(connection, "rollback").await?;
        Ok(spool)
    })?;
    spool.finish(&|| meter.advance(0))
}

/// A fixed order keeps the table the same, and so what follows it cached, as rows move on the disk.
async fn select_all(connection: &mut PgConnection, table: &TableName) -> Result<String, Failure> {
    let key = statement(include_str!("../../sql/primary_key.sql")).bind(table.to_string());
    let key = key.try_map(|row| row.try_get(0).map(quote_name));
    let key = key.fetch_all(connection).await.map_err(failure)?;
    if key.is_empty() {
        return Ok(format!("select * from {table}"));
    }
    Ok(format!("select * from {table} order by {}", key.join(", ")))
}

struct Fetch<'a> {
    folder: PathBuf,
    choose: Choose<'a>,
    meter: &'a Meter<'a>,
}

impl Fetch<'_> {
    /// `explain` is for the errors that `sql` itself causes.
    async fn run(
        self,
        connection: &mut PgConnection,
        sql: &str,
        values: &[serde_json::Value],
        explain: impl Fn(sqlx::Error) -> Failure,
    ) -> Result<Spool, Failure> {
        let prepared = parameters::prepare(connection, sql, values, &explain).await?;
        let columns = prepared.statement.columns();
        // This also keeps `commit` and `set` from running, which a read-only transaction allows.
        if columns.is_empty() {
            return Err(Failure::bad_input(
                "the query gives no columns; it must be a `select`, or the like",
            ));
        }
        let names = Vec::from_iter(columns.iter().map(|column| column.name().to_owned()));
        if let Some(name) = millrace_table::repeated(names.iter().map(String::as_str)) {
            return Err(Failure::bad_input(format!(
                "two of the query's columns are named `{name}`; rename one with `as`"
            )));
        }
        let mut spool = Spool::create(self.folder, columns, &(self.choose)(&names)?)?;

        let mut bound = statement(&prepared.sql);
        for parameter in parameters::encode(connection, &prepared).await? {
            bound = bound.bind(parameter);
        }
        let mut rows = bound.fetch(connection);
        while let Some(row) = rows.try_next().await.map_err(&explain)? {
            spool.push(&row)?;
            if spool.rows().is_multiple_of(ROWS_BETWEEN_REPORTS) {
                self.meter.advance(ROWS_BETWEEN_REPORTS);
            }
        }
        Ok(spool)
    }
}
