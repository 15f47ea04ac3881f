//! Saved pipelines and their schedules.

use jiff::Timestamp;
use millrace_pipeline::{cron::Schedule, ids::RunId};
use serde::Deserialize;

use crate::{Db, Error, Execute, Request, Turn, json};

/// The newest revision of a saved pipeline.
#[derive(Clone, Debug, Deserialize)]
pub struct SavedPipeline {
    pub name: String,
    pub revision: i32,
    pub request: Request,
    pub schedule: Option<Schedule>,
    pub paused: bool,
    /// Ticks up to this instant have been dealt with.
    pub fired_until: Timestamp,
    pub last_skip: Option<String>,
    pub updated_at: Timestamp,
    /// When this was read.
    pub now: Timestamp,
}

/// Enough of a pipeline to tell whether a tick is due.
#[derive(Clone, Debug, Deserialize)]
pub struct Scheduled {
    pub name: String,
    pub schedule: Schedule,
    pub fired_until: Timestamp,
    pub now: Timestamp,
}

impl Db {
    pub async fn apply(
        &self,
        name: &str,
        schedule: Option<&Schedule>,
        request: &Request,
    ) -> Result<(), Error> {
        let mut objects: Vec<_> = request.plugins.values().copied().collect();
        objects.extend(request.code.iter().map(|file| file.digest));
        let schedule = schedule.map(json);
        let request = json(request);
        let statement = statement!("pipelines/apply", name, schedule, request, objects);
        self.execute(statement).await
    }

    /// All of them, or the one with this name.
    pub async fn pipelines(&self, name: Option<&str>) -> Result<Vec<SavedPipeline>, Error> {
        self.all(statement!("pipelines/list", name)).await
    }

    /// Those with a schedule that is not paused.
    pub async fn scheduled(&self) -> Result<Vec<Scheduled>, Error> {
        self.all(statement!("pipelines/scheduled")).await
    }

    pub async fn set_paused(&self, name: &str, paused: bool) -> Result<(), Error> {
        let statement = statement!("pipelines/set_paused", name, paused);
        self.execute(statement).await
    }

    /// Returns whether there was such a pipeline.
    pub async fn delete_pipeline(&self, name: &str) -> Result<bool, Error> {
        let statement = statement!("pipelines/delete", name);
        self.general.once().await?.any(statement).await
    }
}

impl Turn {
    /// Marks the ticks up to `until` as dealt with. Returns false if the pipeline is no longer as
    /// it was read.
    pub async fn advance_schedule(
        &mut self,
        read: &SavedPipeline,
        until: Timestamp,
        skip: Option<&str>,
    ) -> Result<bool, Error> {
        let statement = statement!(
            "pipelines/advance",
            name = &read.name,
            revision = read.revision,
            fired_until = read.fired_until,
            until,
            skip,
        );
        self.any(statement).await
    }

    /// Returns false if the tick already has a run. A tick is a unique row, written with its run,
    /// so schedules need no leader.
    pub async fn claim_tick(
        &mut self,
        pipeline: &str,
        instant: Timestamp,
        run: RunId,
    ) -> Result<bool, Error> {
        let statement = statement!("pipelines/claim_tick", pipeline, instant, run);
        self.any(statement).await
    }
}
