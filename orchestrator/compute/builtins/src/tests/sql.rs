//! `sql`, `derive` and `expect`, with the steps around them.

use expect_test::{Expect, expect};
use millrace_contract::{FailureKind, Options, Output, Scorer};
use serde_json::{Value, json};

use crate::{
    Code, ModelSource,
    testing::{BUILTINS, Bench},
};

fn shops(bench: &Bench) -> Output {
    let rows = (0..400).map(|id| {
        let city = ["Oslo", "Rome", "Lima"][id % 3];
        let spend = if id % 50 == 7 { -999 } else { id as i64 % 97 };
        let paid = spend / (1 + id as i64 % 4) > 20;
        format!("{id};{city};{spend};{};{},5%;{paid}\n", id % 5, id % 30)
    });
    let text = format!(
        "id;City;spend;orders;rate;paid\n{}",
        String::from_iter(rows)
    );
    bench.csv(&text, json!({"label": "paid", "id": "id", "nulls": [-999]}))
}

fn on(bench: &Bench, step: &str, options: Value, data: &Output) -> Output {
    bench.run(step, options, &[("data", data)]).unwrap()
}

fn check_refusals(step: &str, options: &[Value], expected: Expect) {
    let bench = Bench::new();
    let data = shops(&bench);
    let mut shown = String::new();
    for options in options {
        let failure = bench
            .run(step, options.clone(), &[("data", &data)])
            .unwrap_err();
        assert_eq!(failure.kind, FailureKind::BadInput, "{failure}");
        shown += &format!("{failure}\n");
    }
    expected.assert_eq(&shown);
}

fn probabilities(bench: &Bench, model: &Output, rows: Value) -> Vec<Value> {
    let rows: Vec<_> = serde_json::from_value(rows).unwrap();
    let model = model.artifact.as_ref().unwrap().digest;
    let scores = BUILTINS.score(&**bench.blobs(), model, &rows).unwrap();
    let predictions = scores.predictions.iter();
    predictions.map(|row| row["probability"].clone()).collect()
}

#[test]
fn a_result_keeps_roles_and_spellings_so_the_raw_file_scores_as_in_training() {
    let bench = Bench::new();
    let raw = shops(&bench);
    let rows = on(
        &bench,
        "sql",
        json!({"query": "select * from data where id >= 0"}),
        &raw,
    );
    assert_eq!(bench.table(&rows).schema(), bench.table(&raw).schema());
    let model = on(&bench, "linear", json!({}), &rows);
    let predicted = bench.run("predict", json!({}), &[("model", &model), ("data", &rows)]);
    let predicted = bench.values(&predicted.unwrap(), "probability");

    let as_written = json!([{"City": "rome", "spend": -999, "orders": 2, "rate": "7,5%"}]);
    assert_eq!(probabilities(&bench, &model, as_written), predicted[7..8]);
}

#[test]
fn a_listed_null_that_a_query_computes_is_a_value_in_scoring_too() {
    let bench = Bench::new();
    let query = json!({"query": "select coalesce(spend, -999) as spend, paid from data"});
    let rows = on(&bench, "sql", query, &shops(&bench));
    assert!(bench.table(&rows).spellings().nulls.is_empty());
}

#[test]
fn a_split_survives_as_its_column_and_no_model_learns_from_rows_that_lost_it() {
    let bench = Bench::new();
    let split = on(&bench, "split", json!({"every": 4}), &shops(&bench));
    let query = |sql: &str, data| on(&bench, "sql", json!({"query": sql}), data);
    let refusal = |data| {
        bench
            .run("gbdt", json!({}), &[("data", &data)])
            .unwrap_err()
    };

    let kept = query("select * from data where id < 200 order by spend", &split);
    let parts = bench.table(&kept).split().unwrap();
    assert_eq!((parts.train, parts.valid), (150, 50));
    on(&bench, "gbdt", json!({"num_iterations": 2}), &kept);

    let lost = refusal(query("select spend, paid from data", &split));
    assert!(
        lost.message.contains("dropped the column `split`"),
        "{lost}"
    );
    let logged = on(
        &bench,
        "derive",
        json!({"columns": {"spend": "spend + 1"}}),
        &split,
    );
    let unreplayable = refusal(query("select * from data", &logged));
    assert!(
        unreplayable.message.contains("after `derive`"),
        "{unreplayable}"
    );
}

