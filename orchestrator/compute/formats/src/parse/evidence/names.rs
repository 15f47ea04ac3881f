//! What a column's name says about numbers that could be something else.

/// As `order_date`, `Birthday` and `created at` are, but not `updates` or `sales_per_day`.
pub(super) fn is_of_dates(name: &str) -> bool {
    const ENDINGS: [&str; 4] = ["date", "datum", "birthday", "datetime"];
    const LAST_WORDS: &str = "at on dob dt fecha since timestamp day when joined created";
    let name = name.to_lowercase();
    let last_word = words(&name).next_back().unwrap_or_default();
    let is_named = words(LAST_WORDS).any(|word| word == last_word)
        || words(&name).any(|word| ENDINGS.iter().any(|ending| word.ends_with(ending)));
    is_named && !has_word(&name, "per to")
}

/// As `salary` and `unit_price` are.
pub(super) fn is_of_amounts(name: &str) -> bool {
    const WORDS: &str = "amount balance cost count income pay price revenue salary sales";
    has_word(name, WORDS)
}

/// As `zip`, `shop_code` and `userId` are.
pub(super) fn is_of_codes(name: &str) -> bool {
    name.ends_with("Id") || has_word(name, "code id key postcode sku zip zipcode")
}

fn has_word(name: &str, wanted: &str) -> bool {
    words(&name.to_lowercase()).any(|word| words(wanted).any(|other| other == word))
}

fn words(name: &str) -> impl DoubleEndedIterator<Item = &str> {
    name.split(|c: char| !c.is_alphabetic())
}
