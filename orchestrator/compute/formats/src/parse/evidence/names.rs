//! What a column's name says about numbers that could be something else.

/// As `order_date`, `Birthday` and `created at` are, but not `updates` or `sales_per_day`.
pub(super) fn is_of_dates(name: &str) -> bool {
    const ENDINGS: [&str; 4] = ["date", "datum", "birthday", "datetime"];
    const LAST_WORDS: [&str; 11] = [
        "at",
        "on",
        "dob",
        "dt",
        "fecha",
        "since",
        "timestamp",
        "day",
        "when",
        "joined",
        "created",
    ];
    let name = name.to_lowercase();
    let last_word = words(&name).next_back().unwrap_or_default();
    let is_named = LAST_WORDS.contains(&last_word)
        || words(&name).any(|word| ENDINGS.iter().any(|ending| word.ends_with(ending)));
    is_named && !words(&name).any(|word| ["per", "to"].contains(&word))
}

/// As `salary` and `unit_price` are.
pub(super) fn is_of_amounts(name: &str) -> bool {
    const WORDS: [&str; 10] = [
        "amount", "balance", "cost", "count", "income", "pay", "price", "revenue", "salary",
        "sales",
    ];
    has_word(name, &WORDS)
}

/// As `zip`, `shop_code` and `userId` are.
pub(super) fn is_of_codes(name: &str) -> bool {
    const WORDS: [&str; 7] = ["code", "id", "key", "postcode", "sku", "zip", "zipcode"];
    name.ends_with("Id") || has_word(name, &WORDS)
}

fn has_word(name: &str, wanted: &[&str]) -> bool {
    words(&name.to_lowercase()).any(|word| wanted.contains(&word))
}

fn words(name: &str) -> impl DoubleEndedIterator<Item = &str> {
    name.split(|c: char| !c.is_alphabetic())
}
