use std::{path::PathBuf, sync::Arc};

use millrace_contract::{Failure, Installed};
use parking_lot::Mutex;

use crate::{requirements, session::Session, setup::Setup, zygote::Zygote};

const MAX_ZYGOTES: usize = 4;

/// A process's warm interpreters, one for each list of requirements.
pub struct Pythons {
    environments: PathBuf,
    /// The most recently used is last.
    zygotes: Mutex<Vec<Arc<Zygote>>>,
}

impl Pythons {
    /// Does no work. Requirements are installed under `environments`, which processes may share.
    pub fn new(environments: PathBuf) -> Self {
        Self {
            environments,
            zygotes: Mutex::default(),
        }
    }

    /// Forks a session, and runs the setup's module in it.
    pub fn start(&self, setup: Setup<'_>) -> Result<Session, Failure> {
        Session::start(&*self.zygote_for(&setup)?, setup)
    }

    /// What a session with this setup would find for these top-level `modules`.
    pub fn installed(&self, setup: &Setup<'_>, modules: &[String]) -> Result<Installed, Failure> {
        Ok(self.zygote_for(setup)?.packages.installed(modules))
    }

    fn zygote_for(&self, setup: &Setup<'_>) -> Result<Arc<Zygote>, Failure> {
        let plain = self.zygote(None)?;
        if setup.requirements.is_empty() {
            return Ok(plain);
        }
        let overlay = requirements::install(&self.environments, &plain, setup)?;
        self.zygote(Some(overlay))
    }

    fn zygote(&self, overlay: Option<PathBuf>) -> Result<Arc<Zygote>, Failure> {
        let mut zygotes = self.zygotes.lock();
        let mut same = zygotes.extract_if(.., |zygote| zygote.overlay == overlay);
        let warm = same.next().filter(|zygote| zygote.is_usable());
        drop(same);
        let zygote = match warm {
            Some(zygote) => zygote,
            None => Arc::new(Zygote::start(overlay)?),
        };
        if zygotes.len() == MAX_ZYGOTES {
            zygotes.remove(0);
        }
        zygotes.push(zygote.clone());
        Ok(zygote)
    }
}
