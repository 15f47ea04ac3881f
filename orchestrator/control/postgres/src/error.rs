use std::{
    io,
    path::{Path, PathBuf},
};

const INSTALL: &str = "install it with one of
    sudo apt-get install postgresql      (Debian, Ubuntu)
    sudo dnf install postgresql-server   (Fedora, RHEL)
or set MILLRACE_POSTGRES_BIN to the folder that holds `initdb`, or MILLRACE_DATABASE_URL to a \
running database";

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("millrace keeps its state in Postgres {oldest} or later, and found none; {INSTALL}")]
    NotInstalled { oldest: u32 },
    // A distribution's plain `postgresql` is its newest, which cannot open an older one's files.
    #[error(
        "the database in {data} was made by Postgres {major}, which no other major version can \
         open, and that one was not found; install it beside any other, with one of
    sudo apt-get install postgresql-{major}        (Debian, Ubuntu; older ones are at \
         apt.postgresql.org)
    sudo dnf install postgresql{major}-server      (Fedora, RHEL; older ones are at \
         yum.postgresql.org)
or set MILLRACE_POSTGRES_BIN to the folder that holds its `initdb`. To start afresh instead, \
         without the runs and registered models so far, move {data} away",
        data = data.display()
    )]
    VersionMissing { data: PathBuf, major: u32 },
    #[error("could not {action} {}: {cause}", path.display())]
    Io {
        action: &'static str,
        path: PathBuf,
        cause: io::Error,
    },
    #[error("could not {action} the private Postgres:\n{log}")]
    Postgres { action: &'static str, log: String },
    /// One of the above, from the keeper's process.
    #[error("{0}")]
    Keeper(String),
}

pub(crate) trait During<T> {
    /// `action` follows "could not", and is followed by the path.
    fn during(self, action: &'static str, path: &Path) -> Result<T, Error>;
}

impl<T> During<T> for io::Result<T> {
    fn during(self, action: &'static str, path: &Path) -> Result<T, Error> {
        self.map_err(|cause| Error::Io {
            action,
            path: path.to_owned(),
            cause,
        })
    }
}
