use std::io::{self, ErrorKind, Read};

use super::*;
use crate::{
    Word, decode,
    wire::{Decoder, Frame, MAX_MESSAGE, MAX_PIECE},
};

fn message(bytes: Vec<u8>) -> Vec<u8> {
    Frame::pieces(Channel(3), &Arc::new(bytes))
        .flat_map(|frame| frame.to_bytes())
        .collect()
}

fn one_of_each() -> (Vec<u8>, Vec<Word>) {
    let controls = [
        Frame::keepalive(None),
        Frame::keepalive(Some(2)),
        Frame::abort(1, "é"),
        Frame::goodbye(),
    ];
    let bytes = [
        message(b"hi".to_vec()),
        message(Vec::new()),
        controls.map(|frame| frame.to_bytes()).concat(),
    ];
    let words = vec![
        Word::Message(Channel(3), b"hi".to_vec()),
        Word::Message(Channel(3), Vec::new()),
        Word::Keepalive { waits_for: None },
        Word::Keepalive { waits_for: Some(2) },
        Word::Abort {
            rank: 1,
            reason: "é".to_owned(),
        },
        Word::Goodbye,
    ];
    (bytes.concat(), words)
}

#[test]
fn version_1_has_these_bytes() {
    let (bytes, words) = one_of_each();
    let expected: [&[u8]; 6] = [
        b"\x02\x03\x02\0\0\0hi",
        b"\x02\x03\0\0\0\0",
        b"\x03\0\x04\0\0\0\xff\xff\xff\xff",
        b"\x03\0\x04\0\0\0\x02\0\0\0",
        b"\x05\0\x06\0\0\0\x01\0\0\0\xc3\xa9",
        b"\x04\0\0\0\0\0",
    ];
    assert_eq!(bytes, expected.concat());
    assert_eq!(decode(&bytes, 3).unwrap(), words);
}

#[test]
fn frames_may_arrive_a_byte_at_a_time() {
    struct Drip(Option<u8>);
    impl Read for Drip {
        fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
            buffer[0] = self.0.take().ok_or(ErrorKind::WouldBlock)?;
            Ok(1)
        }
    }
    let (bytes, words) = one_of_each();
    let mut decoder = Decoder::new(3, MAX_MESSAGE);
    let read = bytes
        .into_iter()
        .filter_map(|byte| decoder.read_frame(&mut Drip(Some(byte))).ok()?);
    assert_eq!(read.collect::<Vec<_>>(), words);
}

#[test]
fn messages_are_whole_around_the_length_of_a_piece() {
    for len in [MAX_PIECE - 1, MAX_PIECE, MAX_PIECE + 1] {
        let pieces = Frame::pieces(MAIN, &Arc::new(vec![9; len]))
            .map(|frame| frame.to_bytes())
            .collect::<Vec<_>>();
        assert_eq!(pieces.len(), len.div_ceil(MAX_PIECE));
        assert!(decode(&pieces.concat(), 2).unwrap() == [Word::Message(MAIN, vec![9; len])]);
    }
}

#[test]
fn a_bad_frame_is_refused_by_its_header_or_its_rank() {
    let refusal = |bytes: &[u8]| decode(bytes, 3).unwrap_err().to_string();
    assert_eq!(refusal(b"GET / HTTP/1.1"), "a frame of unknown kind 71");
    assert_eq!(
        refusal(b"\x02\0\xff\xff\xff\xff"),
        "a frame of 4294967295 bytes"
    );
    assert_eq!(refusal(b"\x05\0\x03\0\0\0abc"), "a frame of 3 bytes");
    assert_eq!(
        refusal(&Frame::keepalive(Some(3)).to_bytes()),
        "rank 3 in a gang of 3"
    );
    assert_eq!(refusal(b"\x02\0\x05\0\0\0abc"), "unexpected end of file");
}

#[test]
fn pieces_cannot_add_up_past_the_limit() {
    let (mut decoder, piece) = (Decoder::new(2, 5), b"\x01\0\x03\0\0\0abc");
    assert_eq!(decoder.read_frame(&mut &piece[..]).unwrap(), None);
    assert_eq!(
        decoder.read_frame(&mut &piece[..]).unwrap_err().to_string(),
        "a message of over 5 bytes"
    );
}

#[test]
fn a_long_reason_is_cut_between_characters() {
    let bytes = Frame::abort(0, &"€".repeat(1000)).to_bytes();
    assert_eq!(
        decode(&bytes, 2).unwrap(),
        [Word::Abort {
            rank: 0,
            reason: "€".repeat(333)
        }]
    );
}
