//! What a step is given to work with.

use std::sync::{
    Arc,
    atomic::{AtomicU64, Ordering},
};

use millrace_contract::{
    ArtifactKind, Blobs, Context, Failure, Invocation, Level, Output, Progress, StepKind, implied,
};
use millrace_formats::{InputFile, ReadOptions, Reading};
use millrace_interpreter::Pythons;
use millrace_model::{Code, Model, Scorer, Trainer};
use millrace_sandbox::Sandbox;
use millrace_table::{BLOCK_ROWS, PARTITION_BLOCKS, Spread, Table};
use serde::de::DeserializeOwned;

use crate::lineage::leak_of;

/// Finds the step that a job names, so that one step can run another.
pub(crate) trait Steps: Sync {
    fn kind_of(&self, job: &Job<'_>) -> Result<StepKind, Failure>;

    /// Runs it once, even if it is a trainer and its table has folds.
    fn run_step(&self, job: &Job<'_>) -> Result<Output, Failure>;
}

/// One attempt at a step.
pub(crate) struct Job<'a> {
    pub invocation: &'a Invocation,
    pub context: &'a Arc<dyn Context>,
    pub sandbox: &'a Sandbox,
    pub code: Code,
    pub pythons: &'a Arc<Pythons>,
    pub steps: &'a dyn Steps,
}

impl Job<'_> {
    /// Another step's work, as a part of this attempt.
    pub(crate) fn nested<'b>(
        &'b self,
        invocation: &'b Invocation,
        context: &'b Arc<dyn Context>,
    ) -> Job<'b> {
        Job {
            invocation,
            context,
            sandbox: self.sandbox,
            code: self.code,
            pythons: self.pythons,
            steps: self.steps,
        }
    }

    pub(crate) fn kind(&self) -> Result<StepKind, Failure> {
        self.steps.kind_of(self)
    }

    pub(crate) fn run_step(&self) -> Result<Output, Failure> {
        self.steps.run_step(self)
    }

    /// This step, as the model that it trains records it.
    pub(crate) fn trained_by(&self) -> Trainer {
        let mut options = self.invocation.options.clone();
        let rounds = options.get(implied::ROUNDS).and_then(|it| it.as_u64());
        // Implied options follow from the step's place in one pipeline.
        options.retain(|name, _| !name.starts_with('$'));
        Trainer {
            uses: self.invocation.implementation.clone(),
            options,
            rounds,
            continues: self.input("model").is_some(),
        }
    }

    pub(crate) fn blobs(&self) -> &dyn Blobs {
        &**self.context.blobs()
    }

    pub(crate) fn options<T: DeserializeOwned>(&self) -> Result<T, Failure> {
        self.invocation.parse_options()
    }

    pub(crate) fn input(&self, port: &str) -> Option<&Output> {
        self.invocation.input(port)
    }

    pub(crate) fn table(&self, port: &str) -> Result<Table, Failure> {
        let table = self.invocation.artifact(port, ArtifactKind::Table)?;
        Table::open(self.context.blobs(), table.digest)
    }

    /// The table at `port`, unless a command, a query or a function has made it unfit to learn from.
    pub(crate) fn training_table(&self, port: &str) -> Result<Table, Failure> {
        let table = self.table(port)?;
        for command in table.commands() {
            let step = &command.step;
            if let Some(fitted) = &command.after_fit {
                return Err(Failure::bad_input(format!(
                    "step `{step}` makes new rows after `{fitted}`, so a model could not keep that \
                     encoder, and would score raw rows wrongly; put `{step}` before the encoders"
                )));
            }
            if let Some(leak) = leak_of(command) {
                return Err(Failure::bad_input(leak));
            }
            let is_split_anew =
                table.fold_count().is_some() || table.split().is_some_and(|it| it.valid > 0);
            if command.lost_folds && !is_split_anew {
                return Err(Failure::bad_input(format!(
                    "step `{step}` makes new rows after a `split` with `folds`, and cannot be run \
                     again in each fold; put `{step}` before `split`, or use `derive` or an encoder"
                )));
            }
            if command.lost_split && table.split().is_none() {
                return Err(Failure::bad_input(format!(
                    "step `{step}` dropped the column `split`, so held-out rows would be trained \
                     on; have it keep that column, or put `{step}` before `split`"
                )));
            }
        }
        Ok(table)
    }

    pub(crate) fn model(&self, port: &str) -> Result<Model, Failure> {
        let model = self.invocation.artifact(port, ArtifactKind::Model)?;
        Model::load(self.blobs(), model.digest)
    }

    /// The model that a [nested](Job::nested) trainer has made.
    pub(crate) fn model_of(&self, trained: &Output) -> Result<Model, Failure> {
        match &trained.artifact {
            Some(artifact) => Model::load(self.blobs(), artifact.digest),
            None => Err(Failure::crash("the trainer gave no model")),
        }
    }

    /// The model at `port`, which knows whether `pick_best` has chosen it.
    pub(crate) fn model_as_chosen(&self, port: &str) -> Result<Model, Failure> {
        let mut model = self.model(port)?;
        if self.input(port).is_some_and(Output::chose) {
            model.history.mark_picked();
        }
        Ok(model)
    }

    /// Loads `model` for the rows of a `raw` table.
    pub(crate) fn scorer(&self, model: Model, raw: &Table) -> Result<Scorer, Failure> {
        Scorer::with_pythons(
            model,
            raw.commands(),
            self.blobs(),
            self.sandbox,
            self.code,
            self.pythons,
        )
    }

    /// Reads files into the store, and logs what was guessed about them.
    pub(crate) fn read(
        &self,
        phase: &str,
        files: &[InputFile],
        options: &ReadOptions,
    ) -> Result<Reading, Failure> {
        let progress = |done, total| {
            let phase = phase.to_owned();
            self.context.progress(Progress { phase, done, total });
        };
        let reading = millrace_formats::read(self.context.blobs(), files, options, &progress)?;
        for note in &reading.notes {
            self.info(note);
        }
        Ok(reading)
    }

    /// Whether this is rank 0, or there is no gang.
    pub(crate) fn leads(&self) -> bool {
        self.context.gang().is_none_or(|gang| gang.rank() == 0)
    }

    /// This rank's part in the passes over `table`.
    pub(crate) fn spread(&self, table: &Table) -> Spread {
        let gang = self.context.gang();
        let workers = gang.as_ref().map_or(0, |gang| gang.size());
        let partitions = table.blocks().div_ceil(PARTITION_BLOCKS);
        if workers > partitions && self.leads() {
            let rows = PARTITION_BLOCKS * BLOCK_ROWS;
            self.info(format!(
                "there is work for only {partitions} of {workers} workers, as each takes {rows} \
                 rows at a time"
            ));
        }
        Spread::new(gang)
    }

    pub(crate) fn info(&self, message: impl AsRef<str>) {
        self.context.log(Level::Info, message.as_ref());
    }

    pub(crate) fn ticker<'t>(&'t self, phase: &'t str, total: usize) -> Ticker<'t> {
        Ticker {
            context: &**self.context,
            phase,
            done: AtomicU64::new(0),
            total: total as u64,
        }
    }
}

/// Reports the progress of one phase, from any thread.
pub(crate) struct Ticker<'a> {
    context: &'a dyn Context,
    phase: &'a str,
    done: AtomicU64,
    total: u64,
}

impl Ticker<'_> {
    pub(crate) fn tick(&self) {
        let done = self.done.fetch_add(1, Ordering::Relaxed) + 1;
        let progress = Progress::new(self.phase, done, self.total);
        self.context.progress(progress);
    }
}
