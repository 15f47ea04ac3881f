//! Finding the primary among the hosts of a database URL. sqlx itself takes only one.

mod tls;

use std::{
    fmt::Display,
    sync::atomic::{AtomicUsize, Ordering},
};

use sqlx::{
    ConnectOptions,
    postgres::{PgConnectOptions, PgSslMode},
};
use url::Url;

use self::tls::Tls;
use crate::{
    Error, Execute,
    connection::{CONNECT_DEADLINE, Connection, within},
};

pub(crate) struct Host {
    options: PgConnectOptions,
    tls: Option<Tls>,
}

pub(crate) struct Hosts {
    candidates: Vec<Host>,
    /// The index of the one that was the primary last time.
    primary: AtomicUsize,
}

impl Hosts {
    /// Takes libpq's form: `postgres://user@one:5432,two:5432/database`.
    pub(crate) fn parse(url: &str) -> Result<Self, Error> {
        let urls = one_url_per_host(url);
        let hosts = urls.iter().map(|url| Host::parse(url));
        Ok(Self {
            candidates: hosts.collect::<Result<_, _>>()?,
            primary: AtomicUsize::new(0),
        })
    }

    pub(crate) fn primary(&self) -> &Host {
        &self.candidates[self.primary.load(Ordering::Relaxed)]
    }

    pub(crate) async fn connect(&self) -> Result<Connection, Error> {
        let first = self.primary.load(Ordering::Relaxed);
        let mut errors = Vec::new();
        for index in (first..self.candidates.len()).chain(0..first) {
            let host = &self.candidates[index];
            match host.connect_if_primary().await {
                Ok(connection) => {
                    self.primary.store(index, Ordering::Relaxed);
                    return Ok(connection);
                }
                Err(Error::Unavailable(why)) => {
                    let name = host.options.get_host();
                    errors.push(format!("{name}:{}: {why}", host.options.get_port()));
                }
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
        // PgBouncer refuses a client that sets `extra_float_digits`, and the default is exact.
        let options = options
            .application_name("millrace")
            .extra_float_digits(None)
            .disable_statement_logging();
        // Like libpq, whatever `sslmode` says: Postgres offers no TLS on a Unix socket.
        if options.get_socket().is_some() || options.get_host().starts_with('/') {
            let options = options.ssl_mode(PgSslMode::Disable);
            return Ok(Self { options, tls: None });
        }
        let tls = Tls::of(&url, &options)?;
        Ok(Self { options, tls })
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
        let is_primary: bool = connection.one(statement!("connection/is_primary")).await?;
        if !is_primary {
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
    let (scheme, rest) = url.split_at(url.find("://").map_or(0, |at| at + 3));
    let (authority, path) = rest.split_at(rest.find(['/', '?']).unwrap_or(rest.len()));
    let (user, hosts) = authority.split_at(authority.rfind('@').map_or(0, |at| at + 1));
    hosts
        .split(',')
        .map(|host| format!("{scheme}{user}{host}{path}"))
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
