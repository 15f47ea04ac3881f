//! Finding the primary among the hosts of a database URL. sqlx itself takes only one.

use std::{
    str::FromStr,
    sync::atomic::{AtomicUsize, Ordering},
    time::Duration,
};

use sqlx::{ConnectOptions, postgres::PgConnectOptions};

use crate::connection::{Connection, Error, decode, within};

const CONNECT_DEADLINE: Duration = Duration::from_secs(3);

pub(crate) struct Hosts {
    candidates: Vec<PgConnectOptions>,
    /// The one that was the primary last time.
    favourite: AtomicUsize,
}

impl Hosts {
    /// Takes libpq's form: `postgres://user@one:5432,two:5432/database`.
    pub(crate) fn parse(url: &str) -> Result<Self, Error> {
        let parse = |url: String| {
            let options = PgConnectOptions::from_str(&url);
            // The URL may hold a password, so it is not repeated.
            let options =
                options.map_err(|error| Error::Setup(format!("the database URL is not valid: {error}")))?;
            Ok(options.application_name("millrace").disable_statement_logging())
        };
        let candidates = one_url_per_host(url).into_iter().map(parse).collect::<Result<_, Error>>()?;
        Ok(Self { candidates, favourite: AtomicUsize::new(0) })
    }

    pub(crate) fn primary(&self) -> &PgConnectOptions {
        &self.candidates[self.favourite.load(Ordering::Relaxed)]
    }

    pub(crate) async fn connect(&self) -> Result<Connection, Error> {
        let first = self.favourite.load(Ordering::Relaxed);
        let mut errors = Vec::new();
        for index in (0..self.candidates.len()).map(|offset| (first + offset) % self.candidates.len()) {
            let options = &self.candidates[index];
            match connect_to_primary(options).await {
                Ok(connection) => {
                    self.favourite.store(index, Ordering::Relaxed);
                    return Ok(connection);
                }
                Err(Error::Unavailable(why)) => {
                    errors.push(format!("{}:{}: {why}", options.get_host(), options.get_port()))
                }
                Err(other) => return Err(other),
            }
        }
        Err(Error::Unavailable(errors.join("; ")))
    }
}

async fn connect_to_primary(options: &PgConnectOptions) -> Result<Connection, Error> {
    let mut connection = Connection(within(CONNECT_DEADLINE, options.connect()).await?);
    if decode::<bool>(connection.rows(statement!("connection/is_primary")).await?)? != [true] {
        return Err(Error::Unavailable("it is a standby".to_owned()));
    }
    connection.script(sql!("connection/settings")).await?;
    Ok(connection)
}

fn one_url_per_host(url: &str) -> Vec<String> {
    let start = url.find("://").map_or(0, |scheme| scheme + 3);
    let end = url[start..].find(['/', '?']).map_or(url.len(), |length| start + length);
    let start = url[start..end].rfind('@').map_or(start, |user| start + user + 1);
    url[start..end].split(',').map(|host| format!("{}{host}{}", &url[..start], &url[end..])).collect()
}

#[cfg(test)]
mod tests {
    use super::one_url_per_host;

    #[test]
    fn each_host_keeps_the_rest_of_the_url() {
        assert_eq!(
            one_url_per_host("postgres://me:a,b@one:1,[::1]:2/db?options=x,y"),
            ["postgres://me:a,b@one:1/db?options=x,y", "postgres://me:a,b@[::1]:2/db?options=x,y"]
        );
        assert_eq!(one_url_per_host("postgres:///db?host=/tmp"), ["postgres:///db?host=/tmp"]);
    }
}
