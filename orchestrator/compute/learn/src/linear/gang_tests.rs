use std::{
    ops::Range,
    sync::{Condvar, Mutex},
    time::Duration,
};

use serde_json::{Value, json};

use super::{
    exchange::{REPLIES, REQUESTS},
    tests::{OBJECTIVES, options},
    train,
};
use crate::{
    Channel, Collective, Error, Objective, Session, Trained,
    testing::{Checkpoints, Table, noise, on_threads, session},
};

/// Eight blocks.
const ROWS: usize = 11_000;

fn bytes(trained: &Trained) -> String {
    serde_json::to_string(&(&trained.model, &trained.history, &trained.summary.overall)).unwrap()
}

/// Trains with each rank on its `blocks`, and checks that all end with the same result.
fn fit(
    table: &Table,
    objective: Objective,
    written: &Value,
    blocks: &[Range<usize>],
    from: Session<'_>,
) -> Trained {
    let mut results = on_threads(blocks.len(), |gang| {
        let session = if gang.rank() == 0 {
            from
        } else {
            Session {
                monitor: &(),
                ..from
            }
        };
        let share = table.blocks(blocks[gang.rank()].clone(), gang);
        train(&share.dataset(objective), &options(written), session).unwrap()
    });
    assert!(
        results
            .iter()
            .all(|result| bytes(result) == bytes(&results[0])),
        "the ranks disagree"
    );
    results.swap_remove(0)
}

#[test]
fn the_model_does_not_depend_on_the_ranks() {
    let solvers = [
        json!({"l1": 2.0, "epochs": 3}),
        json!({"optimizer": "adam", "epochs": 2, "batch_size": 200, "l1": 0.5}),
        json!({"optimizer": "sgd", "epochs": 2, "batch_size": 300, "staleness": 0}),
    ];
    let layouts: [&[Range<usize>]; 3] = [
        &[0..4, 4..8],
        &[0..2, 2..5, 5..8],
        &[0..0, 0..1, 1..1, 1..2, 2..8, 8..8],
    ];
    for objective in OBJECTIVES {
        let mut table = Table::mixed(ROWS, objective);
        table.weights = (objective != Objective::Binary)
            .then(|| (0..ROWS).map(|row| noise(40, row) as f32).collect());
        for written in &solvers {
            let expected =
                bytes(&train(&table.dataset(objective), &options(written), session()).unwrap());
            for blocks in layouts {
                let found = bytes(&fit(&table, objective, written, blocks, session()));
                assert!(
                    found == expected,
                    "{objective:?} with {written} on {blocks:?}"
                );
            }
        }
    }
}

#[test]
fn ranks_may_hold_one_class_and_outnumber_the_weights() {
    let label = |row| f64::from(u8::from(row >= 3000));
    let table = Table::new(6000, label).number(|row| label(row) + 2.0 * noise(0, row));
    for written in [json!({}), json!({"optimizer": "adam", "epochs": 1})] {
        let alone = train(
            &table.dataset(Objective::Binary),
            &options(&written),
            session(),
        )
        .unwrap();
        let together = fit(
            &table,
            Objective::Binary,
            &written,
            &[0..2, 2..3, 3..4],
            session(),
        );
        assert_eq!(bytes(&together), bytes(&alone));
    }
}

#[test]
fn a_gang_of_another_size_resumes_to_the_same_model() {
    let objective = Objective::Multiclass { classes: 3 };
    let table = Table::mixed(ROWS, objective);
    for written in [
        json!({"epochs": 3}),
        json!({"optimizer": "adam", "epochs": 3, "batch_size": 500}),
    ] {
        let monitor = Checkpoints::default();
        let whole = fit(
            &table,
            objective,
            &written,
            &[0..2, 2..5, 5..8],
            Session {
                monitor: &monitor,
                ..session()
            },
        );
        let checkpoints = monitor.0.into_inner().unwrap();
        let later = Checkpoints::default();
        let from = Session {
            monitor: &later,
            checkpoint: Some(&checkpoints[0]),
            ..session()
        };
        assert!(
            bytes(&fit(&table, objective, &written, &[0..4, 4..8], from)) == bytes(&whole),
            "{written}"
        );
        assert!(
            *later.0.lock().unwrap() == checkpoints[1..],
            "a checkpoint depends on the ranks"
        );
        assert!(
            bytes(&train(&table.dataset(objective), &options(&written), from).unwrap())
                == bytes(&whole)
        );
    }
}

