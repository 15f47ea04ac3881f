use std::fs;

use millrace_contract::{Digest, Failure, FailureKind};

use super::{World, values, with_threads};
use crate::{
    BLOCK_ROWS, Column, DataType, Field, PARTITION_BLOCKS, Part, Schema, Stage, Table, Values,
};

const ROWS: usize = BLOCK_ROWS * (PARTITION_BLOCKS + 1) + 5;

/// `gappy` is null only in the second block.
fn two_partitions(world: &World) -> Table {
    let floats = |value: fn(usize) -> f32| Column::new(Values::F32((0..ROWS).map(value).collect()));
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
        plugin: object,
        options: Default::default(),
        state: object,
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
            (block == 1).then(|| Column::new(Values::F32(vec![0.5; BLOCK_ROWS]))),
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
    let zeros = |block| {
        Ok(vec![
            Some(Column::new(Values::F32(vec![
                0.0;
                table.block_rows(
                    block
                )
            ])));
            2
        ])
    };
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
    let digest = |values| {
        let column = Column {
            values,
            validity: Some(vec![0b1111_1101]),
        };
        let schema = Schema::new(vec![Field::new("x", DataType::Text)]);
        Table::from_columns(&world.blobs, schema, vec![column])
            .unwrap()
            .artifact()
            .digest
    };
    for last in ["a", "c"] {
        let plain = digest(Values::Text(
            ["b", "hidden", "a", last].into_iter().collect(),
        ));
        let levels = ["unused", "a", "b", last].into_iter().collect();
        assert_eq!(
            digest(Values::Dictionary {
                codes: vec![2, 0, 1, 3],
                levels
            }),
            plain
        );
    }
}

/// What a release stored must open in every later one, and cache keys rest on these bytes.
#[test]
fn the_stored_format_is_stable() {
    let world = World::new();
    let rows = (0..200).map(|row| {
        format!(
            "{row},{},{},level{},note {row},{}\n",
            row % 9 == 0,
            f64::from(row) / 4.0,
            row % 3,
            row * 300
        )
    });
    let file = world.file(
        "a.csv",
        ["id,flag,x,level,note,big\n,,,,,1\n".to_owned()]
            .into_iter()
            .chain(rows)
            .collect::<String>(),
    );
    let digest: Digest = world
        .read(&[file], &Default::default())
        .unwrap()
        .table
        .artifact()
        .digest;
    expect_test::expect!["98a3a4157666"].assert_eq(&digest.short());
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
