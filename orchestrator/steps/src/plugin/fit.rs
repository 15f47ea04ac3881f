//! Fitting a transform on all threads, to bytes that do not depend on how many there are.

use std::{
    collections::HashMap,
    sync::{Mutex, PoisonError},
};

use millrace_sandbox::Transform;
use millrace_sdk::{Field, Outcome};
use millrace_step::Failure;
use millrace_table::for_each_in_order;

use super::{Guest, convert, pool::Pool, rows::TrainingRows};

pub(super) const MAX_PASSES: usize = 1000;

pub(super) struct Fitting<'a> {
    pub guest: &'a Guest<'a>,
    pub options: &'a str,
    pub fields: &'a [Field],
    pub rows: TrainingRows<'a>,
}

/// One pass over the training rows.
struct Pass<'a> {
    fitting: &'a Fitting<'a>,
    earlier: Option<&'a [u8]>,
    pool: Pool<Transform>,
    /// Summaries that wait for their sibling, by level and index in the tree.
    waiting: Mutex<HashMap<(u32, usize), Vec<u8>>>,
}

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
        Err(Failure::bad_input(format!("the plugin asked for more than {MAX_PASSES} passes over the rows")))
    }
}

impl Pass<'_> {
    fn run(self) -> Result<Outcome, Failure> {
        let blocks = self.fitting.rows.table.blocks();
        let ticker = self.fitting.guest.job.ticker("fitting", blocks);
        for_each_in_order(0..blocks, |_, block| {
            self.climb(block, self.summarise(block)?)?;
            ticker.tick();
            Ok::<_, Failure>(())
        })?;
        let root = self.waiting.lock().unwrap_or_else(PoisonError::into_inner).drain().next();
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

    /// Merges a block's summary up a binary tree over the blocks, as far as its siblings are ready. The
    /// tree fixes the order of every sum; which thread does a merge does not matter.
    fn climb(&self, block: usize, mut summary: Vec<u8>) -> Result<(), Failure> {
        let blocks = self.fitting.rows.table.blocks();
        let (mut level, mut index) = (0, block);
        loop {
            let is_root = blocks <= 1 << level;
            if is_root || (index ^ 1) << level < blocks {
                let mut waiting = self.waiting.lock().unwrap_or_else(PoisonError::into_inner);
                let Some(sibling) = waiting.remove(&(level, index ^ 1)) else {
                    waiting.insert((level, index), summary);
                    return Ok(());
                };
                drop(waiting);
                let (earlier, later) = if index % 2 == 0 { (summary, sibling) } else { (sibling, summary) };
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
        let Fitting { guest, options, fields, rows } = self.fitting;
        let label = rows.label.map(|label| convert::guest_field(&rows.table.schema().fields[label]));
        let mut instance =
            Transform::open(&guest.plugin, &guest.session, &guest.access, options, fields, label.as_ref())?;
        if let Some(earlier) = self.earlier {
            instance.load(earlier)?;
        }
        Ok(instance)
    }
}