#[test]
fn sql_names_what_is_wrong_with_its_options() {
    check_refusals(
        "sql",
        &[
            json!({}),
            json!({"file": "absent.sql"}),
            json!({"query": "select spend from data", "label": "spent"}),
            json!({"query": "select * from data", "id": "paid"}),
        ],
        expect![[r#"
            `sql` needs either `query` or `file`
            no file matches `absent.sql`
            `label`: there is no column `spent`; did you mean `spend`?
            `id`: column `paid` is already the result's label
        "#]],
    );
}

#[test]
fn derived_columns_are_the_same_in_training_and_in_every_way_of_scoring() {
    let bench = Bench::new();
    let raw = shops(&bench);
    let columns = json!({
        "per_order": "spend / orders",
        "above": "coalesce(per_order, 0) > 20",
        "City": "upper(city) || '-' || orders",
        "spend": "spend * 2",
    });
    let derived = on(
        &bench,
        "derive",
        json!({"columns": columns, "drop": "orders"}),
        &raw,
    );
    let table = bench.table(&derived);
    let names = Vec::from_iter(table.schema().names());
    assert_eq!(
        names,
        ["id", "City", "spend", "per_order", "above", "rate", "paid"]
    );
    assert_eq!(
        bench.values(&derived, "per_order")[5..7],
        [json!(null), json!(6.0)]
    );
    assert_eq!(bench.values(&derived, "City")[6], "OSLO-1");

    let filled = on(
        &bench,
        "impute",
        json!({"columns": ["per_order", "spend"]}),
        &derived,
    );
    let model = on(&bench, "linear", json!({}), &filled);
    let predicted = bench.run("predict", json!({}), &[("model", &model), ("data", &raw)]);
    let predicted = bench.values(&predicted.unwrap(), "probability");

    let stored = ModelSource::Stored(bench.blobs(), model.artifact.as_ref().unwrap().digest);
    let to = bench.path("scores.parquet");
    BUILTINS
        .score_file(
            stored,
            &bench.path("data.csv"),
            Options::new(),
            &to,
            Code::REFUSED,
        )
        .unwrap();
    let from_file = bench
        .run("read", json!({"path": "scores.parquet"}), &[])
        .unwrap();
    assert_eq!(bench.values(&from_file, "probability"), predicted);

    // A neighbour with fractions must not turn the first row's `OSLO-1` into `OSLO-1.0`.
    let row =
        |spend, orders| json!({"City": "Oslo", "spend": spend, "orders": orders, "rate": "6,5%"});
    let rows = json!([row(6.0, 1.0), row(6.5, 1.0), row(7.0, 1.0), row(6.0, 1.5)]);
    let together = probabilities(&bench, &model, rows);
    assert_eq!(together[0], predicted[6]);
    let [six, between, seven] = [0, 1, 2].map(|row| together[row].as_f64().unwrap());
    assert!(six.min(seven) < between && between < six.max(seven));
}

#[test]
fn derive_refuses_what_a_new_row_would_lack() {
    let sql = [
        "spend + paid::int",
        "id % 2",
        "spend - avg(spend)",
        "lag(spend) over (order by orders)",
        "(select 1)",
        "now()",
        "spend * random()",
        "spned",
        "spend + city",
        "cast(city as int)",
        "x + 1",
    ];
    let mut options = sql.map(|sql| json!({"columns": {"x": sql}})).to_vec();
    options.extend([
        json!({"columns": {"paid": "spend > 1"}}),
        json!({"columns": {"city": "'x'"}}),
        json!({"columns": {"a": "b", "b": "a"}}),
    ]);
    check_refusals(
        "derive",
        &options,
        expect![[r#"
        `columns.x`, line 1, column 9: `paid` is the label, so a feature made from it would give the answer away; to change the label itself, use a `sql` step
        `columns.x`, line 1, column 1: `id` is the table's id, which rows to be scored need not have; copy it to a column of its own in a `sql` step
        `columns.x`, line 1, column 9: `avg` needs other rows, but a model scores each row alone; compute it in a `sql` step
        `columns.x`, line 1, column 1: `lag` needs other rows, but a model scores each row alone; compute it in a `sql` step
        `columns.x`, line 1, column 2: a subquery needs other rows, but a model scores each row alone; compute it in a `sql` step
        `columns.x`, line 1, column 1: `now` reads the clock, so a row would score differently from day to day; give each row the time as a column
        `columns.x`, line 1, column 9: `random` would give another value each time; compute the value from the row's own columns
        `columns.x`, line 1, column 1: there is no column `spned`; did you mean `spend`?
        `columns.x`, line 1, column 1: Cannot coerce arithmetic expression int + text to valid types
        `x` cannot be computed: Cannot cast string 'Oslo' to value of int type
        `columns.x`, line 1, column 1: there is no column `x`; the columns are `id`, `City`, `spend`, `orders`, `rate`, `paid`
        `columns.paid`: `paid` is the table's label, which a model does not compute; change it in a `sql` step
        `columns.city`: `city` is too like the column `City` to be told from it; write `City` to replace that column, or choose another name
        `columns.a`: `a` is made from columns that are made from each other
    "#]],
    );
}

#[test]
fn expect_reports_every_broken_rule_with_a_count_and_rows() {
    let bench = Bench::new();
    let raw = shops(&bench);
    let cities = bench.csv("name\nOslo\nRome\n", json!({}));
    let rules = json!({
        "rows": {"min": 500},
        "unique": ["id", "city", ["id", "city"]],
        "not_null": ["*"],
        "ranges": {"spend": {"min": 0, "max": 95}},
        "allowed": {"orders": ["0", "1", "2", "3"], "paid": [true, false]},
        "where": [
            "spend < 1000",
            "city in (select name from cities) or id > 3",
            "id - lag(id) over (order by id) = 1 and id <> 9",
            "avg(spend) > 100",
            "count(*) = 400",
        ],
    });
    let failure = bench
        .run("expect", rules, &[("data", &raw), ("cities", &cities)])
        .unwrap_err();
    assert_eq!(failure.kind, FailureKind::Rejected, "{failure}");
    assert_eq!(failure.broken_rules.len(), 8);
    expect![[r#"
        the table breaks 8 of 18 rules
        there are at least 500 rows: 400 rows
        `City` is unique: 400 rows
        `spend` is not null: 8 rows
        `spend` is from 0 to 95: 4 rows
        `orders` is one of 0, 1, 2, 3: 80 rows
        `city in (select name from cities) or id > 3`: 1 row
        `id - lag(id) over (order by id) = 1 and id <> 9`: 1 row
        `avg(spend) > 100`: 400 rows
        `City` is unique
          City = "Oslo", times = 134
          City = "Lima", times = 133
          City = "Rome", times = 133
        `spend` is not null
          id = 7, spend = null
          id = 57, spend = null
          id = 107, spend = null
          id = 157, spend = null
          id = 207, spend = null
        `spend` is from 0 to 95
          id = 96, spend = 96
          id = 193, spend = 96
          id = 290, spend = 96
          id = 387, spend = 96
        `orders` is one of 0, 1, 2, 3
          id = 4, orders = 4
          id = 9, orders = 4
          id = 14, orders = 4
          id = 19, orders = 4
          id = 24, orders = 4
        `city in (select name from cities) or id > 3`
          id = 2, City = "Lima"
        `id - lag(id) over (order by id) = 1 and id <> 9`
          id = 9
    "#]]
    .assert_eq(&format!(
        "{failure}\n{}\n",
        failure.detail.as_deref().unwrap()
    ));

    let sound = on(
        &bench,
        "expect",
        json!({"unique": "id", "where": "spend >= 0"}),
        &raw,
    );
    assert_eq!(sound.artifact, raw.artifact);
}

#[test]
fn expect_refuses_a_rule_that_could_not_fail() {
    check_refusals(
        "expect",
        &[
            json!({}),
            json!({"ranges": {"spend": {}}}),
            json!({"ranges": {"city": {"min": 1}}}),
            json!({"allowed": {"orders": ["one"]}}),
            json!({"allowed": {"orders": ["NA"]}}),
            json!({"not_null": ["x*"]}),
            json!({"where": "spned > 0"}),
            json!({"where": "spend > 0) or (true"}),
            json!({"where": "city"}),
        ],
        expect![[r#"
            `expect` has no rule
            the range of `spend` needs `min` or `max`
            `City` is of type string, so `1` cannot end its range
            `orders` is of type int, so it cannot be `one`
            `orders` is of type int, so it cannot be `NA`
            no column matches `x*`; the columns are `id`, `City`, `spend`, `orders`, `rate`, `paid`
            `spned > 0`, line 1, column 1: there is no column `spned`; did you mean `spend`?
            `spend > 0) or (true`, line 1, column 10: the SQL should end here, but `)` follows; look for a missing comma or a misspelt word just before it
            `city`, line 1, column 1: NOT cannot be used with text; perhaps you need to cast data.City
        "#]],
    );
}
