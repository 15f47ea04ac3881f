//! Small tables in memory, for tests.

mod gang;

use std::{
    ops::Range,
    sync::{Arc, Mutex},
};

use arrow_array::{
    Array, ArrayRef, DictionaryArray, Float32Array, Float64Array, ListArray, RecordBatch,
    RecordBatchOptions, StringArray, StructArray, UInt32Array,
};
use arrow_buffer::OffsetBuffer;
use arrow_schema::{Field, Schema};
pub(crate) use gang::on_threads;

use crate::{
    Collective, Dataset, Error, Input, InputKind, Model, Monitor, Objective, Session, Simd, Solo,
    Source, Subset,
    random::{Purpose, Stream},
};

pub(crate) const BLOCK_ROWS: usize = 1500;

/// Rows are dealt to so many groups in turn, so that every group has some in each block.
pub(crate) const GROUPS: usize = 100;

pub(crate) struct Table {
    pub inputs: Vec<Input>,
    columns: Vec<ArrayRef>,
    pub labels: Vec<f64>,
    pub weights: Option<Vec<f32>>,
    /// Every so many rows are for validation; 0 for none.
    pub valid_every: usize,
}

/// Uniform in [0, 1), and fixed for a column and a row.
pub(crate) fn noise(column: usize, row: usize) -> f64 {
    Stream::new(7, Purpose::Shuffle).branch(column).uniform(row)
}

impl Table {
    pub(crate) fn new(rows: usize, label: impl Fn(usize) -> f64) -> Self {
        Self {
            inputs: Vec::new(),
            columns: Vec::new(),
            labels: (0..rows).map(label).collect(),
            weights: None,
            valid_every: 0,
        }
    }

    /// Every kind of column and every way of storing one, with a label that depends on all of them.
    pub(crate) fn mixed(rows: usize, objective: Objective) -> Self {
        let gappy = |row| {
            if noise(9, row) < 0.2 {
                f64::NAN
            } else {
                noise(1, row)
            }
        };
        let rare = |row| {
            if noise(2, row) < 0.1 {
                1.0 + noise(3, row)
            } else {
                0.0
            }
        };
        let few = |row| (noise(4, row) < 0.95).then(|| (noise(4, row) * 12.0) as u32);
        let many = |row| Some((noise(5, row) * 300.0) as u32);
        let tags = |row| {
            (0..20)
                .filter(|&slot| noise(10 + slot, row) < 0.5 / (1 + slot) as f64)
                .map(|slot| (slot as u32, 1.0 + (row % 3) as f32))
                .collect()
        };
        let signal = |row| {
            let levels =
                f64::from(few(row).unwrap_or(2) % 3) + f64::from(many(row).unwrap_or(0) % 2);
            let tagged = [0, 5]
                .map(|slot| f64::from(u8::from(noise(10 + slot, row) < 0.5 / (1 + slot) as f64)));
            2.0 * noise(0, row)
                + gappy(row).min(2.0)
                + rare(row)
                + 0.5 * levels
                + tagged[0]
                + tagged[1]
                + noise(6, row)
        };
        let label = |row| match objective {
            Objective::Binary => f64::from(u8::from(signal(row) > 4.0)),
            Objective::Multiclass { classes } => (signal(row) - 2.5)
                .clamp(0.0, f64::from(classes - 1))
                .floor(),
            Objective::Poisson | Objective::Lambdarank => signal(row).floor(),
            Objective::Tweedie { .. } => (signal(row) - 3.5).max(0.0),
            Objective::Gamma => (signal(row) - 3.0).exp(),
            _ => signal(row),
        };
        let mut table = Self::new(rows, label)
            .number(|row| noise(0, row))
            .number(rare)
            .category(12, few)
            .category(300, many)
            .sparse(20, tags);
        table.add(
            InputKind::Number,
            Float32Array::from_iter_values((0..rows).map(|row| gappy(row) as f32)),
        );
        table.valid_every = 5;
        table
    }

