//! Finding the primary among the hosts of a database URL. sqlx itself takes only one.

mod tls;

use std::{
    fmt::Display,
    sync::atomic::{AtomicUsize, Ordering},
    time::Duration,
};

use sqlx::{
    ConnectOptions,
    postgres::{PgConnectOptions, PgSslMode},
};
use url::Url;

use self::tls::Tls;
use crate::connection::{Connection, Error, decode, within};

const CONNECT_DEADLINE: Duration = Duration::from_secs(3);

pub(crate) struct Host {
    options: PgConnectOptions,
    tls: Option<Tls>,
}

pub(crate) struct Hosts {
    candidates: Vec<Host>,
    /// The one that was the primary last time.
    favourite: AtomicUsize,
}

impl Hosts {
    /// Takes libpq's form: `postgres://user@one:5432,two:5432/database`.
    pub(crate) fn parse(url: &str) -> Result<Self, Error> {
        let candidates = one_url_per_host(url)
            .iter()
            .map(|url| Host::parse(url))
            .collect::<Result<_, _>>()?;
        Ok(Self {
            candidates,
            favourite: AtomicUsize::new(0),
        })
    }

    pub(crate) fn primary(&self) -> &Host {
        &self.candidates[self.favourite.load(Ordering::Relaxed)]
    }

    pub(crate) async fn connect(&self) -> Result<Connection, Error> {
        let first = self.favourite.load(Ordering::Relaxed);
        let mut errors = Vec::new();
        for index in
            (0..self.candidates.len()).map(|offset| (first + offset) % self.candidates.len())
        {
            let host = &self.candidates[index];
            match host.connect_if_primary().await {
                Ok(connection) => {
                    self.favourite.store(index, Ordering::Relaxed);
                    return Ok(connection);
                }
                Err(Error::Unavailable(why)) => errors.push(format!(
                    "{}:{}: {why}",
                    host.options.get_host(),
                    host.options.get_port()
                )),
                Err(other) => return Err(other),
            }
        }
        Err(Error::Unavailable(errors.join("; ")))
    }
}

impl Host {
    fn parse(url: &str) -> Result<Self, Error> {
        let url = Url::parse(url).map_err(invalid_url)?;
        let options = PgConnectOptions::from_url(&url).map_err(invalid_url)?;
        // PgBouncer refuses a client that sets `extra_float_digits`, and Postgres's default is exact already.
        let options = options
            .application_name("millrace")
            .extra_float_digits(None)
            .disable_statement_logging();
        // Like libpq, whatever `sslmode` says: Postgres offers no TLS on a Unix socket.
        if options.get_socket().is_some() || options.get_host().starts_with('/') {
            return Ok(Self {
                options: options.ssl_mode(PgSslMode::Disable),
                tls: None,
            });
        }
        Ok(Self {
            tls: Tls::of(&url, &options)?,
            options,
        })
    }

    /// They are good for one connection, to be made at once.
    pub(crate) async fn options(&self) -> sqlx::Result<PgConnectOptions> {
        match &self.tls {
            Some(tls) => tls.open(&self.options).await,
            None => Ok(self.options.clone()),
        }
    }

    async fn connect_if_primary(&self) -> Result<Connection, Error> {
        let connecting = async { self.options().await?.connect().await };
        let mut connection = Connection::new(within(CONNECT_DEADLINE, connecting).await?);
        if decode::<bool>(connection.rows(statement!("connection/is_primary")).await?)? != [true] {
            return Err(Error::Unavailable("it is a standby".to_owned()));
        }
        connection.script(sql!("connection/settings")).await?;
        Ok(connection)
    }
}

/// The URL may hold a password, so it is not repeated.
fn invalid_url(why: impl Display) -> Error {
    Error::Setup(format!("the database URL is not valid: {why}"))
}

fn one_url_per_host(url: &str) -> Vec<String> {
    let start = url.find("://").map_or(0, |scheme| scheme + 3);
    let end = url[start..]
        .find(['/', '?'])
        .map_or(url.len(), |length| start + length);
    let start = url[start..end]
        .rfind('@')
        .map_or(start, |user| start + user + 1);
    url[start..end]
        .split(',')
        .map(|host| format!("{}{host}{}", &url[..start], &url[end..]))
        .collect()
}

#[cfg(test)]
mod tests {
    use super::one_url_per_host;

    #[test]
    fn each_host_keeps_the_rest_of_the_url() {
        assert_eq!(
            one_url_per_host("postgres://me:a,b@one:1,[::1]:2/db?options=x,y"),
            [
                "postgres://me:a,b@one:1/db?options=x,y",
                "postgres://me:a,b@[::1]:2/db?options=x,y"
            ]
        );
        assert_eq!(
            one_url_per_host("postgres:///db?host=/tmp"),
            ["postgres:///db?host=/tmp"]
        );
    }
}
