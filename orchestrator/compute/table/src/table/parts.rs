//! A table's split, and what it knows of the rows in each part.

use std::sync::atomic::{AtomicU64, Ordering};

use millrace_contract::{Digest, Failure};

use super::{Table, write_layer};
use crate::{
    BLOCK_ROWS, Column, DataType, Identities, KeyColumns, Part, Split, Spread, StoredRecord,
    Values,
    store::{Chunk, Source, StoredIdentities, StoredSplit},
};

impl Table {
    pub fn split(&self) -> Option<Split> {
        self.manifest().split.as_ref().map(|split| split.rows)
    }

    /// Names the assignment of rows to parts.
    pub fn split_digest(&self) -> Option<Digest> {
        self.manifest()
            .split
            .as_ref()
            .map(|split| self.manifest().layers[split.source.0].digest())
    }

    /// What each row of the block is for. Without a split, all are training rows.
    pub fn parts(&self, block: usize) -> Result<Vec<Part>, Failure> {
        let Some(split) = &self.manifest().split else {
            return Ok(vec![Part::Train; self.block_rows(block)]);
        };
        let codes = self.hidden_bytes(block, split.source)?;
        Ok(codes
            .into_iter()
            .map(|code| Part::ALL[usize::from(code.min(2))])
            .collect())
    }

    /// What every row is for.
    pub fn all_parts(&self) -> Result<Vec<Part>, Failure> {
        Ok((0..self.blocks())
            .map(|block| self.parts(block))
            .collect::<Result<Vec<_>, _>>()?
            .concat())
    }

    /// For each row of the block, whether it is a validation row that the training rows have a copy or the id of.
    pub fn repeats(&self, block: usize) -> Result<Vec<bool>, Failure> {
        let Some(stored) = self.identities() else {
            return Ok(vec![false; self.block_rows(block)]);
        };
        Ok(self
            .hidden_bytes(block, stored.repeats)?
            .into_iter()
            .map(|byte| byte != 0)
            .collect())
    }

    /// Whether a model that learnt from a row of this table has seen all rows of that id. It has not where the
    /// user parted them on purpose, as by time.
    pub fn keeps_ids_together(&self) -> bool {
        self.identities().is_none_or(|stored| stored.by_id)
    }

    /// A record of the rows in one part, if [`Table::raw`] has them.
    pub fn record(&self, part: Part) -> Result<Option<StoredRecord>, Failure> {
        match (self.identities(), part) {
            (Some(stored), Part::Train) => return Ok(Some(stored.train.clone())),
            (Some(stored), Part::Valid) => return Ok(Some(stored.valid.clone())),
            _ => {}
        }
        let Some(raw) = self.raw() else {
            return Ok(None);
        };
        let (identities, parts) = (
            Identities::of(&raw, &KeyColumns::of(raw.schema()))?,
            self.all_parts()?,
        );
        identities
            .record(&*self.stored.blobs, self.keeps_ids_together(), |row| {
                parts[row] == part
            })
            .map(Some)
    }

    /// The table with each row assigned to a part, and without the `consumed` columns.
    pub fn with_split(
        &self,
        consumed: &[String],
        assign: impl Fn(usize) -> Result<Vec<Part>, Failure> + Sync,
    ) -> Result<Self, Failure> {
        let counts: [AtomicU64; 3] = Default::default();
        let written = write_layer(
            &Spread::ALONE,
            &*self.stored.blobs,
            1,
            self.blocks(),
            |block| {
                let parts = assign(block)?;
                assert_eq!(parts.len(), self.block_rows(block), "every row has a part");
                for (part, count) in Part::ALL.iter().zip(&counts) {
                    count.fetch_add(
                        parts.iter().filter(|other| *other == part).count() as u64,
                        Ordering::Relaxed,
                    );
                }
                let codes = parts.into_iter().map(|part| part as u8).collect();
                Ok(vec![Chunk::encode(Column::new(Values::Bool(codes)))])
            },
        )?;
        let [train, valid, test] = counts.map(AtomicU64::into_inner);
        let mut manifest = self.manifest().clone();
        manifest
            .columns
            .retain(|column| !consumed.contains(&column.field.name));
        for name in consumed.iter().filter(|name| {
            !self
                .recipe()
                .iter()
                .any(|stage| stage.inputs.contains(name))
        }) {
            if let Some(raw) = manifest
                .raw
                .iter()
                .position(|column| column.field.name == *name)
            {
                manifest.raw.remove(raw);
                if raw < manifest.raw_sources.len() {
                    manifest.raw_sources.remove(raw);
                }
            }
        }
        manifest.split = Some(StoredSplit {
            rows: Split { train, valid, test },
            source: Source(manifest.layers.len(), 0),
            identities: None,
        });
        manifest.layers.push(written.layer);
        Self::save(&self.stored.blobs, manifest)
    }