    fn add(&mut self, kind: InputKind, column: impl Array + 'static) {
        self.inputs.push(Input {
            name: format!("x{}", self.inputs.len()),
            kind,
        });
        self.columns.push(Arc::new(column));
    }

    pub(crate) fn number(mut self, value: impl Fn(usize) -> f64) -> Self {
        self.add(
            InputKind::Number,
            Float64Array::from_iter_values((0..self.labels.len()).map(value)),
        );
        self
    }

    pub(crate) fn category(mut self, levels: usize, code: impl Fn(usize) -> Option<u32>) -> Self {
        let codes: UInt32Array = (0..self.labels.len()).map(code).collect();
        // A code past the levels stands for one that training never saw.
        let count = codes
            .iter()
            .flatten()
            .fold(levels, |count, code| count.max(code as usize + 1));
        let mut names: Vec<_> = (0..count).map(|level| format!("{level:05}")).collect();
        let column = DictionaryArray::new(codes, Arc::new(StringArray::from(names.clone())));
        names.truncate(levels);
        self.add(InputKind::Category { levels: names }, column);
        self
    }

    pub(crate) fn sparse(mut self, width: u32, cells: impl Fn(usize) -> Vec<(u32, f32)>) -> Self {
        let rows: Vec<_> = (0..self.labels.len()).map(cells).collect();
        let offsets = OffsetBuffer::from_lengths(rows.iter().map(Vec::len));
        let (indices, values): (Vec<u32>, Vec<f32>) = rows.into_iter().flatten().unzip();
        let indices: ArrayRef = Arc::new(UInt32Array::from(indices));
        let values: ArrayRef = Arc::new(Float32Array::from(values));
        let cells = StructArray::try_from(vec![("index", indices), ("value", values)]).unwrap();
        let item = Field::new_list_field(cells.data_type().clone(), true);
        let column = ListArray::new(item.into(), offsets, Arc::new(cells), None);
        let names = Vec::new();
        self.add(InputKind::Sparse { width, names }, column);
        self
    }

    pub(crate) fn rows(&self, rows: Range<usize>) -> RecordBatch {
        let columns = self.inputs.iter().zip(&self.columns);
        let fields = columns
            .map(|(input, column)| Field::new(&input.name, column.data_type().clone(), true));
        let schema = Arc::new(Schema::new(Vec::from_iter(fields)));
        let options = RecordBatchOptions::new().with_row_count(Some(self.labels.len()));
        let all = RecordBatch::try_new_with_options(schema, self.columns.clone(), &options);
        all.unwrap().slice(rows.start, rows.len())
    }

    pub(crate) fn is_valid(&self, row: usize) -> bool {
        row.checked_rem(self.valid_every) == Some(0)
    }

    pub(crate) fn dataset(&self, objective: Objective) -> Dataset<'_> {
        self.part(
            self,
            0..self.labels.len().div_ceil(BLOCK_ROWS),
            &Solo,
            objective,
        )
    }

    /// This rank's even share of the blocks.
    pub(crate) fn share<'a>(&'a self, gang: &'a dyn Collective) -> Share<'a> {
        let start = |rank: usize| self.labels.len().div_ceil(BLOCK_ROWS) * rank / gang.size();
        self.blocks(start(gang.rank())..start(gang.rank() + 1), gang)
    }

    pub(crate) fn blocks<'a>(
        &'a self,
        blocks: Range<usize>,
        gang: &'a dyn Collective,
    ) -> Share<'a> {
        Share {
            table: self,
            blocks,
            gang,
        }
    }

    fn part<'a>(
        &self,
        source: &'a dyn Source,
        blocks: Range<usize>,
        gang: &'a dyn Collective,
        objective: Objective,
    ) -> Dataset<'a> {
        let mut subsets = [Subset::default(), Subset::default()];
        for block in blocks {
            for row in self.rows_of(block) {
                let weight = self.weights.as_ref().map(|weights| weights[row]);
                let subset = &mut subsets[usize::from(self.is_valid(row))];
                subset.push((row % BLOCK_ROWS) as u16, self.labels[row], weight);
                subset.groups.resize(subset.len(), (row % GROUPS) as u64);
            }
            subsets.iter_mut().for_each(Subset::end_block);
        }
        subsets
            .iter_mut()
            .for_each(|subset| subset.join(gang).unwrap());
        let [train, valid] = subsets;
        let classes = (0..objective.classes().unwrap_or(0))
            .map(|class| class.to_string())
            .collect();
        Dataset {
            gang,
            inputs: self.inputs.clone().into(),
            source,
            objective,
            classes,
            train,
            valid,
        }
    }

    fn rows_of(&self, block: usize) -> Range<usize> {
        block * BLOCK_ROWS..self.labels.len().min((block + 1) * BLOCK_ROWS)
    }

    pub(crate) fn predict(&self, model: &Model) -> Vec<f64> {
        model.predict(&self.rows(0..self.labels.len())).unwrap()
    }
}

