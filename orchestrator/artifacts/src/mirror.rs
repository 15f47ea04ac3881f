use std::{
    io::Write,
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};

use millrace_contract::{BlobWriter, Blobs, Digest, Failure, FailureKind};
use parking_lot::Mutex;

use crate::Folder;

const RETRY_DELAY: Duration = Duration::from_millis(500);

/// Where the objects really are.
pub trait Remote: Send + Sync {
    fn fetch(&self, digest: Digest, to: &mut (dyn Write + Send)) -> Result<(), RemoteError>;
    /// Returns once the object is durable there.
    fn push(&self, digest: Digest, from: &Path) -> Result<(), RemoteError>;
}

#[derive(Debug)]
pub struct RemoteError {
    pub failure: Failure,
    /// The remote is away, and may come back.
    pub transient: bool,
}

impl From<Failure> for RemoteError {
    fn from(failure: Failure) -> Self {
        Self {
            failure,
            transient: false,
        }
    }
}

impl From<RemoteError> for Failure {
    fn from(error: RemoteError) -> Self {
        error.failure
    }
}

type Notice = Box<dyn Fn(&Failure) + Send + Sync>;

/// A remote store seen through a local folder: objects are fetched whole on first use, checked
/// against their digest, and pushed on [`Blobs::flush`].
pub struct Mirror {
    local: Folder,
    remote: Box<dyn Remote>,
    unpushed: Arc<Mutex<Vec<Digest>>>,
    /// Threads tend to want the same object at once, and one download is enough.
    fetching: Mutex<()>,
    on_outage: Option<Notice>,
}

impl Mirror {
    pub fn new(local: Folder, remote: impl Remote + 'static) -> Self {
        Self {
            local,
            remote: Box::new(remote),
            unpushed: Arc::default(),
            fetching: Mutex::default(),
            on_outage: None,
        }
    }

    /// Waits out an outage of the remote instead of failing, and calls `notice` before each new
    /// try.
    #[must_use]
    pub fn patient(self, notice: impl Fn(&Failure) + Send + Sync + 'static) -> Self {
        Self {
            on_outage: Some(Box::new(notice)),
            ..self
        }
    }

    fn retry<T>(&self, mut transfer: impl FnMut() -> Result<T, RemoteError>) -> Result<T, Failure> {
        loop {
            match (transfer(), &self.on_outage) {
                (Err(error), Some(notice)) if error.transient => notice(&error.failure),
                (result, _) => return Ok(result?),
            }
            std::thread::sleep(RETRY_DELAY);
        }
    }

    fn fetch_if_absent(&self, digest: Digest) -> Result<(), Failure> {
        if self.local.touch(digest) {
            return Ok(());
        }
        let _alone = self.fetching.lock();
        if self.local.touch(digest) {
            return Ok(());
        }
        let writer = self.retry(|| {
            let mut writer = self.local.create()?;
            self.remote.fetch(digest, &mut writer).map(|()| writer)
        })?;
        if writer.finish()? != digest {
            return Err(Failure::corrupt(digest, "does not match its digest"));
        }
        Ok(())
    }
}

impl Blobs for Mirror {
    fn create(&self) -> Result<Box<dyn BlobWriter>, Failure> {
        Ok(Box::new(Writer {
            local: self.local.create()?,
            unpushed: self.unpushed.clone(),
        }))
    }

    fn get(&self, digest: Digest) -> Result<Vec<u8>, Failure> {
        self.fetch_if_absent(digest)?;
        self.local.get(digest)
    }

    fn read_at(&self, digest: Digest, offset: u64, buffer: &mut [u8]) -> Result<(), Failure> {
        self.fetch_if_absent(digest)?;
        self.local.read_at(digest, offset, buffer)
    }

    fn size(&self, digest: Digest) -> Result<Option<u64>, Failure> {
        match self.fetch_if_absent(digest) {
            Err(failure) if failure.kind == FailureKind::Corrupt => Ok(None),
            fetched => fetched.and_then(|()| self.local.size(digest)),
        }
    }

    fn local_path(&self, digest: Digest) -> Result<PathBuf, Failure> {
        self.fetch_if_absent(digest)?;
        self.local.local_path(digest)
    }

    fn flush(&self) -> Result<(), Failure> {
        let mut unpushed = self.unpushed.lock();
        while let Some(&digest) = unpushed.last() {
            self.retry(|| self.remote.push(digest, &self.local.path(digest)))?;
            unpushed.pop();
        }
        Ok(())
    }
}

struct Writer {
    local: Box<dyn BlobWriter>,
    unpushed: Arc<Mutex<Vec<Digest>>>,
}

impl Write for Writer {
    fn write(&mut self, bytes: &[u8]) -> std::io::Result<usize> {
        self.local.write(bytes)
    }

    fn flush(&mut self) -> std::io::Result<()> {
        self.local.flush()
    }
}

impl BlobWriter for Writer {
    fn finish(self: Box<Self>) -> Result<Digest, Failure> {
        let digest = self.local.finish()?;
        self.unpushed.lock().push(digest);
        Ok(digest)
    }
}
