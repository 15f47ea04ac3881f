//! A table's split, and what it knows of the rows in each part.

use std::sync::atomic::{AtomicU64, Ordering};

use millrace_contract::{Digest, Failure};

use super::Table;
use crate::{
    BLOCK_ROWS, Identities, KeyColumns, Part, Split, Spread, StoredRecord,
    store::{
        Chunk, Manifest, Number, Source, StoredIdentities, StoredSplit, decode_numbers, write_layer,
    },
};

impl Table {
    pub fn split(&self) -> Option<Split> {
        self.manifest().split.as_ref().map(|split| split.rows)
    }

    /// Names the assignment of rows to parts.
    pub fn split_digest(&self) -> Option<Digest> {
        let Source(layer, _) = self.manifest().split.as_ref()?.source;
        Some(self.manifest().layers[layer].digest())
    }

    /// What each row of the block is for. Without a split, all are training rows.
    pub fn parts(&self, block: usize) -> Result<Vec<Part>, Failure> {
        let Some(split) = &self.manifest().split else {
            return Ok(vec![Part::Train; self.block_rows(block)]);
        };
        let codes = self.read_hidden::<u8>(block, split.source)?.into_iter();
        Ok(codes.map(|code| Part::ALL[code.min(2) as usize]).collect())
    }

    /// What every row is for.
    pub fn all_parts(&self) -> Result<Vec<Part>, Failure> {
        let mut parts = Vec::new();
        for block in 0..self.blocks() {
            parts.extend(self.parts(block)?);
        }
        Ok(parts)
    }

    /// For each row of the block, whether it is a validation row with a copy or its id in training.
    pub fn repeats(&self, block: usize) -> Result<Vec<bool>, Failure> {
        let Some(stored) = self.identities() else {
            return Ok(vec![false; self.block_rows(block)]);
        };
        let marks = self.read_hidden::<u8>(block, stored.repeats)?;
        Ok(marks.into_iter().map(|mark| mark != 0).collect())
    }

