//! One round: look at the cluster, ask what is wanted, and close the gap.
//!
//! It lists and never watches, so a missed change or a restart loses nothing.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use futures_util::{StreamExt, stream};
use kube::ResourceExt;
use millrace_engine::{BoxFuture, Launch, LaunchState, Launcher};
use millrace_pipeline::ids::{ExecutorId, RunId};
use parking_lot::Mutex;
use tokio::time::Instant;

use crate::{
    Error, Settings,
    api::{Api, CallError, Job, Mode, Pod},
    manifest::{self, EXECUTOR_LABEL, INSTALLATION_LABEL},
    outcome,
    template::Template,
};

const CALLS_AT_ONCE: usize = 8;

type States = BTreeMap<ExecutorId, LaunchState>;

pub struct Cluster {
    api: Api,
    settings: Settings,
    template: Template,
    seen: Mutex<HashMap<ExecutorId, Seen>>,
}

/// What this server has seen of a launch. Losing it costs a repeated call and a later timeout, no
/// more.
#[derive(Clone, Copy)]
struct Seen {
    /// On this process's own clock, so that the cluster's may be wrong.
    since: Instant,
    had_job: bool,
    has_secret: bool,
}

/// Jobs and their pods, by executor.
#[derive(Default)]
struct Snapshot {
    jobs: BTreeMap<ExecutorId, Job>,
    pods: BTreeMap<ExecutorId, Vec<Pod>>,
    /// Why a Job could not create its pod, by the Job's uid.
    refusals: HashMap<String, String>,
}

impl Cluster {
    /// Tries its calls without effect, so that a wrong template or a missing right shows now and
    /// not in a run.
    pub async fn connect(settings: Settings) -> Result<Self, Error> {
        let template = match &settings.template {
            Some(path) => Template::read(path)?,
            None => Template::default(),
        };
        let cluster = Self {
            api: Api::new(&settings).await?,
            settings,
            template,
            seen: Mutex::default(),
        };
        cluster.try_each_call().await?;
        Ok(cluster)
    }

    async fn try_each_call(&self) -> Result<(), Error> {
        let api = &self.api;
        self.check("list Jobs", api.jobs(&self.selector()).await)?;
        self.check("list pods", api.pods(&self.selector()).await)?;
        self.check("list events", api.refusals().await)?;
        let launch = Launch {
            executor: ExecutorId(Default::default()),
            token: "check".to_owned(),
            run: RunId(Default::default()),
            step: "check".to_owned(),
            resources: Default::default(),
            placement: Default::default(),
            image: None,
            exec: false,
            joined: false,
            pending: None,
        };
        let created = match manifest::job(&launch, &self.settings, &self.template) {
            Ok(job) => api.create_job(&job, Mode::DryRun).await,
            Err(failure) => Err(CallError::Refused(failure.message)),
        };
        self.check("create a Job", created)?;
        let secret = manifest::secret(&launch, &self.settings, "check");
        let created = api.create_secret(&secret, Mode::DryRun).await;
        self.check("create a Secret", created)?;
        let deleted = api.delete_job(&manifest::name(&launch)).await;
        self.check("delete a Job", deleted)
    }

    fn check<T>(&self, action: &'static str, result: Result<T, CallError>) -> Result<(), Error> {
        match result {
            Ok(_) | Err(CallError::Quota(_)) => Ok(()),
            Err(error) => Err(Error::Check {
                action,
                namespace: self.api.namespace.clone(),
                problem: error.to_string(),
            }),
        }
    }

    async fn round(&self, found: &Snapshot, wanted: &[Launch]) -> States {
        let ids: BTreeSet<_> = wanted.iter().map(|launch| launch.executor).collect();
        self.seen.lock().retain(|id, _| ids.contains(id));

        // These go first, since they may hold the quota that the others need.
        let mut deletions = Vec::new();
        for (id, job) in &found.jobs {
            if !ids.contains(id) && job.metadata.deletion_timestamp.is_none() {
                deletions.push(self.delete(job));
            }
        }
        stream::iter(deletions)
            .buffer_unordered(CALLS_AT_ONCE)
            .count()
            .await;

        let states = Vec::from_iter(wanted.iter().map(|launch| self.follow(launch, found)));
        stream::iter(states)
            .buffer_unordered(CALLS_AT_ONCE)
            .collect()
            .await
    }

    async fn look(&self, labels: &str) -> Result<Snapshot, CallError> {
        let mut snapshot = Snapshot::default();
        for job in self.api.jobs(labels).await? {
            if let Some(id) = executor(job.labels()) {
                snapshot.jobs.insert(id, job);
            }
        }
        if snapshot.jobs.is_empty() {
            return Ok(snapshot);
        }
        for pod in self.api.pods(labels).await? {
            if let Some(id) = executor(pod.labels()) {
                snapshot.pods.entry(id).or_default().push(pod);
            }
        }
        if snapshot
            .jobs
            .keys()
            .any(|id| !snapshot.pods.contains_key(id))
        {
            snapshot.refusals = self.api.refusals().await?;
        }
        Ok(snapshot)
    }

