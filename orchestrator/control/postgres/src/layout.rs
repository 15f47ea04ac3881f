use std::{
    fs::{DirBuilder, File, TryLockError},
    os::unix::fs::DirBuilderExt,
    path::{Path, PathBuf},
};

use crate::error::{During, Error};

/// The private Postgres's files under millrace's home.
pub(crate) struct Layout {
    root: PathBuf,
}

pub(crate) struct Lock {
    pub file: File,
    pub path: PathBuf,
}

impl Layout {
    pub(crate) fn create(home: &Path) -> Result<Self, Error> {
        let root = home.join("postgres");
        create_private_folder(&root)?;
        Ok(Self { root })
    }

    /// Holds `data`. It is the only folder that Postgres's own account can reach.
    pub(crate) fn cluster(&self) -> PathBuf {
        self.root.join("cluster")
    }

    pub(crate) fn log(&self) -> PathBuf {
        self.root.join("postgres.log")
    }

    /// Held while the cluster is started or stopped, so that no command sees it in between.
    pub(crate) fn change_lock(&self) -> Result<Lock, Error> {
        Lock::open(self.root.join("change.lock"))
    }

    /// Shared by every command that uses the cluster.
    pub(crate) fn users_lock(&self) -> Result<Lock, Error> {
        Lock::open(self.root.join("users.lock"))
    }

    /// Held by the keeper, which writes the socket's folder in it.
    pub(crate) fn keeper_lock(&self) -> Result<Lock, Error> {
        Lock::open(self.root.join("keeper.lock"))
    }
}

impl Lock {
    pub(crate) fn open(path: PathBuf) -> Result<Self, Error> {
        let file = File::options()
            .read(true)
            .write(true)
            .create(true)
            .truncate(false)
            .open(&path)
            .during("open", &path)?;
        Ok(Self { file, path })
    }

    pub(crate) fn acquire(&self) -> Result<(), Error> {
        self.file.lock().during("lock", &self.path)
    }

    pub(crate) fn share(&self) -> Result<(), Error> {
        self.file.lock_shared().during("lock", &self.path)
    }

    pub(crate) fn try_acquire(&self) -> Result<bool, Error> {
        match self.file.try_lock() {
            Ok(()) => Ok(true),
            Err(TryLockError::WouldBlock) => Ok(false),
            Err(TryLockError::Error(error)) => Err(error).during("lock", &self.path),
        }
    }

    pub(crate) fn release(&self) -> Result<(), Error> {
        self.file.unlock().during("unlock", &self.path)
    }

    pub(crate) fn is_held(&self) -> Result<bool, Error> {
        let acquired = self.try_acquire()?;
        if acquired {
            self.release()?;
        }
        Ok(!acquired)
    }
}

/// Makes a folder, and any above it, that only this user can enter.
pub fn create_private_folder(path: &Path) -> Result<(), Error> {
    DirBuilder::new()
        .recursive(true)
        .mode(0o700)
        .create(path)
        .during("create", path)
}
