//! Who Postgres runs as. It refuses to run as root.

use std::{
    fs,
    os::unix::{self, fs::MetadataExt, process::CommandExt},
    path::Path,
    process::Command,
};

use crate::error::{During, Error};

const NOBODY: u32 = 65_534;

#[derive(Clone, Copy)]
pub(crate) enum Account {
    Own,
    Unprivileged { user: u32, group: u32 },
}

impl Account {
    /// For root: whoever has the cluster's folder already, else `postgres`, else `nobody`.
    pub(crate) fn for_cluster(folder: &Path) -> Self {
        if !rustix::process::geteuid().is_root() {
            return Self::Own;
        }
        let (user, group) = match fs::metadata(folder) {
            Ok(folder) if folder.uid() != 0 => (folder.uid(), folder.gid()),
            _ => postgres_account().unwrap_or((NOBODY, NOBODY)),
        };
        Self::Unprivileged { user, group }
    }

    pub(crate) fn make_owner_of(self, path: &Path) -> Result<(), Error> {
        match self {
            Self::Own => Ok(()),
            Self::Unprivileged { user, group } => unix::fs::lchown(path, Some(user), Some(group))
                .during("give an unprivileged user", path),
        }
    }

    /// Also of all that is in `folder`, if a copy or a restore has left it with root.
    pub(crate) fn make_owner_of_tree(self, folder: &Path) -> Result<(), Error> {
        let status = fs::symlink_metadata(folder).during("read", folder)?;
        if matches!(self, Self::Own) || status.uid() != 0 {
            return Ok(());
        }
        if status.is_dir() {
            for entry in fs::read_dir(folder).during("read", folder)? {
                self.make_owner_of_tree(&entry.during("read", folder)?.path())?;
            }
        }
        self.make_owner_of(folder)
    }

    pub(crate) fn can_run(self, program: &Path) -> bool {
        if matches!(self, Self::Own) {
            return true;
        }
        let mut command = Command::new(program);
        self.apply_to(&mut command);
        let output = command.arg("--version").output();
        output.is_ok_and(|output| output.status.success())
    }

    pub(crate) fn apply_to(self, command: &mut Command) {
        if let Self::Unprivileged { user, group } = self {
            command.uid(user).gid(group);
        }
    }
}

/// The user and group of `postgres`, unless that is root by another name.
fn postgres_account() -> Option<(u32, u32)> {
    let accounts = fs::read_to_string("/etc/passwd").ok()?;
    let line = accounts
        .lines()
        .find(|line| line.starts_with("postgres:"))?;
    let mut ids = line.split(':').skip(2);
    let user = ids.next()?.parse().ok()?;
    let group = ids.next()?.parse().ok()?;
    (user != 0).then_some((user, group))
}