#[test]
fn stale_updates_come_close_to_the_optimum() {
    for objective in OBJECTIVES {
        let table = Table::mixed(ROWS, objective);
        let loss = |written| {
            fit(
                &table,
                objective,
                &written,
                &[0..2, 2..2, 2..5, 5..8],
                session(),
            )
            .summary
            .overall[0]
                .1
        };
        let exact = loss(json!({}));
        for staleness in [2, -1] {
            let found = loss(
                json!({"optimizer": "adam", "learning_rate": 0.04, "epochs": 12, "staleness": staleness}),
            );
            assert!(
                found < exact * 1.2,
                "{objective:?} at {staleness}: {found} against {exact}"
            );
        }
    }
}

#[test]
fn only_the_terms_of_a_batch_are_exchanged() {
    const LEVELS: usize = 3000;
    let table = Table::new(3000, |row| noise(0, row)).category(LEVELS, |row| Some(row as u32));
    let sent = on_threads(2, |gang| {
        let options = options(&json!({"optimizer": "sgd", "epochs": 1, "batch_size": 10}));
        train(
            &table.share(gang).dataset(Objective::Regression),
            &options,
            session(),
        )
        .unwrap();
        gang.bytes_sent() as usize
    });
    // All the weights, in each of 300 batches, would be 1,200 bytes a level.
    assert!(sent.iter().all(|&bytes| bytes < 40 * LEVELS), "{sent:?}");
}

/// What each of three ranks is doing.
#[derive(Default)]
struct Scene {
    clocks: [u64; 3],
    waits: [Option<(usize, Channel)>; 3],
    greatest_lead: u64,
}

/// A rank that a test can watch, hold up and put words in the mouth of.
struct Watched<'a> {
    gang: &'a dyn Collective,
    scene: &'a (Mutex<Scene>, Condvar),
    /// Called before the clock moves.
    on_clock: &'a (dyn Fn(u64) + Sync),
    on_send: &'a (dyn Fn(Channel, &mut Vec<u8>) + Sync),
}

impl Watched<'_> {
    fn change(&self, change: impl FnOnce(&mut Scene)) {
        change(&mut self.scene.0.lock().unwrap());
        self.scene.1.notify_all();
    }

    fn train(&self, table: &Table, staleness: i64) -> Result<Trained, Error> {
        let written =
            json!({"optimizer": "adam", "epochs": 1, "batch_size": 30, "staleness": staleness});
        train(
            &table.share(self).dataset(Objective::Binary),
            &options(&written),
            session(),
        )
    }
}

impl Collective for Watched<'_> {
    fn rank(&self) -> usize {
        self.gang.rank()
    }

    fn size(&self) -> usize {
        self.gang.size()
    }

    fn send(&self, to: usize, channel: Channel, mut message: Vec<u8>) -> Result<(), Error> {
        if to != self.rank() {
            (self.on_send)(channel, &mut message);
        }
        self.gang.send(to, channel, message)
    }

    fn receive(&self, from: usize, channel: Channel) -> Result<Vec<u8>, Error> {
        self.change(|scene| scene.waits[self.rank()] = Some((from, channel)));
        let message = self.gang.receive(from, channel);
        self.change(|scene| scene.waits[self.rank()] = None);
        message
    }

    fn receive_any(&self, channel: Channel) -> Result<(usize, Vec<u8>), Error> {
        self.gang.receive_any(channel)
    }

    fn set_clock(&self, clock: u64) {
        (self.on_clock)(clock);
        self.change(|scene| {
            scene.clocks[self.rank()] = clock;
            scene.greatest_lead = scene
                .greatest_lead
                .max(clock - scene.clocks.iter().min().unwrap());
        });
    }
}

