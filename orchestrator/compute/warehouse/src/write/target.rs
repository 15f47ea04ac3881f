//! The database's table: finding, creating and emptying it.
//!
//! It is never dropped, so its grants, indexes, triggers and views stay as they are.

use millrace_contract::{Digest, Failure, quote_name};
use millrace_table::{DataType, Field, find_name, suggest_column};
use sqlx::{PgConnection, Row};

use crate::{
    TableName,
    errors::failure,
    names,
    statement::{script, statement},
};

/// Postgres's own limit.
const MOST_COLUMNS: usize = 1600;

/// The same table, with the schema that the search path gives it.
pub(super) async fn with_schema(
    connection: &mut PgConnection,
    name: &TableName,
) -> Result<TableName, Failure> {
    if name.schema.is_some() {
        return Ok(name.clone());
    }
    let lookup = statement(include_str!("../../sql/schema_of.sql")).bind(name.to_string());
    let row = lookup.fetch_one(connection).await.map_err(failure)?;
    let Some(schema) = row.try_get(0).map_err(failure)? else {
        return Err(Failure::bad_input(format!(
            "the search path has no schema for {name}; write `table` as `schema.table`"
        )));
    };
    Ok(TableName {
        schema: Some(schema),
        table: name.table.clone(),
    })
}

/// Sees that the table exists, and returns its column for each of `fields`, in quotes.
pub(super) async fn prepare(
    connection: &mut PgConnection,
    name: &TableName,
    fields: &[Field],
) -> Result<Vec<String>, Failure> {
    let mut columns = columns_of(connection, name).await?;
    if columns.is_none() {
        create(connection, name, &definitions(fields)?).await?;
        // Another session may have been first, with other columns.
        columns = columns_of(connection, name).await?;
    }
    let columns = columns.unwrap_or_default();
    let names = columns.iter().map(String::as_str);
    let mut matched = Vec::new();
    for Field { name: wanted, .. } in fields {
        let Some(found) = find_name(wanted, names.clone()) else {
            let suggestion = suggest_column(wanted, names);
            return Err(Failure::bad_input(format!(
                "the table {name} has no column `{wanted}`; {suggestion}"
            )));
        };
        matched.push(quote_name(&columns[found]));
    }
    Ok(matched)
}

/// `None` if there is no such table.
pub(super) async fn columns_of(
    connection: &mut PgConnection,
    name: &TableName,
) -> Result<Option<Vec<String>>, Failure> {
    let describe = statement(include_str!("../../sql/describe.sql"))
        .bind(name.schema.clone())
        .bind(name.table.clone());
    let Some(row) = describe.fetch_optional(connection).await.map_err(failure)? else {
        return Ok(None);
    };
    let is_table: bool = row.try_get(0).map_err(failure)?;
    if !is_table {
        return Err(Failure::bad_input(format!(
            "{name} is a view or the like, and only a table can be written to"
        )));
    }
    row.try_get(1).map(Some).map_err(failure)
}

/// Does nothing if another session creates it first.
pub(super) async fn create(
    connection: &mut PgConnection,
    name: &TableName,
    columns: &str,
) -> Result<(), Failure> {
    // `if not exists` alone would fail on meeting a table that is not yet committed.
    let digest = Digest::of(name.to_string().as_bytes());
    let key = digest.as_bytes().first_chunk().expect("a digest is longer");
    let lock = statement("select pg_advisory_xact_lock($1)").bind(i64::from_be_bytes(*key));
    lock.execute(&mut *connection).await.map_err(failure)?;
    let create = format!("create table if not exists {name} ({columns})");
    script(connection, &create).await
}

fn definitions(fields: &[Field]) -> Result<String, Failure> {
    if fields.len() > MOST_COLUMNS {
        return Err(Failure::bad_input(format!(
            "there are {} columns to write, but a table in Postgres has at most {MOST_COLUMNS}",
            fields.len()
        )));
    }
    let mut definitions = Vec::new();
    for field in fields {
        names::check(&field.name).map_err(Failure::bad_input)?;
        let sql_type = match field.data_type {
            DataType::Bool => "boolean",
            DataType::Int => "bigint",
            DataType::F32 => "real",
            DataType::F64 => "double precision",
            DataType::Timestamp => "timestamptz",
            DataType::Text | DataType::Vector { .. } => "text",
            DataType::List => "text[]",
        };
        definitions.push(format!("{} {sql_type}", quote_name(&field.name)));
    }
    Ok(definitions.join(", "))
}

/// Deletes every row. Unlike `truncate`, that lets others read the old rows until the commit.
pub(super) async fn empty(connection: &mut PgConnection, name: &TableName) -> Result<(), Failure> {
    // Without it, two replacements at once would each keep the other's rows.
    let lock = format!("lock table {name} in share row exclusive mode");
    script(connection, &lock).await?;
    let cascades = statement(include_str!("../../sql/cascades_to.sql")).bind(name.to_string());
    let cascades = cascades.try_map(|row| row.try_get::<String, _>(0));
    let other = cascades.fetch_optional(&mut *connection).await;
    if let Some(other) = other.map_err(failure)? {
        return Err(Failure::bad_input(format!(
            "replacing the rows of {name} would also delete or change rows of {other}, by the \
             `on delete` of its foreign key; append, or write to another table"
        )));
    }
    script(connection, &format!("delete from {name}")).await
}
