//! What a model predicts for the rows of a sample, block by block.

use millrace_contract::{Channel, Digest, Failure, Gang, Measurement, Output};
use millrace_evaluation::Block;
use millrace_model::Model;
use millrace_table::{Part, Spread};
use rayon::prelude::*;
use serde_json::{Value, json};

use super::{
    sample::{Counts, Measured, Sample},
    tags::Tags,
};
use crate::{job::Job, labels};

const TO_LEADER: Channel = Channel(1);

/// From a block's number and some of its rows to a model's numbers for them.
pub(crate) type Predict<'a> = Box<dyn Fn(usize, &[u32]) -> Result<Vec<f64>, Failure> + Sync + 'a>;

/// All that a metric is given. It need not know where the predictions come from.
pub(crate) struct Predictions<'a> {
    pub job: &'a Job<'a>,
    pub model: &'a Model,
    pub sample: Sample<'a>,
    pub counts: Counts,
    spread: &'a Spread,
    predict: Predict<'a>,
}

impl<'a> Predictions<'a> {
    /// Refuses too few rows. Every rank fails alike.
    pub(crate) fn new(
        job: &'a Job<'a>,
        spread: &'a Spread,
        model: &'a Model,
        sample: Sample<'a>,
        predict: Predict<'a>,
    ) -> Result<Self, Failure> {
        Ok(Self {
            job,
            model,
            counts: sample.count(spread)?,
            sample,
            spread,
            predict,
        })
    }

    /// Has `observe` add every block, in order, to what `open` makes. In a gang, the others send
    /// their blocks to rank 0, and get `None`.
    pub(crate) fn gather<T>(
        &self,
        tags: &Tags,
        open: impl FnOnce() -> Result<T, Failure>,
        observe: impl Fn(&mut T, Block) -> Result<(), Failure>,
    ) -> Result<Option<T>, Failure> {
        if let Some(gang) = self.spread.gang().filter(|gang| gang.rank() > 0) {
            let sent = self.predict_own(tags, |block| send(gang, &block));
            self.spread.agree(sent)?;
            return Ok(None);
        }
        let mut gathered = open()?;
        let own = self.predict_own(tags, |block| observe(&mut gathered, block));
        let blocks_by_rank = self.spread.agree(own)?;
        if let Some(gang) = self.spread.gang() {
            let elsewhere = self.sample.table.blocks() - blocks_by_rank[0];
            let ticker = self.job.ticker("gathering", elsewhere);
            for (rank, blocks) in blocks_by_rank.into_iter().enumerate().skip(1) {
                for _ in 0..blocks {
                    observe(&mut gathered, receive(gang, rank)?)?;
                    ticker.tick();
                }
            }
        }
        Ok(Some(gathered))
    }

    /// A metric's output, all but the metrics. `measured` has what the metric itself can tell.
    pub(crate) fn output(
        &self,
        mut measured: Measurement,
        report: Option<Value>,
    ) -> Result<Output, Failure> {
        measured.rows = self.counts.measured;
        measured.part = self.sample.part.map_or("all", Part::name).to_owned();
        measured.left_out = self.counts.seen;
        self.model.annotate(&mut measured);
        Ok(Output {
            json: Some(json!({"rows": measured.rows, "part": measured.part})),
            report: report.map(|report| self.store(report)).transpose()?,
            measured: Some(measured.into()),
            warnings: self.counts.warnings(),
            ..Output::default()
        })
    }

    fn store(&self, mut report: Value) -> Result<Digest, Failure> {
        if let Value::Object(fields) = &mut report {
            fields.entry("version").or_insert(1.into());
        }
        self.job.blobs().put(report.to_string().as_bytes())
    }

    /// Scores this rank's blocks, and returns how many there are. `observe` takes them in order, so
    /// they are scored a few at a time.
    fn predict_own(
        &self,
        tags: &Tags,
        mut observe: impl FnMut(Block) -> Result<(), Failure>,
    ) -> Result<usize, Failure> {
        let blocks = Vec::from_iter(self.spread.blocks(self.sample.table.blocks()));
        let ticker = self.job.ticker("evaluating", blocks.len());
        for wave in blocks.chunks(8 * rayon::current_num_threads()) {
            let predicted: Vec<_> = (wave.par_iter().with_max_len(1))
                .map(|&block| self.block(block, tags))
                .inspect(|_| ticker.tick())
                .collect();
            for block in predicted {
                observe(block?)?;
            }
        }
        Ok(blocks.len())
    }

    fn block(&self, block: usize, tags: &Tags) -> Result<Block, Failure> {
        let table = self.sample.table;
        let Measured { rows, targets, .. } = self.sample.rows(block)?;
        let mut predicted = Block {
            labels: targets,
            weights: labels::weights(table, block, &rows)?,
            ..Block::default()
        };
        if !rows.is_empty() {
            predicted.predictions = (self.predict)(block, &rows)?;
            tags.add(table, block, &rows, &mut predicted)?;
        }
        Ok(predicted)
    }
}

fn send(gang: &dyn Gang, block: &Block) -> Result<(), Failure> {
    let bytes = postcard::to_allocvec(block).expect("a block is plain data");
    gang.send(0, TO_LEADER, bytes)
}

fn receive(gang: &dyn Gang, from: usize) -> Result<Block, Failure> {
    postcard::from_bytes(&gang.receive(from, TO_LEADER)?)
        .map_err(|error| Failure::crash(format!("a message between ranks is malformed: {error}")))
}
