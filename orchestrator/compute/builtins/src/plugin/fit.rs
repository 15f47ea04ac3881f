//! Fitting a transform on all threads and ranks, to bytes that do not depend on how many there are.
//!
//! Each block is summarised alone. The summaries merge in a binary tree over block numbers, which
//! fixes the order of every sum, whichever thread or rank does a merge.

use std::{
    collections::HashMap,
    mem,
    sync::{Mutex, MutexGuard, PoisonError},
};

use millrace_contract::{Failure, Gang};
use millrace_model::plugins::{Pool, TransformSetup, guest_field};
use millrace_sandbox::{Transform, arrow};
use millrace_sdk::Outcome;
use millrace_table::{Spread, for_each_in_order};

use super::{
    guest::Guest,
    messages::{TO_LEADER, broadcast_outcome},
    rows::TrainingRows,
};

pub(crate) const MAX_PASSES: usize = 1000;

pub(super) struct Fitting<'a> {
    pub guest: &'a Guest<'a>,
    pub spread: &'a Spread,
    pub setup: &'a TransformSetup,
    pub rows: TrainingRows<'a>,
}

/// One pass over the training rows.
struct Pass<'a> {
    fitting: &'a Fitting<'a>,
    /// The state that the pass before ended with.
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
        let Fitting { spread, rows, .. } = self.fitting;
        let blocks = spread.blocks(rows.table.blocks());
        let ticker = self.fitting.guest.job.ticker("fitting", blocks.len());
        let summarised = for_each_in_order(blocks, |_, block| {
            self.merge_upwards((0, block), self.summarise(block)?)?;
            ticker.tick();
            Ok(())
        });
        let Some(gang) = spread.gang() else {
            summarised?;
            return self.finish();
        };
        let nodes_by_rank = spread.agree(summarised.and_then(|()| self.hand_over(gang)))?;
        if gang.rank() > 0 {
            return broadcast_outcome(gang, None);
        }
        self.take_over(gang, nodes_by_rank)?;
        broadcast_outcome(gang, Some(self.finish()?))
    }

    /// Sends rank 0 the summaries whose siblings are at other ranks, and names them. There are at
    /// most two for each level of the tree.
    fn hand_over(&self, gang: &dyn Gang) -> Result<Vec<Node>, Failure> {
        let mut nodes = Vec::new();
        if gang.rank() > 0 {
            for (node, summary) in mem::take(&mut *self.waiting()) {
                gang.send(0, TO_LEADER, summary)?;
                nodes.push(node);
            }
        }
        Ok(nodes)
    }

    /// Merges the summaries that each rank has handed over.
    fn take_over(&self, gang: &dyn Gang, nodes_by_rank: Vec<Vec<Node>>) -> Result<(), Failure> {
        let mut sent = Vec::new();
        for (rank, nodes) in nodes_by_rank.into_iter().enumerate() {
            sent.extend(nodes.into_iter().map(|node| (rank, node)));
        }
        let ticker = self.fitting.guest.job.ticker("merging", sent.len());
        let received = (sent.into_iter()).map(|(rank, node)| (node, gang.receive(rank, TO_LEADER)));
        for_each_in_order(received, |_, (node, summary)| {
            self.merge_upwards(node, summary?)?;
            ticker.tick();
            Ok(())
        })
    }

    fn finish(&self) -> Result<Outcome, Failure> {
        let root = self.waiting().drain().next();
        let (_, summary) = root.expect("a table with training rows has a block");
        self.call(u64::MAX, |instance| instance.finish(summary))
    }

    fn summarise(&self, block: usize) -> Result<Vec<u8>, Failure> {
        let pieces = arrow::pieces(self.fitting.rows.block(block, Ok)?);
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

    /// Takes a node's summary up the tree, as far as its siblings are ready.
    fn merge_upwards(&self, node: Node, mut summary: Vec<u8>) -> Result<(), Failure> {
        let blocks = self.fitting.rows.table.blocks();
        let (mut level, mut index) = node;
        loop {
            let is_root = blocks <= 1 << level;
            let has_sibling = (index ^ 1) << level < blocks;
            if is_root || has_sibling {
                let mut waiting = self.waiting();
                let Some(mut other) = waiting.remove(&(level, index ^ 1)) else {
                    waiting.insert((level, index), summary);
                    return Ok(());
                };
                drop(waiting);
                // The summary of the earlier rows goes first.
                if index % 2 == 1 {
                    mem::swap(&mut summary, &mut other);
                }
                let seed = u64::from(level + 1) << 48 | (index / 2) as u64;
                summary = self.call(seed, |instance| instance.merge(summary, other))?;
            }
            level += 1;
            index /= 2;
        }
    }

    /// Built-in plugins are known to keep nothing between calls. Any other gets a new instance each
    /// time, since even the order of a hash map would depend on what the instance had done before.
    fn call<R>(
        &self,
        seed: u64,
        work: impl FnOnce(&mut Transform) -> Result<R, Failure>,
    ) -> Result<R, Failure> {
        let work = |instance: &mut Transform| {
            instance.reseed(seed);
            work(instance)
        };
        if self.fitting.guest.is_builtin() {
            self.pool.with(|| self.open(), work)
        } else {
            work(&mut self.open()?)
        }
    }

    fn open(&self) -> Result<Transform, Failure> {
        let Fitting { guest, rows, .. } = self.fitting;
        let fields = &rows.table.schema().fields;
        let label = rows.label.map(|column| guest_field(&fields[column]));
        let setup = self.fitting.setup;
        let mut instance = setup.open(&guest.session, &guest.access, label.as_ref())?;
        if let Some(earlier) = self.earlier {
            instance.load(earlier)?;
        }
        Ok(instance)
    }

    fn waiting(&self) -> MutexGuard<'_, HashMap<Node, Vec<u8>>> {
        self.waiting.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
