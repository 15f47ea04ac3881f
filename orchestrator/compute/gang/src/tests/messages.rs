use std::thread;

use millrace_contract::Gang;

use super::*;
use crate::{on_threads, wire::MAX_PIECE};

/// More than the buffers of both sockets hold.
const LARGE: usize = 3 * MAX_PIECE + 5;

fn large(from: usize, to: usize) -> Vec<u8> {
    [from as u8, to as u8, 1, 2, 3].repeat(LARGE / 5)
}

#[test]
fn all_ranks_may_send_large_messages_before_any_receives() {
    on_threads(3, |gang| {
        (0..3).for_each(|to| gang.send(to, MAIN, large(gang.rank(), to)).unwrap());
        assert!((0..3).all(|from| gang.receive(from, MAIN).unwrap() == large(from, gang.rank())));
        assert_eq!(gang.bytes_sent(), 2 * large(0, 0).len() as u64);
    });
}

#[test]
fn collectives_keep_rank_order() {
    on_threads(4, |gang| {
        for round in 0..50 {
            let (own, all) = (
                vec![round, gang.rank() as u8],
                [0, 1, 2, 3].map(|rank| vec![round, rank]),
            );
            assert_eq!(gang.all_gather(own.clone()).unwrap(), all);
            assert_eq!(gang.broadcast(own).unwrap(), all[0]);
        }
    });
}

#[test]
fn one_thread_serves_while_another_asks() {
    let (requests, replies) = (Channel(1), Channel(2));
    on_threads(3, |gang| {
        thread::scope(|scope| {
            scope.spawn(|| {
                for _ in 0..3 * 100 {
                    let (from, request) = gang.receive_any(requests).unwrap();
                    gang.send(from, replies, vec![request[0], gang.rank() as u8])
                        .unwrap();
                }
            });
            for round in 0..100 {
                (0..3).for_each(|to| gang.send(to, requests, vec![round]).unwrap());
                (0..3).for_each(|from| {
                    assert_eq!(gang.receive(from, replies).unwrap(), [round, from as u8])
                });
            }
        });
    });
}

#[test]
fn a_rank_that_finishes_loses_no_message_and_is_not_missed() {
    let mut meshes = meshes(3, PATIENT);
    let last = meshes.pop().unwrap();
    last.send(0, MAIN, large(2, 0)).unwrap();
    last.finish().unwrap();
    drop(last);

    meshes[0].send(2, MAIN, vec![1]).unwrap();
    meshes[1].send(0, MAIN, vec![2]).unwrap();
    assert_eq!(meshes[0].receive(1, MAIN).unwrap(), [2]);
    assert!(meshes[0].receive(2, MAIN).unwrap() == large(2, 0));
    check_lost(
        meshes[0].receive(2, MAIN),
        "rank 2 ended while rank 0 was waiting for it",
    );
}

#[test]
fn finishing_ends_a_thread_that_serves() {
    let meshes = meshes(2, PATIENT);
    thread::scope(|scope| {
        let server = scope.spawn(|| meshes[0].receive_any(MAIN));
        meshes[0].finish().unwrap();
        assert_eq!(
            server.join().unwrap().unwrap_err().message,
            "the gang was used after its end"
        );
    });
}