    /// A table with a split, which now also keeps the `identities` of its raw rows and a record of its parts.
    pub fn with_identities(&self, identities: &Identities, by_id: bool) -> Result<Self, Failure> {
        let (blobs, parts) = (&*self.stored.blobs, self.all_parts()?);
        let train = identities.record(blobs, by_id, |row| parts[row] == Part::Train)?;
        let valid = identities.record(blobs, by_id, |row| parts[row] == Part::Valid)?;
        let is_valid: Vec<bool> = parts.iter().map(|part| *part == Part::Valid).collect();
        let repeats = train.find(blobs, identities.prints(), &is_valid)?;

        let written = write_layer(&Spread::ALONE, blobs, 2, self.blocks(), |block| {
            let rows = block * BLOCK_ROWS..block * BLOCK_ROWS + self.block_rows(block);
            let prints = identities.prints().features[rows.clone()]
                .iter()
                .map(|print| print.cast_signed());
            let repeats = repeats[rows].iter().copied().map(u8::from);
            let columns = [
                Values::Int(prints.collect()),
                Values::Bool(repeats.collect()),
            ];
            Ok(columns.map(Column::new).map(Chunk::encode).into())
        })?;
        let mut manifest = self.manifest().clone();
        let (prints, repeats) = (
            Source(manifest.layers.len(), 0),
            Source(manifest.layers.len(), 1),
        );
        let split = manifest
            .split
            .as_mut()
            .expect("only a split keeps identities");
        split.identities = Some(StoredIdentities {
            prints,
            repeats,
            train,
            valid,
            by_id,
        });
        manifest.layers.push(written.layer);
        Self::save(&self.stored.blobs, manifest)
    }

    /// The prints of `features` in a block of raw rows, if the split has kept them.
    pub(crate) fn stored_prints(
        &self,
        block: usize,
        features: &[usize],
    ) -> Result<Option<Vec<u64>>, Failure> {
        let mut features = features.to_vec();
        features.sort_unstable();
        let Some(stored) = self
            .identities()
            .filter(|_| features == self.schema().features())
        else {
            return Ok(None);
        };
        let Values::Int(prints) = self.hidden(block, stored.prints, &DataType::Int)? else {
            unreachable!("a chunk has the type it was asked for")
        };
        Ok(Some(prints.into_iter().map(i64::cast_unsigned).collect()))
    }

    pub(super) fn identities(&self) -> Option<&StoredIdentities> {
        self.manifest().split.as_ref()?.identities.as_ref()
    }

    fn hidden_bytes(&self, block: usize, source: Source) -> Result<Vec<u8>, Failure> {
        let Values::Bool(bytes) = self.hidden(block, source, &DataType::Bool)? else {
            unreachable!("a chunk has the type it was asked for")
        };
        Ok(bytes)
    }

    fn hidden(
        &self,
        block: usize,
        source: Source,
        data_type: &DataType,
    ) -> Result<Values, Failure> {
        Ok(self
            .stored
            .read(block, &[(&[source], data_type)])?
            .remove(0)
            .values)
    }
}