    /// Whether a model that learnt from a row of this table has seen all rows of that id. It has
    /// not where the user parted them on purpose, as by time.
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
        let identities = Identities::of(&raw, &KeyColumns::of(raw.schema()))?;
        let parts = self.all_parts()?;
        let by_id = self.keeps_ids_together();
        let record = identities.record(&*self.stored.blobs, by_id, |row| parts[row] == part)?;
        Ok(Some(record))
    }

    /// The table with each row assigned to a part, and without the `consumed` columns.
    pub fn with_split(
        &self,
        consumed: &[String],
        assign: impl Fn(usize) -> Result<Vec<Part>, Failure> + Sync,
    ) -> Result<Self, Failure> {
        let manifest = self.split_manifest(consumed, assign)?;
        Self::save(&Spread::ALONE, &self.stored.blobs, manifest)
    }

    /// The same rows in other parts, without the `consumed` columns. Of an earlier split, it keeps
    /// only the [`Table::basis`].
    pub fn with_parts(&self, consumed: &[String], parts: &[Part]) -> Result<Self, Failure> {
        let mut manifest = self.split_manifest(consumed, |block| {
            Ok(parts[block * BLOCK_ROWS..][..self.block_rows(block)].to_vec())
        })?;
        if let (Some(split), Some(earlier)) = (&mut manifest.split, &self.manifest().split) {
            split.basis.clone_from(&earlier.basis);
        }
        Self::save(&Spread::ALONE, &self.stored.blobs, manifest)
    }

    /// The table without some columns that its recipe has made.
    pub fn without_columns(&self, names: &[String]) -> Result<Self, Failure> {
        let mut manifest = self.manifest().clone();
        manifest
            .columns
            .retain(|it| !names.contains(&it.field.name));
        Self::save(&Spread::ALONE, &self.stored.blobs, manifest)
    }

    fn split_manifest(
        &self,
        consumed: &[String],
        assign: impl Fn(usize) -> Result<Vec<Part>, Failure> + Sync,
    ) -> Result<Manifest, Failure> {
        let blobs = &self.stored.blobs;
        let counts: [AtomicU64; 3] = Default::default();
        let written = write_layer(&Spread::ALONE, &**blobs, 1, self.blocks(), |block| {
            let parts = assign(block)?;
            assert_eq!(parts.len(), self.block_rows(block), "every row has a part");
            for (part, count) in Part::ALL.iter().zip(&counts) {
                let rows = parts.iter().filter(|other| *other == part).count();
                count.fetch_add(rows as u64, Ordering::Relaxed);
            }
            let codes: Vec<u8> = parts.into_iter().map(|part| part as u8).collect();
            Ok(vec![Chunk::of_numbers(&codes)])
        })?;
        let [train, valid, test] = counts.map(AtomicU64::into_inner);
        let mut manifest = self.manifest().clone();
        for name in consumed {
            remove_column(&mut manifest, name);
        }
        manifest.split = Some(StoredSplit {
            rows: Split { train, valid, test },
            source: Source(manifest.layers.len(), 0),
            identities: None,
            basis: None,
            folds: None,
        });
        manifest.layers.push(written.layer);
        Ok(manifest)
    }

    /// Adds to a table with a split the `identities` of its raw rows, and a record of its parts.
    pub fn with_identities(&self, identities: &Identities, by_id: bool) -> Result<Self, Failure> {
        let blobs = &*self.stored.blobs;
        let parts = self.all_parts()?;
        let train = identities.record(blobs, by_id, |row| parts[row] == Part::Train)?;
        let valid = identities.record(blobs, by_id, |row| parts[row] == Part::Valid)?;
        let is_valid: Vec<bool> = parts.iter().map(|part| *part == Part::Valid).collect();
        let repeats = train.find(blobs, &identities.prints, &is_valid)?;

        let written = write_layer(&Spread::ALONE, blobs, 2, self.blocks(), |block| {
            let rows = block * BLOCK_ROWS..block * BLOCK_ROWS + self.block_rows(block);
            let prints: &[i64] = bytemuck::cast_slice(&identities.prints.features[rows.clone()]);
            let repeats: &[u8] = bytemuck::cast_slice(&repeats[rows]);
            Ok(vec![Chunk::of_numbers(prints), Chunk::of_numbers(repeats)])
        })?;
        let mut manifest = self.manifest().clone();
        let split = manifest.split.as_mut().expect("the table has a split");
        split.identities = Some(StoredIdentities {
            prints: Source(manifest.layers.len(), 0),
            repeats: Source(manifest.layers.len(), 1),
            train,
            valid,
            by_id,
        });
        manifest.layers.push(written.layer);
        Self::save(&Spread::ALONE, &self.stored.blobs, manifest)
    }

    /// The prints of `features` in a block of raw rows, if the split has kept them.
    pub(crate) fn stored_prints(
        &self,
        block: usize,
        features: &[usize],
    ) -> Result<Option<Vec<u64>>, Failure> {
        let mut features = features.to_vec();
        features.sort_unstable();
        match self.identities() {
            Some(stored) if features == self.schema().features() => {
                let prints = self.read_hidden::<i64>(block, stored.prints)?;
                Ok(Some(prints.into_iter().map(i64::cast_unsigned).collect()))
            }
            _ => Ok(None),
        }
    }

    pub(super) fn identities(&self) -> Option<&StoredIdentities> {
        self.manifest().split.as_ref()?.identities.as_ref()
    }

    pub(super) fn read_hidden<T: Number>(
        &self,
        block: usize,
        source: Source,
    ) -> Result<Vec<T>, Failure> {
        let mut columns = self
            .stored
            .read(block, [&[source][..]].into_iter(), |_, bytes| {
                decode_numbers(bytes, self.block_rows(block))
            })?;
        Ok(columns.remove(0))
    }
}

/// The column stays among the raw ones only if the recipe needs it.
fn remove_column(manifest: &mut Manifest, name: &String) {
    manifest.columns.retain(|column| column.field.name != *name);
    let mut stages = manifest.recipe.iter();
    let is_needed = stages.any(|stage| stage.inputs.contains(name));
    if !is_needed && let Some(at) = manifest.raw.iter().position(|raw| raw.field.name == *name) {
        manifest.raw.remove(at);
        if at < manifest.raw_sources.len() {
            manifest.raw_sources.remove(at);
        }
    }
}