/// Holds rank 1 at clock 5 until the others are at `reached` and wait for it. Returns the greatest
/// lead of all.
fn lead_over_a_slow_rank(staleness: i64, reached: u64) -> u64 {
    let (table, scene) = (Table::mixed(4500, Objective::Binary), Default::default());
    on_threads(3, |gang| {
        let (state, changed): &(Mutex<Scene>, Condvar) = &scene;
        let on_clock = |clock| {
            let is_held = |scene: &Scene, rank: usize| {
                scene.clocks[rank] == reached
                    && matches!(scene.waits[rank], Some((1, channel)) if channel != REPLIES)
            };
            if gang.rank() == 1 && clock == 6 {
                let go_on = |scene: &mut Scene| !(is_held(scene, 0) && is_held(scene, 2));
                let (scene, wait) = changed
                    .wait_timeout_while(state.lock().unwrap(), Duration::from_secs(30), go_on)
                    .unwrap();
                assert!(
                    !wait.timed_out(),
                    "clocks {:?}, waits {:?}",
                    scene.clocks,
                    scene.waits
                );
            }
        };
        Watched {
            gang,
            scene: &scene,
            on_clock: &on_clock,
            on_send: &|_, _| (),
        }
        .train(&table, staleness)
        .unwrap()
    });
    scene.0.into_inner().unwrap().greatest_lead
}

#[test]
fn ranks_lead_a_slow_one_by_the_bound_and_then_wait_for_it() {
    assert_eq!(lead_over_a_slow_rank(1, 6), 1);
    assert_eq!(lead_over_a_slow_rank(2, 7), 2);
    assert_eq!(lead_over_a_slow_rank(9, 14), 9);
}

#[test]
fn ranks_in_step_finish_only_the_batch_that_a_slow_one_has_pushed() {
    assert_eq!(lead_over_a_slow_rank(0, 6), 1);
}

#[test]
fn without_a_bound_ranks_finish_the_epoch_ahead_of_a_slow_one() {
    // Each rank has 1,200 training rows, and so 40 batches.
    assert!(lead_over_a_slow_rank(-1, 40) >= 35);
}

#[test]
fn a_damaged_message_is_an_error_that_names_its_sender() {
    type Damage = fn(&mut Vec<u8>);
    let cases: [(Channel, Damage); 7] = [
        (REQUESTS, Vec::clear),
        (REQUESTS, |message| message.push(0)),
        (REQUESTS, |message| message[4..8].fill(0xff)),
        (REQUESTS, |message| message.extend([0xff; 4])),
        (REQUESTS, |message| {
            *message = bytemuck::cast_slice(&[1u32, 1, 1 << 20, 1, 0, 0]).to_vec()
        }),
        (REPLIES, Vec::clear),
        (REPLIES, |message| message.extend([0; 8])),
    ];
    let table = Table::mixed(3000, Objective::Binary);
    for (index, (damaged, damage)) in cases.into_iter().enumerate() {
        for staleness in [0, 2] {
            let scene = Default::default();
            let results = on_threads(2, |gang| {
                let on_send = |channel, message: &mut Vec<u8>| {
                    if gang.rank() == 1 && channel == damaged {
                        damage(message);
                    }
                };
                Watched {
                    gang,
                    scene: &scene,
                    on_clock: &|_| (),
                    on_send: &on_send,
                }
                .train(&table, staleness)
            });
            assert!(
                matches!(results[..], [Err(Error::Malformed { rank: 1 }), Err(_)]),
                "case {index} at {staleness}"
            );
        }
    }
}
