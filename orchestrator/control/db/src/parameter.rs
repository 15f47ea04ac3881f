//! How Rust values are sent to Postgres.

use std::time::Duration;

use jiff::Timestamp;
use millrace_contract::Digest;
use millrace_pipeline::ids::{AttemptId, ExecutorId, RunId, StoreId};
use sqlx::{Encode, Postgres, Type, postgres::PgHasArrayType};
use uuid::Uuid;

/// A value that a statement can be given.
pub(crate) trait Parameter {
    type Sql: Encode<'static, Postgres> + Type<Postgres> + 'static;

    fn into_sql(self) -> Self::Sql;
}

macro_rules! send_as {
    ($sql:ty, for $($rust:ty),+: |$value:ident| $conversion:expr) => {$(
        impl Parameter for $rust {
            type Sql = $sql;

            fn into_sql(self) -> $sql {
                let $value = self;
                $conversion
            }
        }
    )+};
}

send_as!(Self, for bool, i32, i64, String: |value| value);
send_as!(String, for &str, &String, Digest, Timestamp: |value| value.to_string());
send_as!(Uuid, for AttemptId, ExecutorId, RunId, StoreId: |id| id.0);
send_as!(i32, for u16: |number| number.into());
send_as!(i64, for u32: |number| number.into());
send_as!(i64, for u64, usize: |number| number.try_into().unwrap_or(i64::MAX));
send_as!(i64, for Duration: |duration| duration.as_millis().try_into().unwrap_or(i64::MAX));

impl<T: Parameter> Parameter for Option<T> {
    type Sql = Option<T::Sql>;

    fn into_sql(self) -> Self::Sql {
        self.map(T::into_sql)
    }
}

impl<T: Parameter<Sql: PgHasArrayType>> Parameter for Vec<T> {
    type Sql = Vec<T::Sql>;

    fn into_sql(self) -> Self::Sql {
        self.into_iter().map(T::into_sql).collect()
    }
}

impl<T: Parameter<Sql: PgHasArrayType> + Copy> Parameter for &[T] {
    type Sql = Vec<T::Sql>;

    fn into_sql(self) -> Self::Sql {
        self.to_vec().into_sql()
    }
}

/// The text of a `::json` parameter.
pub(crate) fn json(value: &impl serde::Serialize) -> String {
    serde_json::to_string(value).expect("our types have only string keys")
}
