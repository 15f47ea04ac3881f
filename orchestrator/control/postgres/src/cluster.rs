use std::{
    fs,
    io::Read,
    path::Path,
    process::{Command, Stdio},
    thread,
};

use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};

use crate::{
    error::{During, Error},
    keeper::READY,
    layout::{Layout, Lock},
    postgres::ROLE,
};

/// A share in the private Postgres of one home. It stops soon after the last share has gone.
pub struct Cluster {
    url: String,
    _share: Lock,
}

impl Cluster {
    /// Joins the running cluster, or else starts it by running `keeper`, which must call
    /// [`keep`](crate::keep) with the same home. Blocks until Postgres takes connections.
    pub fn join(home: &Path, keeper: Command) -> Result<Self, Error> {
        let layout = Layout::create(home)?;
        let change = layout.change_lock()?;
        change.acquire()?;
        let share = layout.users_lock()?;
        share.share()?;

        let kept = layout.keeper_lock()?;
        if !kept.is_held()? {
            start(keeper, &change)?;
        }
        let sockets = fs::read_to_string(&kept.path).during("read", &kept.path)?;
        change.release()?;
        let host = utf8_percent_encode(&sockets, NON_ALPHANUMERIC);
        let url = format!("postgres://{ROLE}@localhost/postgres?host={host}");
        Ok(Self { url, _share: share })
    }

    pub fn url(&self) -> &str {
        &self.url
    }
}

fn start(mut keeper: Command, change: &Lock) -> Result<(), Error> {
    let program = Path::new(keeper.get_program()).to_owned();
    // The keeper shares the lock as its standard input, so others still wait if this command dies
    // meanwhile.
    let lock = change.file.try_clone().during("share", &change.path)?;
    keeper
        .current_dir("/")
        .stdin(lock)
        .stdout(Stdio::piped())
        .stderr(Stdio::null());
    let mut child = keeper.spawn().during("start", &program)?;
    let mut answer = String::new();
    if let Some(mut pipe) = child.stdout.take() {
        pipe.read_to_string(&mut answer)
            .during("hear from", &program)?;
    }
    if answer == READY {
        // A notebook may outlive many keepers, which would each stay as a zombie.
        thread::spawn(move || child.wait());
        return Ok(());
    }
    let status = child.wait().during("wait for", &program)?;
    if answer.is_empty() {
        answer = format!("the private Postgres did not start ({status})");
    }
    Err(Error::Keeper(answer))
}
