use std::{io::ErrorKind, thread};

use millrace_contract::Gang;

use super::*;
use crate::{Word, state::State};

#[test]
fn a_dead_rank_is_named_even_while_waiting_for_another() {
    let mut meshes = meshes(3, PATIENT);
    meshes.pop();
    check_lost(meshes[0].receive(1, MAIN), "rank 2 closed its connection");
    check_lost(meshes[1].receive_any(MAIN), "rank 2 closed its connection");
    check_lost(
        meshes[0].send(1, MAIN, Vec::new()),
        "rank 2 closed its connection",
    );
}

#[test]
fn a_silent_rank_is_named_even_while_a_send_to_it_is_stuck() {
    let meshes = meshes(
        3,
        Deadlines {
            silence: 4 * SHORT,
            ..PATIENT
        },
    );
    meshes[2].fall_silent();
    meshes[0].send(2, MAIN, vec![0; 64 << 20]).unwrap();
    check_lost(
        meshes[0].receive(1, MAIN),
        "rank 2 has been silent for 1.6s",
    );
    check_lost(meshes[1].finish(), "rank 2 has been silent for 1.6s");
}

#[test]
fn a_busy_rank_is_not_silent_but_may_take_too_long() {
    let meshes = meshes(
        2,
        Deadlines {
            silence: 2 * SHORT,
            wait: Some(5 * SHORT),
            ..PATIENT
        },
    );
    check_lost(
        meshes[0].receive(1, MAIN),
        "rank 1 has kept the others waiting for 2s",
    );
}

#[test]
fn all_name_the_rank_that_the_first_named() {
    let mut meshes = meshes(3, PATIENT);
    meshes
        .remove(0)
        .abort(&Failure::rank_lost(2, "has been silent for 15s"));
    check_lost(meshes[0].receive(0, MAIN), "rank 2 has been silent for 15s");
    check_lost(meshes[1].receive(1, MAIN), "rank 2 has been silent for 15s");
}

#[test]
fn a_rank_that_fails_says_why_ahead_of_its_backlog() {
    let mut meshes = meshes(2, PATIENT);
    let failing = meshes.remove(1);
    failing.send(0, Channel(1), vec![0; 64 << 20]).unwrap();
    failing.abort(&Failure::bad_input("row 7 is wrong"));
    drop(failing);
    check_lost(meshes[0].receive(1, MAIN), "rank 1 failed: row 7 is wrong");
}

#[test]
fn the_observer_hears_of_the_rank_at_the_end_of_the_line() {
    let watcher = Arc::new(Watcher::default());
    let meshes = on_listeners(3, |listener, roster| match roster.rank {
        0 => listener.connect(roster, PATIENT, watcher.clone()).unwrap(),
        _ => join(listener, roster, PATIENT).unwrap(),
    });
    watcher.notices.lock().unwrap().clear();
    thread::scope(|scope| {
        scope.spawn(|| meshes[0].receive(1, MAIN).unwrap());
        scope.spawn(|| {
            meshes[1]
                .send(0, MAIN, meshes[1].receive(2, MAIN).unwrap())
                .unwrap()
        });
        watcher.wait_until_told(2);
        meshes[2].send(1, MAIN, Vec::new()).unwrap();
    });
    assert_eq!(watcher.notices.lock().unwrap().last(), Some(&None));
}

const SILENCE: Duration = Duration::from_secs(10);

fn run_for(state: &mut State, time: Duration) -> Duration {
    (0..time.as_millis() / 100)
        .map(|_| state.clock.pass(Duration::from_millis(100)))
        .last()
        .unwrap()
}

#[test]
fn a_rank_that_hears_nobody_blames_itself() {
    let mut state = State::new(1, 3, SILENCE);
    let now = run_for(&mut state, SILENCE + SHORT);
    state.check_silence(now);
    check_lost(
        state.check(),
        "rank 1 has been cut off from all the others for 10s",
    );
}

#[test]
fn a_paused_rank_does_not_blame_the_others() {
    let mut state = State::new(1, 2, SILENCE);
    let now = state.clock.pass(6 * SILENCE);
    state.check_silence(now);
    assert_eq!(state.check(), Ok(()));

    state.hear(0, Vec::new(), Err(ErrorKind::UnexpectedEof.into()));
    check_lost(state.check(), "rank 1 was paused for 60s");
}

#[test]
fn a_pause_long_ago_excuses_nobody() {
    let mut state = State::new(1, 2, SILENCE);
    state.clock.pass(6 * SILENCE);
    run_for(&mut state, 2 * SILENCE);
    state.hear(0, Vec::new(), Err(ErrorKind::UnexpectedEof.into()));
    check_lost(state.check(), "rank 0 closed its connection");
}

#[test]
fn in_a_circle_of_waits_each_names_the_next() {
    let mut state = State::new(0, 4, SILENCE);
    for (rank, awaited) in [(1, 2), (2, 3), (3, 2)] {
        state.hear(
            rank,
            vec![Word::Keepalive {
                waits_for: Some(awaited),
            }],
            Ok(()),
        );
    }
    assert_eq!(state.blocker(1), 1);
}
