use strsim::osa_distance;

/// The candidate that `wrong` is most likely a misspelling of, for "did you mean".
pub fn nearest<'a>(wrong: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let wrong = wrong.to_lowercase();
    let tolerance = wrong.chars().count().div_ceil(3).min(4);
    candidates
        .into_iter()
        .filter(|candidate| candidate.len().abs_diff(wrong.len()) <= 2 * tolerance)
        .map(|candidate| (osa_distance(&wrong, &candidate.to_lowercase()), candidate))
        .filter(|(distance, _)| *distance <= tolerance)
        .min_by_key(|(distance, _)| *distance)
        .map(|(_, candidate)| candidate)
}

#[cfg(test)]
mod tests {
    use super::nearest;

    #[test]
    fn suggests_only_what_is_close() {
        assert_eq!(nearest("featurs", ["train", "features"]), Some("features"));
        assert_eq!(nearest("Label", ["label", "table"]), Some("label"));
        assert_eq!(nearest("banana", ["train", "features"]), None);
    }
}
