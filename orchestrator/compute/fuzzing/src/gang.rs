//! What one rank of a gang receives from another.

use millrace_contract::Failure;
use millrace_gang::{Word, decode};

use crate::target::Target;

pub const GANG: Target = Target {
    parse: receive,
    seeds,
};

const SIZE: usize = 3;

fn receive(input: &[u8]) -> Result<(), Failure> {
    let words = decode(input, SIZE).map_err(|error| Failure::rank_lost(1, error))?;
    let mut received = 0;
    for word in &words {
        match word {
            Word::Message(_, message) => received += message.len(),
            Word::Keepalive {
                waits_for: Some(rank),
            }
            | Word::Abort { rank, .. } => assert!(*rank < SIZE),
            Word::Keepalive { waits_for: None } | Word::Goodbye => {}
        }
    }
    assert!(received <= input.len());
    Ok(())
}

fn seeds() -> Vec<Vec<u8>> {
    let frame =
        |kind: u8, body: &[u8]| [&[kind, 0][..], &(body.len() as u32).to_le_bytes(), body].concat();
    vec![
        [
            frame(1, b"two "),
            frame(3, &[0xff; 4]),
            frame(2, b"pieces"),
            frame(4, b""),
        ]
        .concat(),
        [
            frame(2, b""),
            frame(3, &[2, 0, 0, 0]),
            frame(5, b"\x01\0\0\0failed"),
        ]
        .concat(),
    ]
}
