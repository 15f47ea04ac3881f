//! The pieces of a command line that may name a file.

use std::collections::BTreeSet;

/// What parts the words of a shell script, an option from its value, and the folders of a search
/// path.
const SEPARATORS: &str = "\"'`;|&()<>=,:";
const QUOTES: [char; 2] = ['"', '\''];

/// `argument` may be a path, an option such as `--config=a.toml`, or a whole script. A piece too
/// many does no harm, since it seldom names a file.
pub(super) fn of(argument: &str) -> BTreeSet<&str> {
    let mut words = BTreeSet::from([argument]);
    for (index, mut piece) in argument.split('>').enumerate() {
        if index > 0 {
            // What follows `>` is written, not read.
            piece = piece
                .trim_start()
                .trim_start_matches(|c: char| !c.is_whitespace() && !";|&".contains(c));
        }
        words.extend(piece.split(|c: char| c.is_whitespace() || SEPARATORS.contains(c)));
        // A name with a space in it.
        words.extend(piece.split(QUOTES));
        words.extend(piece.split_once('=').map(|(_, value)| value));
    }
    // A lone `/` or `*` is arithmetic.
    words.retain(|word| word.contains(char::is_alphanumeric) || word.starts_with(".."));
    words
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_script_names_what_it_reads_and_not_what_it_writes() {
        let words = super::of(
            r#"cd a&&sort <b.txt "c d.txt" --keys=e/*.csv >>log; f 2> "$OUT/g" $((6 / 2 * 3))"#,
        );
        for word in ["a", "b.txt", "c d.txt", "e/*.csv", "f"] {
            assert!(words.contains(word), "{word}");
        }
        for word in ["log", "$OUT/g", "/", "*"] {
            assert!(!words.contains(word), "{word}");
        }
    }
}
