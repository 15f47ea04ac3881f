//! Fitting a transform on all threads and ranks, to bytes that do not depend on how many there are.

use std::{
    collections::HashMap,
    sync::{Mutex, PoisonError},
};

use millrace_contract::{Failure, Gang};
use millrace_sandbox::Transform;
use millrace_sdk::{Field, Outcome};
use millrace_table::{Spread, for_each_in_order};

use super::{
    Guest, convert,
    pool::Pool,
    rows::TrainingRows,
    spread::{TO_LEADER, broadcast_outcome},
};

pub(super) const MAX_PASSES: usize = 1000;

pub(super) struct Fitting<'a> {
    pub guest: &'a Guest<'a>,
    pub spread: &'a Spread,
    pub options: &'a str,
    pub fields: &'a [Field],
    pub rows: TrainingRows<'a>,
}

/// One pass over the training rows.
struct Pass<'a> {
    fitting: &'a Fitting<'a>,
    earlier: Option<&'a [u8]>,
    pool: Pool<Transform>,
    /// Summaries that wait for their sibling.
    waiting: Mutex<HashMap<Node, Vec<u8>>>,
}

/// A level of the tree over the blocks, and an index within it.
type Node = (u32, usize);

impl Fitting<'_> {
    pub(super) fn run(&self) -> Result<Vec<u8>, Failure> {
        let mut earlier = None;
        for _ in 0..MAX_PASSES {
            let pass = Pass {
                fitting: self,
                earlier: earlier.as_deref(),
                pool: Pool::default(),
                waiting: Mutex::default(),
            };
            match pass.run()? {
                Outcome::Done(state) => return Ok(state),
                Outcome::Again(state) => earlier = Some(state),
            }
        }
        Err(Failure::bad_input(format!(
            "the plugin asked for more than {MAX_PASSES} passes over the rows"
        )))
    }
}

impl Pass<'_> {
    fn run(self) -> Result<Outcome, Failure> {
        let blocks = self.fitting.spread.blocks(self.fitting.rows.table.blocks());
        let ticker = self.fitting.guest.job.ticker("fitting", blocks.len());
        let climbed = for_each_in_order(blocks, |_, block| {
            self.climb((0, block), self.summarise(block)?)?;
            ticker.tick();
            Ok(())
        });
        let Some(gang) = self.fitting.spread.gang() else {
            return climbed.and_then(|()| self.finish());
        };

        let nodes = self
            .fitting
            .spread
            .agree(climbed.and_then(|()| self.hand_over(gang)))?;
        let outcome =
            (gang.rank() == 0).then(|| self.take_over(gang, nodes).and_then(|()| self.finish()));
        broadcast_outcome(gang, outcome.transpose()?)
    }

    /// Sends rank 0 the summaries whose siblings are at other ranks, and names them. There are at most two for
    /// each level of the tree.
    fn hand_over(&self, gang: &dyn Gang) -> Result<Vec<Node>, Failure> {
        if gang.rank() == 0 {
            return Ok(Vec::new());
        }
        let waiting =
            std::mem::take(&mut *self.waiting.lock().unwrap_or_else(PoisonError::into_inner));
        waiting
            .into_iter()
            .map(|(node, summary)| gang.send(0, TO_LEADER, summary).map(|()| node))
            .collect()
    }

    /// Merges the summaries that each rank has handed over.
    fn take_over(&self, gang: &dyn Gang, nodes: Vec<Vec<Node>>) -> Result<(), Failure> {
        let count = nodes.iter().map(Vec::len).sum();
        let ticker = self.fitting.guest.job.ticker("merging", count);
        let sent = nodes
            .into_iter()
            .enumerate()
            .flat_map(|(from, nodes)| nodes.into_iter().map(move |node| (from, node)));
        for_each_in_order(
            sent.map(|(from, node)| (node, gang.receive(from, TO_LEADER))),
            |_, (node, summary)| self.climb(node, summary?).inspect(|()| ticker.tick()),
        )
    }

    fn finish(&self) -> Result<Outcome, Failure> {
        let root = self
            .waiting
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .drain()
            .next();
        let (_, summary) = root.expect("a table with training rows has a block");
        self.call(u64::MAX, |instance| instance.finish(summary))
    }

    fn summarise(&self, block: usize) -> Result<Vec<u8>, Failure> {
        let pieces = convert::pieces(self.fitting.rows.block(block, Ok)?);
        self.call(block as u64, |instance| {
            let mut summary = None;
            for piece in pieces {
                let later = instance.fit(piece)?;
                summary = Some(match summary {
                    Some(earlier) => instance.merge(earlier, later)?,
                    None => later,
                });
            }
            Ok(summary.unwrap_or_default())
        })
    }

    /// Merges a node's summary up a binary tree over the blocks, as far as its siblings are ready. The
    /// tree fixes the order of every sum; which thread or rank does a merge does not matter.
    fn climb(&self, (mut level, mut index): Node, mut summary: Vec<u8>) -> Result<(), Failure> {
        let blocks = self.fitting.rows.table.blocks();
        loop {
            let is_root = blocks <= 1 << level;
            if is_root || (index ^ 1) << level < blocks {
                let mut waiting = self.waiting.lock().unwrap_or_else(PoisonError::into_inner);
                let Some(sibling) = waiting.remove(&(level, index ^ 1)) else {
                    waiting.insert((level, index), summary);
                    return Ok(());
                };
                drop(waiting);
                let (earlier, later) = if index % 2 == 0 {
                    (summary, sibling)
                } else {
                    (sibling, summary)
                };
                let seed = u64::from(level + 1) << 48 | (index / 2) as u64;
                summary = self.call(seed, |instance| instance.merge(earlier, later))?;
            }
            (level, index) = (level + 1, index / 2);
        }
    }

    /// Built-in plugins are known to keep nothing between calls. Any other gets a new instance each time,
    /// since even the order of a hash map would depend on what the instance had done before.
    fn call<R>(
        &self,
        seed: u64,
        work: impl FnOnce(&mut Transform) -> Result<R, Failure>,
    ) -> Result<R, Failure> {
        let work = |instance: &mut Transform| {
            instance.reseed(seed);
            work(instance)
        };
        match self.fitting.guest.embedded {
            Some(_) => self.pool.with(|| self.open(), work),
            None => work(&mut self.open()?),
        }
    }

    fn open(&self) -> Result<Transform, Failure> {
        let Fitting {
            guest,
            options,
            fields,
            rows,
            ..
        } = self.fitting;
        let label = rows
            .label
            .map(|label| convert::guest_field(&rows.table.schema().fields[label]));
        let mut instance = Transform::open(
            &guest.plugin,
            &guest.session,
            &guest.access,
            options,
            fields,
            label.as_ref(),
        )?;
        if let Some(earlier) = self.earlier {
            instance.load(earlier)?;
        }
        Ok(instance)
    }
}
