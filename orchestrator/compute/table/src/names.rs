//! Finding the column that a user means.

use foldhash::HashSet;
use millrace_contract::{Failure, nearest};
use unicode_normalization::UnicodeNormalization;

/// The position of `wanted`, or else of the only name that equals it by [`folded_name`].
pub fn find_name<'a>(wanted: &str, names: impl Iterator<Item = &'a str> + Clone) -> Option<usize> {
    if let Some(exact) = names.clone().position(|name| name == wanted) {
        return Some(exact);
    }
    let mut alike = (0..)
        .zip(names)
        .filter(|(_, name)| folded_name(name).eq(folded_name(wanted)));
    let (first, _) = alike.next()?;
    alike.next().is_none().then_some(first)
}

/// What is left of a name without its case, spaces and underscores.
pub fn folded_name(name: &str) -> impl Iterator<Item = char> {
    name.nfc()
        .filter(|c| !c.is_whitespace() && *c != '_')
        .flat_map(char::to_lowercase)
}

/// What to try in place of a name that matches no column.
pub fn suggest_column<'a>(wanted: &str, names: impl Iterator<Item = &'a str> + Clone) -> String {
    const LISTED: usize = 12;
    if let Some(name) = nearest(wanted, names.clone()) {
        return format!("did you mean `{name}`?");
    }
    let more = names.clone().count().saturating_sub(LISTED);
    let mut listed: Vec<_> = names.take(LISTED).map(|name| format!("`{name}`")).collect();
    if more > 0 {
        listed.push(format!("and {more} more"));
    }
    format!("the columns are {}", listed.join(", "))
}

pub fn no_such_column<'a>(wanted: &str, names: impl Iterator<Item = &'a str> + Clone) -> Failure {
    let suggestion = suggest_column(wanted, names);
    Failure::bad_input(format!("there is no column `{wanted}`; {suggestion}"))
}

/// The first name that occurs twice.
pub fn repeated<'a>(mut names: impl Iterator<Item = &'a str>) -> Option<&'a str> {
    let mut seen = HashSet::default();
    names.find(|name| !seen.insert(*name))
}

/// Whether `name` fits a pattern in which `*` stands for any text. No other character is special.
pub fn matches_pattern(pattern: &str, name: &str) -> bool {
    let Some((prefix, rest)) = pattern.split_once('*') else {
        return pattern == name;
    };
    let (middle, suffix) = rest.rsplit_once('*').unwrap_or(("", rest));
    name.strip_prefix(prefix)
        .and_then(|rest| rest.strip_suffix(suffix))
        .and_then(|inner| middle.split('*').try_fold(inner, after))
        .is_some()
}

fn after<'a>(text: &'a str, piece: &str) -> Option<&'a str> {
    Some(text.split_once(piece)?.1)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_star_is_special_in_a_pattern() {
        for (pattern, name) in [
            ("num_*", "num_1"),
            ("*", ""),
            ("a*b*c", "a-b-b-c"),
            ("[a].*", "[a].[b]"),
        ] {
            assert!(matches_pattern(pattern, name), "{pattern} {name}");
        }
        for (pattern, name) in [
            ("num_*", "xnum_1"),
            ("ab*ba", "aba"),
            ("a*b*c", "ac"),
            ("a?", "ab"),
        ] {
            assert!(!matches_pattern(pattern, name), "{pattern} {name}");
        }
    }

    #[test]
    fn a_name_may_differ_in_case_or_spaces_when_that_is_unambiguous() {
        let names = ["Unit Price", "x", "X ", "id"];
        assert_eq!(find_name("unit_price", names.into_iter()), Some(0));
        assert_eq!(find_name("x", names.into_iter()), Some(1));
        assert_eq!(find_name("X", names.into_iter()), None);
    }
}
