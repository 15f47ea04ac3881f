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
        let owner = fs::metadata(folder)
            .ok()
            .map(|folder| (folder.uid(), folder.gid()));
        let mut candidates = owner.into_iter().chain(look_up("postgres"));
        let (user, group) = candidates
            .find(|(user, _)| *user != 0)
            .unwrap_or((NOBODY, NOBODY));
        Self::Unprivileged { user, group }
    }

    pub(crate) fn take(self, path: &Path) -> Result<(), Error> {
        match self {
            Self::Own => Ok(()),
            Self::Unprivileged { user, group } => unix::fs::lchown(path, Some(user), Some(group))
                .during("give an unprivileged user", path),
        }
    }

    /// Also takes all that is in `folder`, if a copy or a restore has left it with root.
    pub(crate) fn take_tree(self, folder: &Path) -> Result<(), Error> {
        let status = fs::symlink_metadata(folder).during("read", folder)?;
        if matches!(self, Self::Own) || status.uid() != 0 {
            return Ok(());
        }
        if status.is_dir() {
            for entry in fs::read_dir(folder).during("read", folder)? {
                self.take_tree(&entry.during("read", folder)?.path())?;
            }
        }
        self.take(folder)
    }

    pub(crate) fn apply_to(self, command: &mut Command) {
        if let Self::Unprivileged { user, group } = self {
            command.uid(user).gid(group);
        }
    }
}

fn look_up(name: &str) -> Option<(u32, u32)> {
    fs::read_to_string("/etc/passwd")
        .ok()?
        .lines()
        .find_map(|line| match line.split(':').collect::<Vec<_>>()[..] {
            [found, _, user, group, ..] if found == name => {
                Some((user.parse().ok()?, group.parse().ok()?))
            }
            _ => None,
        })
}
