//! What a split keeps for dividing its rows further: its folds, and the column that it went by.

use millrace_contract::{Digest, Failure};

use super::Table;
use crate::{
    BLOCK_ROWS, Basis, Folds, Spread,
    store::{Chunk, Manifest, Number, Source, StoredBasis, StoredFolds, StoredSplit, write_layer},
};

impl Table {
    /// Into how many folds the split has dealt the training rows, if into any.
    pub fn fold_count(&self) -> Option<usize> {
        Some(self.stored_split()?.folds.as_ref()?.count)
    }

    pub fn folds(&self) -> Result<Option<Folds>, Failure> {
        let Some(stored) = self.stored_split().and_then(|split| split.folds.as_ref()) else {
            return Ok(None);
        };
        Ok(Some(Folds {
            count: stored.count,
            forward: stored.forward,
            of_rows: self.read_whole(stored.source)?,
        }))
    }

    /// Names the raw rows together with their folds. Encoding a table does not change it.
    pub fn folds_digest(&self) -> Option<Digest> {
        let Source(layer, _) = self.stored_split()?.folds.as_ref()?.source;
        let folds = self.manifest().layers[layer].digest();
        let rows = self.origin(self.manifest().origin.keys().map(String::as_str));
        Some(Digest::of(&[*rows.as_bytes(), *folds.as_bytes()].concat()))
    }

    /// # Panics
    ///
    /// If the table has no split.
    pub fn with_folds(&self, folds: &Folds) -> Result<Self, Failure> {
        let (mut manifest, source) = self.with_hidden(&folds.of_rows)?;
        let split = manifest.split.as_mut().expect("the table has a split");
        split.folds = Some(StoredFolds {
            count: folds.count,
            forward: folds.forward,
            source,
        });
        Self::save(&Spread::ALONE, &self.stored.blobs, manifest)
    }

    /// The column that the split went by.
    pub fn basis(&self) -> Option<&Basis> {
        Some(&self.stored_split()?.basis.as_ref()?.column)
    }

    /// Each row's key in the [`Table::basis`]. It outlasts any transform of that column.
    pub fn basis_keys(&self) -> Result<Option<Vec<i64>>, Failure> {
        let stored = self.stored_split().and_then(|split| split.basis.as_ref());
        stored.map(|it| self.read_whole(it.keys)).transpose()
    }

    /// The same for the rows of one block.
    pub fn basis_keys_in(&self, block: usize) -> Result<Option<Vec<i64>>, Failure> {
        let stored = self.stored_split().and_then(|split| split.basis.as_ref());
        let keys = stored.map(|it| self.read_hidden(block, it.keys));
        keys.transpose()
    }

    /// # Panics
    ///
    /// If the table has no split.
    pub fn with_basis(&self, column: Basis, keys: &[i64]) -> Result<Self, Failure> {
        let (mut manifest, keys) = self.with_hidden(keys)?;
        let split = manifest.split.as_mut().expect("the table has a split");
        split.basis = Some(StoredBasis { column, keys });
        Self::save(&Spread::ALONE, &self.stored.blobs, manifest)
    }

    fn stored_split(&self) -> Option<&StoredSplit> {
        self.manifest().split.as_ref()
    }

    /// The manifest with one more layer, and the place of its only column.
    fn with_hidden<T: Number + Sync>(&self, values: &[T]) -> Result<(Manifest, Source), Failure> {
        assert_eq!(values.len() as u64, self.rows(), "every row has a value");
        let blobs = &*self.stored.blobs;
        let written = write_layer(&Spread::ALONE, blobs, 1, self.blocks(), |block| {
            let values = &values[block * BLOCK_ROWS..][..self.block_rows(block)];
            Ok(vec![Chunk::of_numbers(values)])
        })?;
        let mut manifest = self.manifest().clone();
        let source = Source(manifest.layers.len(), 0);
        manifest.layers.push(written.layer);
        Ok((manifest, source))
    }

    fn read_whole<T: Number>(&self, source: Source) -> Result<Vec<T>, Failure> {
        let mut values = Vec::new();
        for block in 0..self.blocks() {
            values.extend(self.read_hidden::<T>(block, source)?);
        }
        Ok(values)
    }
}