    async fn delete(&self, job: &Job) {
        let name = job.name_any();
        if let Err(error) = self.api.delete_job(&name).await {
            tracing::warn!("could not delete Job {name}, and will try again: {error}");
        }
    }

    async fn follow(&self, launch: &Launch, snapshot: &Snapshot) -> (ExecutorId, LaunchState) {
        let fresh = Seen {
            since: Instant::now(),
            had_job: false,
            has_secret: false,
        };
        let mut seen = self
            .seen
            .lock()
            .get(&launch.executor)
            .copied()
            .unwrap_or(fresh);
        let state = match self.advance(launch, snapshot, &mut seen).await {
            Ok(state) => state,
            Err(error) => outcome::of_error(error, launch.joined),
        };
        self.seen.lock().insert(launch.executor, seen);
        let waited = seen.since.elapsed();
        let timeout = self.settings.start_timeout;
        let url = &self.settings.server_url;
        let state = outcome::of_start(state, launch.joined, waited, timeout, url);
        (launch.executor, state)
    }

    /// Creates whatever the launch lacks, and reads its state.
    async fn advance(
        &self,
        launch: &Launch,
        snapshot: &Snapshot,
        seen: &mut Seen,
    ) -> Result<LaunchState, CallError> {
        let id = launch.executor;
        if !snapshot.jobs.contains_key(&id) && !seen.had_job && !launch.joined {
            return self.create(launch, seen).await;
        }
        // A Job that is not listed may be newer, or have been made under another server URL.
        let second_look;
        let snapshot = if snapshot.jobs.contains_key(&id) {
            snapshot
        } else {
            second_look = self.look(&format!("{EXECUTOR_LABEL}={id}")).await?;
            &second_look
        };
        let Some(job) = snapshot.jobs.get(&id) else {
            return Ok(outcome::job_deleted(&manifest::name(launch)));
        };
        seen.had_job = true;
        let pods = snapshot.pods.get(&id).map_or(&[][..], Vec::as_slice);
        let refusal = job.uid().and_then(|uid| snapshot.refusals.get(&uid));
        let state = outcome::of_job(job, pods, refusal.map(String::as_str));
        // Whoever created the Job may have died before its Secret.
        if matches!(state, LaunchState::Pending { .. }) && !seen.has_secret && !launch.joined {
            self.give_token(launch, job, seen).await?;
        }
        Ok(state)
    }

    async fn create(&self, launch: &Launch, seen: &mut Seen) -> Result<LaunchState, CallError> {
        let job = match manifest::job(launch, &self.settings, &self.template) {
            Ok(job) => job,
            Err(failure) => return Ok(LaunchState::Ended(failure)),
        };
        let created = self.api.create_job(&job, Mode::Real).await;
        seen.had_job = matches!(created, Ok(_) | Err(CallError::Exists));
        self.give_token(launch, &created?, seen).await?;
        Ok(outcome::awaiting_pod())
    }

    async fn give_token(
        &self,
        launch: &Launch,
        job: &Job,
        seen: &mut Seen,
    ) -> Result<(), CallError> {
        let secret = manifest::secret(launch, &self.settings, &job.uid().unwrap_or_default());
        self.api.create_secret(&secret, Mode::Real).await?;
        seen.has_secret = true;
        Ok(())
    }

    /// Matches this installation's Jobs and pods.
    fn selector(&self) -> String {
        format!("{INSTALLATION_LABEL}={}", self.settings.installation())
    }
}

impl Launcher for Cluster {
    fn reconcile<'a>(
        &'a self,
        wanted: &'a (dyn Fn() -> BoxFuture<'a, Option<Vec<Launch>>> + Send + Sync),
    ) -> BoxFuture<'a, Result<States, String>> {
        Box::pin(async move {
            // The list comes before the question. A Job that another server has just made is then
            // either not listed or known to be wanted, and is never taken for an orphan.
            let listed = self.look(&self.selector()).await;
            let snapshot = listed.map_err(|error| format!("Kubernetes is unavailable: {error}"))?;
            Ok(match wanted().await {
                Some(wanted) => self.round(&snapshot, &wanted).await,
                None => BTreeMap::new(),
            })
        })
    }
}

fn executor(labels: &BTreeMap<String, String>) -> Option<ExecutorId> {
    labels.get(EXECUTOR_LABEL)?.parse().ok()
}
