use std::{fs, sync::Arc};

use arrow_array::{ArrayRef, Float32Array, StringArray};
use arrow_buffer::{NullBuffer, OffsetBuffer};
use millrace_artifacts::Folder;
use millrace_contract::{Blobs, Failure, FailureKind};
use serde_json::Value;
use tempfile::TempDir;

use crate::{
    BLOCK_ROWS, DataType, Field, FittedPlugin, Operation, PARTITION_BLOCKS, Part, Schema, Stage,
    Table,
    arrays::{self, VectorsBuilder},
};

const ROWS: usize = BLOCK_ROWS * (PARTITION_BLOCKS + 1) + 5;

struct World {
    _folder: TempDir,
    store: Folder,
    blobs: Arc<dyn Blobs>,
}

impl World {
    fn new() -> Self {
        let folder = tempfile::tempdir().unwrap();
        let store = Folder::open(folder.path()).unwrap();
        Self {
            _folder: folder,
            blobs: Arc::new(store.clone()),
            store,
        }
    }
}

fn values(table: &Table, column: usize) -> Vec<Value> {
    let blocks = (0..table.blocks()).map(|block| table.read_column(block, column).unwrap());
    blocks
        .flat_map(|array| (0..array.len()).map(move |row| arrays::json(&array, row)))
        .collect()
}

fn with_threads<T: Send>(threads: usize, work: impl FnOnce() -> T + Send) -> T {
    let pool = rayon::ThreadPoolBuilder::new().num_threads(threads);
    pool.build().unwrap().install(work)
}

fn singles(values: Vec<f32>) -> ArrayRef {
    Arc::new(Float32Array::from(values))
}

/// `gappy` is null only in the second block.
fn two_partitions(world: &World) -> Table {
    let floats = |value: fn(usize) -> f32| singles((0..ROWS).map(value).collect());
    let schema = Schema::new(vec![
        Field::new("full", DataType::F32),
        Field::new("gappy", DataType::F32),
    ]);
    let columns = vec![
        floats(|row| row as f32 / 3.0),
        floats(|row| {
            if row / BLOCK_ROWS == 1 {
                f32::NAN
            } else {
                row as f32 / 7.0
            }
        }),
    ];
    Table::from_columns(&world.blobs, schema, columns).unwrap()
}

fn stage(world: &World, table: &Table) -> Stage {
    let object = world.blobs.put(b"plugin").unwrap();
    Stage {
        name: "fill".to_owned(),
        operation: Operation::Plugin(FittedPlugin::new(object, Default::default(), object)),
        fitted: true,
        inputs: table.schema().names().map(str::to_owned).collect(),
        outputs: table.schema().fields.clone(),
    }
}

#[test]
fn the_bytes_do_not_depend_on_the_threads() {
    let digests =
        [1, 2, 5].map(|threads| with_threads(threads, || two_partitions(&World::new()).artifact()));
    assert_eq!(digests[0].parts.len(), 2);
    assert!(digests.iter().all(|artifact| *artifact == digests[0]));
}

#[test]
fn a_derived_table_stores_only_the_blocks_that_changed() {
    let world = World::new();
    let table = two_partitions(&world);
    let stored = || {
        world
            .store
            .list()
            .unwrap()
            .iter()
            .map(|object| object.bytes)
            .sum::<u64>()
    };
    let before = stored();
    let fill = |block| {
        Ok(vec![
            None,
            (block == 1).then(|| singles(vec![0.5; BLOCK_ROWS])),
        ])
    };
    let filled = table
        .derive(&crate::Spread::ALONE, stage(&world, &table), fill)
        .unwrap();
    assert!(stored() - before < 5 * BLOCK_ROWS as u64);

    let filled = Table::open(&world.blobs, filled.artifact().digest).unwrap();
    assert_eq!(
        (table.null_count(1), filled.null_count(1)),
        (BLOCK_ROWS as u64, 0)
    );
    let expected: Vec<_> = values(&table, 1)
        .into_iter()
        .map(|value| if value.is_null() { 0.5.into() } else { value })
        .collect();
    assert_eq!(values(&filled, 1), expected);
    assert_eq!(values(&filled, 0), values(&table, 0));
    assert_eq!(filled.raw_columns()[1].nulls, BLOCK_ROWS as u64);
}

#[test]
fn an_artifact_lists_just_the_objects_that_the_table_needs() {
    let world = World::new();
    let table = two_partitions(&world);
    let zeros = |block| Ok(vec![Some(singles(vec![0.0; table.block_rows(block)])); 2]);
    let derived = table
        .derive(&crate::Spread::ALONE, stage(&world, &table), zeros)
        .unwrap();
    let split = derived
        .with_split(&[], |block| {
            Ok(vec![Part::ALL[block % 3]; table.block_rows(block)])
        })
        .unwrap();
    let needed = split.artifact();
    // The raw rows stay, though no column lives in them any more.
    assert!(
        table
            .artifact()
            .parts
            .iter()
            .all(|part| needed.parts.contains(part))
    );
    for object in world.store.list().unwrap() {
        if object.digest != needed.digest && !needed.parts.contains(&object.digest) {
            world.store.remove(object.digest).unwrap();
        }
    }
    let split = Table::open(&world.blobs, needed.digest).unwrap();
    assert_eq!(values(&split, 1).len(), ROWS);
    assert_eq!(split.parts(17).unwrap(), [Part::Test; 5]);
    assert_eq!(split.split().unwrap().train, 6 * BLOCK_ROWS as u64);
}