impl Source for Table {
    fn read(&self, block: usize) -> Result<RecordBatch, Error> {
        Ok(self.rows(self.rows_of(block)))
    }
}

/// One rank's blocks of a table.
pub(crate) struct Share<'a> {
    table: &'a Table,
    blocks: Range<usize>,
    gang: &'a dyn Collective,
}

impl Share<'_> {
    pub(crate) fn dataset(&self, objective: Objective) -> Dataset<'_> {
        self.table
            .part(self, self.blocks.clone(), self.gang, objective)
    }
}

impl Source for Share<'_> {
    fn read(&self, block: usize) -> Result<RecordBatch, Error> {
        assert!(
            block < self.blocks.len(),
            "a rank reads only its own blocks"
        );
        self.table.read(self.blocks.start + block)
    }
}

pub(crate) fn session() -> Session<'static> {
    Session {
        monitor: &(),
        simd: Simd::detect(),
        checkpoint: None,
    }
}

/// Keeps a checkpoint of every round.
#[derive(Default)]
pub(crate) struct Checkpoints(pub Mutex<Vec<Vec<u8>>>);

impl Monitor for Checkpoints {
    fn checkpoint_due(&self) -> bool {
        true
    }

    fn save_checkpoint(&self, _: usize, bytes: Vec<u8>) -> Result<(), Error> {
        self.0.lock().unwrap().push(bytes);
        Ok(())
    }
}

/// Checks that neither threads, nor the instruction set, nor a resume changes a bit of the result.
#[track_caller]
pub(crate) fn check_reproducible(train: impl Fn(Session<'_>) -> crate::Trained + Sync) {
    let run = |threads: usize, simd: Simd, checkpoint: Option<&[u8]>| {
        let monitor = Checkpoints::default();
        let pool = rayon::ThreadPoolBuilder::new()
            .num_threads(threads)
            .build()
            .unwrap();
        let trained = pool.install(|| {
            train(Session {
                monitor: &monitor,
                simd,
                checkpoint,
            })
        });
        let result =
            serde_json::to_string(&(trained.model, trained.history, trained.summary.overall))
                .unwrap();
        (result, monitor.0.into_inner().unwrap())
    };
    let (expected, checkpoints) = run(1, Simd::detect(), None);
    assert!(
        run(4, Simd::detect(), None).0 == expected,
        "four threads give another model"
    );
    for simd in Simd::available() {
        let is_same = simd == Simd::detect() || run(2, simd, None).0 == expected;
        assert!(is_same, "the {} kernels give another model", simd.name());
    }
    for done in [checkpoints.len() / 2, checkpoints.len()] {
        let (resumed, later) = run(2, Simd::detect(), Some(&checkpoints[done - 1]));
        assert!(
            resumed == expected,
            "resuming after {done} rounds gives another model"
        );
        assert_eq!(
            later.len(),
            checkpoints.len() - done,
            "a resumed session repeats no round"
        );
    }
}
