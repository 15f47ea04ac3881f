use std::{ops::Deref, sync::Arc, time::Duration};

use millrace_artifacts::{DataRoot, S3Access, Store};
use millrace_contract::{Catalog, Describer, Scorer};
use millrace_db::Db;
use millrace_pipeline::{ids::StoreId, plan::Files};
use tokio::sync::Semaphore;
use tokio_util::sync::CancellationToken;

use crate::{
    Shared, auth::RecentTokens, claims::Claimant, dispatch::Dispatcher, error::ApiError, news::News,
};

/// What routes and jobs work with. Cheap to clone.
#[derive(Clone)]
pub(crate) struct App {
    services: Arc<Services>,
    /// The request came over the private socket, from the server's own user.
    pub(crate) trusted: bool,
}

pub(crate) struct Services {
    pub(crate) db: Db,
    pub(crate) store: Store,
    pub(crate) claimant: Claimant,
    /// With no limit on prefixes; see [`App::s3_for`].
    pub(crate) s3: S3Access,
    pub(crate) catalog: Arc<dyn Catalog>,
    pub(crate) scorer: Arc<dyn Scorer>,
    pub(crate) describer: Arc<dyn Describer>,
    pub(crate) ui: Arc<dyn crate::Ui>,
    pub(crate) dispatcher: Dispatcher,
    pub(crate) news: News,
    pub(crate) shared: Option<Shared>,
    pub(crate) data_root: Option<DataRoot>,
    pub(crate) lease: Duration,
    /// Bounds the pipelines being compiled at once, so that a burst queues instead of exhausting memory.
    pub(crate) compilers: Semaphore,
    pub(crate) recent_tokens: RecentTokens,
    pub(crate) stopping: CancellationToken,
}

impl App {
    pub(crate) fn new(services: Services) -> Self {
        Self {
            services: Arc::new(services),
            trusted: false,
        }
    }

    pub(crate) fn trusting(&self) -> Self {
        Self {
            trusted: true,
            ..self.clone()
        }
    }

    pub(crate) fn store_id(&self) -> StoreId {
        StoreId(self.store.id())
    }

    /// Where a run's paths lead when they name no upload.
    pub(crate) fn root_of(&self, files: &Files) -> Option<DataRoot> {
        match files {
            Files::Local { base } => Some(DataRoot::anywhere(base)),
            Files::Server { .. } => self.data_root.clone(),
        }
    }

    /// What in S3 a run may read and write.
    pub(crate) fn s3_for(&self, files: &Files) -> S3Access {
        match (files, &self.shared) {
            (Files::Server { .. }, Some(shared)) => self.s3.clone().only(shared.allow_s3.clone()),
            _ => self.s3.clone(),
        }
    }

    /// Runs work that blocks, away from the threads that serve requests.
    pub(crate) async fn blocking<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Self) -> T + Send + 'static,
    ) -> Result<T, ApiError> {
        let app = self.clone();
        tokio::task::spawn_blocking(move || work(&app))
            .await
            .map_err(ApiError::internal)
    }
}

impl Deref for App {
    type Target = Services;

    fn deref(&self) -> &Services {
        &self.services
    }
}
