use std::{
    io::{Read, Write},
    net::{Ipv4Addr, TcpListener, TcpStream},
    thread,
};

use millrace_contract::Gang;

use super::*;
use crate::{handshake::Handshake, listener::MAX_STRANGERS};

const HASTY: Deadlines = Deadlines {
    connect: Duration::from_secs(1),
    ..PATIENT
};

/// Joins as `roster.rank`, and gives the bare socket to rank 0.
fn call_rank_0(roster: &Roster) -> std::io::Result<TcpStream> {
    let mut handshake = Handshake::call(0, roster.addresses[0])?;
    loop {
        if crate::poll::poll(vec![handshake.interest()], SHORT)[0]
            && handshake.advance(roster)?.is_some()
        {
            handshake.stream.set_nonblocking(false)?;
            return Ok(handshake.stream);
        }
    }
}

#[test]
fn strangers_neither_fail_the_gang_nor_hold_it_up() {
    on_listeners(2, |listener, roster| {
        let mut silent = Vec::new();
        if roster.rank == 1 {
            let connect = || TcpStream::connect(roster.addresses[0]).unwrap();
            silent.extend((0..MAX_STRANGERS + 10).map(|_| connect()));
            for garbage in [&[b'x'; 100][..], &[&b"millgang\x02"[..], &[0; 47]].concat()] {
                let mut stranger = connect();
                stranger.write_all(garbage).unwrap();
                assert_eq!(
                    stranger.read(&mut [0]).unwrap_or(0),
                    0,
                    "it is dropped unanswered"
                );
            }
            let refusal = call_rank_0(&Roster {
                secret: [8; 32],
                ..roster.clone()
            })
            .unwrap_err();
            assert_eq!(refusal.to_string(), "it refused the handshake");
            assert_eq!(
                silent[0].read(&mut [0]).unwrap(),
                0,
                "the oldest has made room"
            );
        }
        let mesh = join(listener, roster, PATIENT).unwrap();
        assert_eq!(
            mesh.all_gather(vec![mesh.rank() as u8]).unwrap(),
            [[0], [1]]
        );
        mesh.finish().unwrap();
    });
}

#[test]
fn a_rank_with_another_secret_does_not_join() {
    let outcomes = on_listeners(2, |listener, roster| {
        join(
            listener,
            Roster {
                secret: [roster.rank as u8; 32],
                ..roster
            },
            HASTY,
        )
        .err()
        .unwrap()
    });
    assert_eq!(
        outcomes[0].message,
        "rank 1 did not join the gang within 1s"
    );
    assert!(
        outcomes[1]
            .message
            .starts_with("rank 0 did not join the gang within 1s (calling 127.0.0.1:")
    );
}

#[test]
fn a_listener_must_prove_itself_too_and_never_sees_the_secret() {
    let impostor = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).unwrap();
    let address = impostor.local_addr().unwrap();
    let roster = Roster {
        rank: 1,
        addresses: vec![address; 2],
        secret: [7; 32],
    };
    thread::scope(|scope| {
        let caller = scope.spawn(|| call_rank_0(&roster));
        let (mut stream, mut heard) = (impostor.accept().unwrap().0, [0; 56 + 32]);
        stream.write_all(&[0; 32]).unwrap();
        stream.read_exact(&mut heard).unwrap();
        assert!(!heard.windows(32).any(|window| window == roster.secret));
        // The caller's own proof is not the listener's.
        stream.write_all(&heard[56..]).unwrap();
        assert_eq!(
            caller.join().unwrap().unwrap_err().to_string(),
            "it does not hold the gang's secret"
        );
    });
}

#[test]
fn the_rank_that_does_not_come_is_named() {
    let outcomes = on_listeners(3, |listener, roster| {
        (roster.rank < 2).then(|| join(listener, roster, HASTY))
    });
    outcomes
        .into_iter()
        .flatten()
        .for_each(|outcome| check_lost(outcome, "rank 2 did not join the gang within 1s"));
}

#[test]
fn a_rank_that_sends_an_oversize_frame_is_named() {
    on_listeners(2, |listener, roster| {
        if roster.rank == 0 {
            let received = join(listener, roster, PATIENT).unwrap().receive(1, MAIN);
            check_lost(
                received,
                "rank 1 broke the protocol with a frame of 4294967295 bytes",
            );
        } else {
            let mut stream = call_rank_0(&roster).unwrap();
            stream.write_all(b"\x02\0\xff\xff\xff\xff").unwrap();
            let _ = stream.read_to_end(&mut Vec::new());
        }
    });
}