#[test]
fn a_flipped_bit_or_a_lost_object_is_reported_as_corrupt() {
    let world = World::new();
    let artifact = two_partitions(&world).artifact();
    let object = artifact.parts[0];
    let sound = fs::read(world.store.path(object)).unwrap();
    let read_all = || {
        let table = Table::open(&world.blobs, artifact.digest)?;
        (0..table.blocks()).try_for_each(|block| table.read_all(block).map(drop))
    };
    let blame =
        |result: Result<(), Failure>| result.map_err(|failure| (failure.kind, failure.object));
    for at in [9, sound.len() / 2, sound.len() - 1] {
        let mut damaged = sound.clone();
        damaged[at] ^= 4;
        fs::write(world.store.path(object), damaged).unwrap();
        assert_eq!(blame(read_all()), Err((FailureKind::Corrupt, Some(object))));
    }
    world.store.remove(object).unwrap();
    assert_eq!(blame(read_all()), Err((FailureKind::Corrupt, Some(object))));
}

#[test]
fn what_lies_under_a_null_or_in_a_dictionary_does_not_reach_the_bytes() {
    let world = World::new();
    let nulls = Some(NullBuffer::from(vec![true, false, true, true]));
    let digest = |column| {
        let schema = Schema::new(vec![Field::new("x", DataType::Text)]);
        Table::from_columns(&world.blobs, schema, vec![column])
            .unwrap()
            .artifact()
            .digest
    };
    for last in ["a", "c"] {
        let texts = StringArray::from(vec!["b", "hidden", "a", last]);
        let plain = digest(arrays::with_nulls(&texts, nulls.clone()));
        let levels = StringArray::from(vec!["unused", "a", "b", last]);
        let coded = arrays::dictionary(vec![2, 99, 1, 3], levels, nulls.clone());
        assert_eq!(digest(coded.unwrap()), plain);
    }
}

#[test]
fn a_slice_is_stored_as_its_own_rows_with_nothing_under_its_nulls() {
    let mut vectors = VectorsBuilder::default();
    for row in 0..5 {
        vectors.push(row, 0.5);
        vectors.end_row();
    }
    let texts = StringArray::from(vec!["a", "é", "c", "d", "e"]);
    let columns: [(DataType, ArrayRef); 5] = [
        (
            DataType::Bool,
            Arc::new(arrow_array::BooleanArray::from(vec![true; 5])),
        ),
        (DataType::F32, singles(vec![1.0, 2.0, -0.0, 4.0, 5.0])),
        (DataType::Text, Arc::new(texts.clone())),
        (
            DataType::List,
            arrays::lists(OffsetBuffer::from_lengths([1; 5]), texts, None),
        ),
        (
            DataType::Vector {
                width: 5,
                names: None,
            },
            vectors.finish(None),
        ),
    ];
    let world = World::new();
    for (data_type, whole) in columns {
        let store = |array| {
            let schema = Schema::new(vec![Field::new("x", data_type.clone())]);
            Table::from_columns(&world.blobs, schema, vec![array]).unwrap()
        };
        let sliced = store(whole.slice(1, 3));
        assert_eq!(
            sliced.artifact(),
            store(arrays::take(&whole, &[1, 2, 3])).artifact()
        );

        let nulls = NullBuffer::from(vec![true, true, false, true, true]);
        let masked = store(arrays::with_nulls(&whole, Some(nulls)).slice(1, 3));
        let pieces = [
            whole.slice(1, 1),
            arrays::nulls(&data_type, 1),
            whole.slice(3, 1),
        ];
        assert_eq!(
            masked.artifact(),
            store(arrays::concat(&pieces).unwrap()).artifact()
        );
        let expected = [
            arrays::json(&whole, 1),
            Value::Null,
            arrays::json(&whole, 3),
        ];
        assert_eq!(values(&masked, 0), expected);
    }
}

#[test]
fn bytes_that_are_no_sound_array_are_refused() {
    let decode = |bytes: &[u8]| crate::store::decode(bytes, &DataType::Text, 2);
    assert!(decode(b"\0\x01\x02\0\xc3\xa9").is_some());
    let within_a_character = b"\0\x01\x01\x01\xc3\xa9";
    assert!(decode(within_a_character).is_none());
    assert!(decode(b"\x02\x01\0\0\0\x01\x01a\x01\0\0").is_some());
    let code_without_a_level = b"\x02\x01\0\0\0\x01\x01a\x01\0\x01";
    assert!(decode(code_without_a_level).is_none());
    let past_two_gib = b"\0\0\xff\xff\xff\x7f\x01\0\0\0";
    assert!(decode(past_two_gib).is_none());
}

#[test]
fn a_manifest_from_a_newer_release_is_refused_by_name() {
    let world = World::new();
    let digest = world
        .blobs
        .put(br#"{"format":"millrace table","version":99}"#)
        .unwrap();
    assert!(
        Table::open(&world.blobs, digest)
            .err()
            .unwrap()
            .message
            .contains("newer millrace")
    );
}
