//! Where this machine's state lives, according to the environment.

use std::{
    env,
    path::{self, Path, PathBuf},
    process::Command,
    sync::Arc,
};

use anyhow::{Context, Result, ensure};
use millrace_artifacts::Folder;
use millrace_steps::Builtins;
use millrace_worker::WorkerCommand;

use crate::exit::Invalid;

/// Still this very program after an upgrade has replaced its file.
const THIS_PROGRAM: &str = "/proc/self/exe";

#[derive(Clone)]
pub(crate) struct Home {
    root: PathBuf,
    store: PathBuf,
}

impl Home {
    /// Creates nothing.
    pub(crate) fn locate() -> Result<Self> {
        let folder = |name| env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from);
        let data = || folder("XDG_DATA_HOME").or_else(|| Some(env::home_dir()?.join(".local/share")));
        let root = folder("MILLRACE_HOME").or_else(|| Some(data()?.join("millrace")));
        let root = path::absolute(root.context("there is no home folder; set MILLRACE_HOME")?)?;
        let store = folder("MILLRACE_STORE").unwrap_or_else(|| root.join("store"));
        ensure!(
            !store.to_string_lossy().contains("://"),
            Invalid(
                "MILLRACE_STORE must be a folder: this version of millrace has no other kind of store"
                    .to_owned()
            )
        );
        Ok(Self { root, store: path::absolute(store)? })
    }

    /// Makes the folder if need be.
    pub(crate) fn create() -> Result<Self> {
        let home = Self::locate()?;
        millrace_local::create_private_folder(&home.root)?;
        Ok(home)
    }

    pub(crate) fn root(&self) -> &Path {
        &self.root
    }

    pub(crate) fn store_path(&self) -> &Path {
        &self.store
    }

    pub(crate) fn store(&self) -> Result<Folder> {
        Ok(Folder::open(&self.store)?)
    }

    /// Scratch space, and copies of a server's objects.
    pub(crate) fn work(&self) -> PathBuf {
        self.root.join("work")
    }

    /// Plugins as machine code.
    pub(crate) fn compiled(&self) -> PathBuf {
        self.root.join("compiled")
    }

    pub(crate) fn builtins(&self) -> Arc<Builtins> {
        Arc::new(Builtins::new(self.compiled()))
    }

    pub(crate) fn worker(&self) -> WorkerCommand {
        WorkerCommand { program: THIS_PROGRAM.into(), args: vec!["worker".into(), self.compiled().into()] }
    }

    pub(crate) fn keeper(&self) -> Command {
        let mut command = Command::new(THIS_PROGRAM);
        std::os::unix::process::CommandExt::arg0(&mut command, "millrace")
            .arg("keep-postgres")
            .arg(&self.root);
        command
    }
}

/// A variable that is empty counts as unset.
pub(crate) fn variable(name: &str) -> Option<String> {
    env::var(name).ok().filter(|value| !value.trim().is_empty())
}
