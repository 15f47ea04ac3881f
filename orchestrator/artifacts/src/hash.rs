use std::{fs::File, io, os::unix::fs::FileExt, path::Path};

use blake3::hazmat::{self, HasherExt};
use millrace_contract::Digest;
use rayon::prelude::*;

/// The digest that a file would have in a store. It uses every thread of the current rayon pool.
pub fn hash_file(path: &Path) -> io::Result<Digest> {
    // Reading pieces, unlike mapping the file, survives its being cut short meanwhile.
    const PIECE: u64 = 1 << 20;
    let file = File::open(path)?;
    let length = file.metadata()?.len();
    if length <= PIECE {
        return Ok(blake3::Hasher::new().update_reader(file)?.finalize().into());
    }
    let hash_piece = |buffer: &mut Vec<u8>, index: u64| {
        buffer.resize(PIECE.min(length - index * PIECE) as usize, 0);
        file.read_exact_at(buffer, index * PIECE)?;
        Ok(blake3::Hasher::new()
            .set_input_offset(index * PIECE)
            .update(buffer)
            .finalize_non_root())
    };
    let pieces = (0..length.div_ceil(PIECE))
        .into_par_iter()
        .map_init(Vec::new, hash_piece);
    let mut level: Vec<_> = pieces.collect::<io::Result<_>>()?;
    while level.len() > 2 {
        let merge = |pair: &[_]| match pair {
            [left, right] => hazmat::merge_subtrees_non_root(left, right, hazmat::Mode::Hash),
            _ => pair[0],
        };
        level = level.chunks(2).map(merge).collect();
    }
    Ok(hazmat::merge_subtrees_root(&level[0], &level[1], hazmat::Mode::Hash).into())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn hashing_in_pieces_agrees_with_hashing_at_once() {
        let file = tempfile::NamedTempFile::new().unwrap();
        for length in [0, 1, 1 << 20, (1 << 20) + 1, 3 << 20, (5 << 20) + 7] {
            let bytes: Vec<u8> = (0..length).map(|i| (i % 251) as u8).collect();
            std::fs::write(file.path(), &bytes).unwrap();
            assert_eq!(
                hash_file(file.path()).unwrap(),
                Digest::of(&bytes),
                "length {length}"
            );
        }
    }
}
