//! Starting and stopping, and going from one version to the next.

use std::{mem, sync::Arc, time::Duration};

use parking_lot::RwLock;
use tokio_util::{sync::CancellationToken, task::TaskTracker};

use super::{
    access::Access,
    capacity::Capacity,
    model::LoadedModel,
    routes::{Service, router},
    settings::ServingSettings,
};
use crate::{StartError, listen, telemetry::ServingMetrics};

/// How long requests in flight get to finish. Kubernetes kills a pod after 30 seconds.
const SHUTDOWN_GRACE: Duration = Duration::from_secs(25);

/// Serves one model at a time.
pub struct ModelServer {
    url: String,
    service: Arc<Service>,
    /// Why the model may be stale, as last logged.
    problem: Option<String>,
    stopping: CancellationToken,
    tasks: TaskTracker,
}

/// What came of one look at the registry. After a failure, the version that was serving goes on.
pub enum Update {
    /// The reference leads to the version that is serving.
    Unchanged,
    Loaded(LoadedModel),
    RegistryFailed(String),
    LoadFailed(String),
}

impl ModelServer {
    /// Call it on a runtime.
    pub fn start(settings: &ServingSettings, model: LoadedModel) -> Result<Self, StartError> {
        settings.check()?;
        let metrics = ServingMetrics::default();
        metrics.set_version(model.version);
        tracing::info!("serving {} at {}", model.label, model.route());
        let service = Arc::new(Service {
            model: RwLock::new(Arc::new(model)),
            access: Access::new(settings),
            capacity: Capacity::new(settings.max_requests),
            metrics,
        });
        let stopping = CancellationToken::new();
        let tasks = TaskTracker::new();
        let routes = router(service.clone());
        let tls = settings.tls.as_ref();
        let url = listen::public(routes, settings.listen, tls, &stopping, &tasks)?;
        Ok(Self {
            url,
            service,
            problem: None,
            stopping,
            tasks,
        })
    }

    pub fn url(&self) -> &str {
        &self.url
    }

    /// Acts on it, and shows it in the log and the metrics.
    pub fn update(&mut self, update: Update) {
        match update {
            Update::Unchanged => self.mark_current(),
            Update::Loaded(model) => {
                self.swap(model);
                self.mark_current();
            }
            Update::RegistryFailed(problem) => {
                self.service.metrics.registry_failures.inc();
                self.mark_stale(problem);
            }
            Update::LoadFailed(problem) => {
                self.service.metrics.load_failures.inc();
                self.mark_stale(problem);
            }
        }
    }

    /// Takes no more connections, and waits for the requests in flight.
    pub async fn stop(self) {
        self.stopping.cancel();
        self.tasks.close();
        let _ = tokio::time::timeout(SHUTDOWN_GRACE, self.tasks.wait()).await;
    }

    fn swap(&self, model: LoadedModel) {
        let new = Arc::new(model);
        let old = mem::replace(&mut *self.service.model.write(), new.clone());
        self.service.metrics.set_version(new.version);
        self.service.metrics.swaps.inc();
        tracing::info!("serving {} in place of {}", new.label, old.label);
    }

    fn mark_current(&mut self) {
        self.service.metrics.set_stale(false);
        if self.problem.take().is_some() {
            let model = self.service.current_model();
            tracing::info!("up to date again, with {}", model.label);
        }
    }

    /// A problem that lasts is logged once.
    fn mark_stale(&mut self, problem: String) {
        self.service.metrics.set_stale(true);
        if self.problem.as_ref() != Some(&problem) {
            let model = self.service.current_model();
            tracing::warn!("still serving {}: {problem}", model.label);
            self.problem = Some(problem);
        }
    }
}
