//! One table, saved in many ways. Whichever trains the model and whichever it scores, the
//! predictions are the same, or a refusal says which option settles the doubt.

use std::{fs, ops::Range, sync::LazyLock};

use millrace_contract::{Options, Output, Scorer};
use proptest::{
    prelude::*,
    sample::select,
    test_runner::{Config, RngSeed},
};
use serde_json::{Map, Value, json};

use crate::{
    Code, ModelSource,
    testing::{BUILTINS, Bench},
};

const ROWS: usize = 60;
const COLUMNS: [&str; 9] = [
    "id", "price", "count", "day", "city", "zip", "member", "half", "y",
];

struct Row {
    id: String,
    cents: Option<usize>,
    count: usize,
    month: usize,
    day: usize,
    city: Option<&'static str>,
    zip: &'static str,
    member: bool,
    half: &'static str,
    y: usize,
}

fn row(n: usize) -> Row {
    Row {
        id: format!("{n}.10"),
        cents: (n % 11 != 3).then_some(n * 7919 % 300_000),
        count: n * 613 % 4000,
        month: n * 5 % 12 + 1,
        day: n * 11 % 28 + 1,
        city: [
            Some("Köln"),
            Some("São Paulo"),
            None,
            Some("None"),
            Some("+ve"),
        ][n % 5],
        zip: ["02134", "75001", "00420"][n % 3],
        member: n % 4 < 2,
        half: if n < ROWS / 2 { "early" } else { "late" },
        y: n * 37 % 101,
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Format {
    /// With semicolons come decimal commas, and the day before the month.
    Delimited(char),
    /// With numbers and dates as text, or as JSON's own.
    JsonText,
    Json,
    Parquet,
    Arrow,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Dates {
    Iso,
    Slashes,
    ShortYear,
    Named,
    Compact,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Layout {
    OneFile,
    Parts,
    /// The second part comes from another locale.
    MixedParts,
    Folders,
    Joined,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Extra {
    Nothing,
    Title,
    Units,
    Totals,
    Index,
}

#[derive(Clone, Copy, Debug)]
struct Style {
    format: Format,
    layout: Layout,
    dates: Dates,
    extra: Extra,
    null: &'static str,
    thousands: bool,
    currency: bool,
    reversed: bool,
    decomposed: bool,
    windows: bool,
    /// As after a program has changed the case of the cities and taken the zip codes for numbers.
    worn: bool,
}

const PLAIN: Style = Style {
    format: Format::Delimited(','),
    layout: Layout::OneFile,
    dates: Dates::Iso,
    extra: Extra::Nothing,
    null: "",
    thousands: false,
    currency: false,
    reversed: false,
    decomposed: false,
    windows: false,
    worn: false,
};

fn style() -> impl Strategy<Value = Style> {
    use {Dates::*, Extra::*, Format::*, Layout::*};
    let formats = [',', ',', ';', ';', '\t', '|']
        .map(Delimited)
        .into_iter()
        .chain([JsonText, Json, Parquet, Arrow]);
    let choices = (
        select(formats.collect::<Vec<_>>()),
        select(vec![OneFile, Parts, MixedParts, Folders, Joined]),
        select(vec![Iso, Slashes, ShortYear, Named, Compact]),
        select(vec![Nothing, Title, Units, Totals, Index]),
        select(vec!["", "NA", "#DIV/0!", "-"]),
        any::<[bool; 6]>(),
    );
    choices.prop_map(|(format, layout, dates, extra, null, flags)| {
        let [thousands, currency, reversed, decomposed, windows, worn] = flags;
        Style {
            format,
            layout,
            dates,
            extra,
            null,
            thousands,
            currency,
            reversed,
            decomposed,
            windows,
            worn,
        }
    })
}

impl Style {
    fn is_european(self) -> bool {
        self.format == Format::Delimited(';')
    }

    fn whole(self, number: usize) -> String {
        match number {
            1000.. if self.thousands => {
                format!(
                    "{}{}{:03}",
                    number / 1000,
                    if self.is_european() { '.' } else { ',' },
                    number % 1000
                )
            }
            _ => number.to_string(),
        }
    }

    fn price(self, cents: usize) -> String {
        let mark = if self.is_european() { ',' } else { '.' };
        format!(
            "{}{}{mark}{:02}",
            if self.currency { "$" } else { "" },
            self.whole(cents / 100),
            cents % 100
        )
    }

    fn date(self, Row { month, day, .. }: &Row) -> String {
        let (first, second) = if self.is_european() {
            (day, month)
        } else {
            (month, day)
        };
        match self.dates {
            Dates::Iso => format!("2024-{month:02}-{day:02}"),
            Dates::Slashes => format!("{first:02}/{second:02}/2024"),
            Dates::ShortYear => format!("{first}/{second}/24"),
            Dates::Named => {
                format!(
                    "{day}-{}-24",
                    &"JanFebMarAprMayJunJulAugSepOctNovDec"[month * 3 - 3..month * 3]
                )
            }
            Dates::Compact => format!("2024{month:02}{day:02}"),
        }
    }

    /// The row's values, in the order of [`COLUMNS`].
    fn values(self, row: &Row) -> [Value; 9] {
        let is_text = matches!(self.format, Format::Delimited(_) | Format::JsonText);
        let city = row.city.map(|city| match (self.worn, self.decomposed) {
            (true, _) => city.to_uppercase(),
            (_, true) => city
                .replace('ö', "o\u{308}")
                .replace('ã', "a\u{303}")
                .replace(' ', "\u{a0}"),
            _ => city.to_owned(),
        });
        let price = match row.cents {
            Some(cents) if is_text => self.price(cents).into(),
            None if is_text => self.null.into(),
            cents => cents.map(|cents| cents as f64 / 100.0).into(),
        };
        let count = if matches!(self.format, Format::Delimited(_)) {
            self.whole(row.count).into()
        } else {
            json!(row.count)
        };
        let day = if is_text {
            self.date(row)
        } else {
            PLAIN.date(row)
        };
        let zip = if self.worn {
            json!(row.zip.parse::<f64>().unwrap())
        } else {
            json!(row.zip)
        };
        [
            json!(row.id),
            price,
            count,
            json!(day),
            json!(city),
            zip,
            json!(row.member),
            json!(row.half),
            json!(row.y),
        ]
    }

    fn object(self, n: usize) -> Map<String, Value> {
        let mut object: Map<_, _> = COLUMNS
            .map(str::to_owned)
            .into_iter()
            .zip(self.values(&row(n)))
            .collect();
        object.retain(|name, _| name != "half" || self.layout != Layout::Folders);
        object
    }

    fn delimited(self, delimiter: char, rows: Range<usize>) -> String {
        let line = |index: &str, cells: [String; 9]| {
            let has = |name: &str| name != "half" || self.layout != Layout::Folders;
            let mut cells: Vec<_> = COLUMNS
                .into_iter()
                .zip(cells)
                .filter(|(name, _)| has(name))
                .map(|(_, cell)| cell)
                .collect();
            if self.reversed {
                cells[1..].reverse();
            }
            cells.splice(..0, (self.extra == Extra::Index).then(|| index.to_owned()));
            let quoted = cells.iter().map(|cell| {
                if cell.contains(delimiter) {
                    format!("\"{cell}\"")
                } else {
                    cell.clone()
                }
            });
            quoted.collect::<Vec<_>>().join(&delimiter.to_string())
                + if self.windows { "\r\n" } else { "\n" }
        };
        let cell = |value: Value| match value {
            Value::Null => String::new(),
            Value::String(text) => text,
            other => other.to_string(),
        };
        let mut text = line("", COLUMNS.map(str::to_owned));
        match self.extra {
            Extra::Title if self.layout != Layout::Joined => {
                text.insert_str(0, "Sales in 2024\n\n")
            }
            Extra::Units => {
                text += &line(
                    "",
                    ["", "$", "pcs", "", "", "", "", "", ""].map(str::to_owned),
                )
            }
            _ => {}
        }
        text.extend(
            rows.clone()
                .map(|n| line(&n.to_string(), self.values(&row(n)).map(cell))),
        );
        if self.extra == Extra::Totals {
            let price = self.price(rows.clone().filter_map(|n| row(n).cents).sum());
            let count = rows.map(|n| row(n).count).sum::<usize>().to_string();
            text += &line(
                "",
                ["Total", &price, &count, "", "", "", "", "", ""].map(str::to_owned),
            );
        }
        if self.windows {
            format!("\u{feff}{text}")
        } else {
            text
        }
    }

    fn file(self, bench: &Bench, rows: Range<usize>) -> Vec<u8> {
        let json_lines = || {
            rows.clone()
                .map(|n| format!("{}\n", Value::from(self.object(n))))
                .collect::<String>()
        };
        let name = match self.format {
            Format::Delimited(delimiter) => return self.delimited(delimiter, rows).into(),
            Format::JsonText | Format::Json => return json_lines().into(),
            Format::Parquet => "typed.parquet",
            Format::Arrow => "typed.arrow",
        };
        bench.write("typed.jsonl", json_lines());
        let types = json!({"id": "string", "city": "string", "zip": if self.worn { "float" } else { "string" }});
        let table = bench
            .run("read", json!({"path": "typed.jsonl", "types": types}), &[])
            .unwrap();
        bench
            .run("write", json!({"path": name}), &[("data", &table)])
            .unwrap();
        fs::read(bench.path(name)).unwrap()
    }

    /// Saves the rows in the folder.
    fn save(self, bench: &Bench, folder: &str, rows: Range<usize>) {
        let cut = (ROWS / 2).clamp(rows.start, rows.end);
        let late = match (self.layout, self.format) {
            (Layout::MixedParts, Format::Delimited(';')) => Self {
                format: Format::Delimited(','),
                ..self
            },
            (Layout::MixedParts, Format::Delimited(_)) => Self {
                format: Format::Delimited(';'),
                ..self
            },
            _ => self,
        };
        let halves = [
            ("early", self, rows.start..cut),
            ("late", late, cut..rows.end),
        ];
        let halves = halves.into_iter().filter(|(.., rows)| !rows.is_empty());
        let parts = halves.map(|(half, style, rows)| (half, style.file(bench, rows)));
        let files: Vec<(String, Vec<u8>)> = match (self.layout, self.format) {
            (Layout::Joined, Format::Delimited(_)) => {
                vec![(
                    "all".to_owned(),
                    parts.flat_map(|(_, bytes)| bytes).collect(),
                )]
            }
            (Layout::OneFile | Layout::Joined, _) => {
                vec![("all".to_owned(), self.file(bench, rows))]
            }
            (Layout::Folders, _) => parts
                .map(|(half, bytes)| (format!("half={half}/part"), bytes))
                .collect(),
            (Layout::Parts | Layout::MixedParts, _) => parts
                .map(|(half, bytes)| (half.to_owned(), bytes))
                .collect(),
        };
        for (name, bytes) in files {
            bench.write(&format!("{folder}/{name}.data"), bytes);
        }
    }

    /// A linear model, whose predictions move with every value.
    fn train(self, bench: &Bench) -> Output {
        self.save(bench, "train", 0..ROWS);
        let raw = bench
            .run(
                "read",
                json!({"path": "train/**/*.data", "label": "y", "id": "id"}),
                &[],
            )
            .unwrap();
        assert_eq!(raw.warnings, [""; 0]);
        bench
            .run(
                "linear",
                json!({"objective": "regression"}),
                &[("data", &raw)],
            )
            .unwrap()
    }

    fn over_http(self, bench: &Bench, model: &Output, rows: Range<usize>) -> Vec<Value> {
        let rows: Vec<_> = rows
            .map(|n| {
                Self {
                    layout: Layout::OneFile,
                    ..self
                }
                .object(n)
            })
            .collect();
        let scores = BUILTINS
            .score(&**bench.blobs(), model.digest().unwrap(), &rows)
            .unwrap();
        scores.predictions.into_iter().map(Value::from).collect()
    }
}

static EXPECTED: LazyLock<Vec<Value>> = LazyLock::new(|| {
    let bench = Bench::new();
    Style {
        format: Format::Json,
        ..PLAIN
    }
    .over_http(&bench, &PLAIN.train(&bench), 0..ROWS)
});

fn check_predictions(scored: &[Value], rows: Range<usize>) -> Result<(), TestCaseError> {
    prop_assert_eq!(scored.len(), rows.len());
    for (got, expected) in scored.iter().zip(&EXPECTED[rows]) {
        prop_assert_eq!(&got["id"], &expected["id"]);
        // Another order of the columns adds them up in another order.
        let difference =
            got["prediction"].as_f64().unwrap() - expected["prediction"].as_f64().unwrap();
        prop_assert!(difference.abs() < 1e-4, "{} in place of {}", got, expected);
    }
    Ok(())
}

/// A few rows may leave a notation open, which a whole table does not.
fn rows_to_score() -> impl Strategy<Value = Range<usize>> {
    prop_oneof![
        Just(0..ROWS),
        (0..ROWS - 3, 1..4usize).prop_map(|(start, len)| start..start + len)
    ]
}

fn config() -> Config {
    // PROPTEST_CASES asks for a longer search.
    let cases = if std::env::var_os("PROPTEST_CASES").is_some() {
        Config::default().cases
    } else {
        64
    };
    Config {
        cases,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..Config::default()
    }
}

proptest! {
    #![proptest_config(config())]

    #[test]
    fn a_table_trains_and_scores_alike_however_it_is_saved(
        training in style(),
        scoring in style(),
        rows in rows_to_score(),
    ) {
        let bench = Bench::new();
        let training = Style { worn: false, ..training };
        let model = training.train(&bench);
        // Parts from two locales leave the model with no way of its own.
        let as_trained = (training.layout != Layout::MixedParts).then_some(training);
        for style in as_trained.into_iter().chain([Style { format: Format::Json, ..scoring }]) {
            check_predictions(&style.over_http(&bench, &model, rows.clone()), rows.clone())?;
        }

        scoring.save(&bench, "new", rows.clone());
        let source = ModelSource::Stored(bench.blobs(), model.digest().unwrap());
        match BUILTINS.score_file(source, &bench.path("new"), Options::new(), &bench.path("out.jsonl"), Code::REFUSED) {
            Ok(_) => {
                let text = fs::read_to_string(bench.path("out.jsonl")).unwrap();
                let scored: Vec<Value> = text.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
                check_predictions(&scored, rows)?;
            }
            Err(failure) => {
                let names_the_way_out = ["set `decimal", "set `dates"].iter().any(|fix| failure.message.contains(fix));
                prop_assert!(rows.len() < ROWS && names_the_way_out && failure.message.contains(", line "), "{}", failure);
            }
        }
    }
}
