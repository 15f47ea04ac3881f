use serde_json::json;

use super::{Shop, assert_holds, query, read};
use crate::support::{Process, python};

const ORDERS: &str = "
    create type size as enum ('small', 'large');
    create table orders (id int primary key, placed date, country text, size size, total numeric);
    insert into orders values
        (1, '2025-12-31', 'NO', 'small', 1.5),
        (2, '2026-01-01', 'PE', 'large', 20),
        (3, '2026-03-01', 'IN', 'large', 300)";

#[test]
fn each_of_the_usual_types_is_read() {
    let shop = Shop::open(
        "create type mood as enum ('sad', 'glad');
         create domain age as smallint check (value >= 0);
         create extension citext",
    );
    let uuid = "a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11";
    let long = "123456789012345678901234567890";
    let cases = [
        ("(-2)::int2", json!(-2)),
        ("70000", json!(70_000)),
        ("9007199254740993", json!(9_007_199_254_740_993_i64)),
        ("0.5::real", json!(0.5)),
        ("0.1::float8", json!(0.1)),
        ("'NaN'::float8", json!(null)),
        ("'-Infinity'::float8", json!("-inf")),
        ("-12345.678::numeric(10, 3)", json!(-12_345.678)),
        ("0.00000012::numeric", json!(1.2e-7)),
        ("100000000::numeric", json!(100_000_000)),
        (
            "9007199254740993::numeric",
            json!(9_007_199_254_740_993_i64),
        ),
        (long, json!(long)),
        ("'NaN'::numeric", json!(null)),
        ("'Infinity'::numeric", json!("inf")),
        ("true", json!(true)),
        ("'blåbær'::varchar(9)", json!("blåbær")),
        ("'ab'::char(5)", json!("ab")),
        ("'Ab'::citext", json!("Ab")),
        ("'glad'::mood", json!("glad")),
        ("31::age", json!(31)),
        (&format!("'{uuid}'::uuid"), json!(uuid)),
        ("'[true]'::json", json!("[true]")),
        ("'{\"a\":1}'::jsonb", json!("{\"a\": 1}")),
        ("date '1969-07-20'", json!("1969-07-20T00:00:00Z")),
        (
            "timestamp '2026-01-02 03:04:05.5'",
            json!("2026-01-02T03:04:05.5Z"),
        ),
        (
            "timestamptz '2026-01-02 03:00+02'",
            json!("2026-01-02T01:00:00Z"),
        ),
        ("date 'infinity'", json!("9999-12-31T00:00:00Z")),
        ("timestamp '-infinity'", json!("0001-01-01T00:00:00Z")),
        ("time '01:00:00.25'", json!(3600.25)),
        ("interval '1 year 1 month 1 day 0.5 s'", json!(34_236_000.5)),
        ("array['a', null, 'b,c']", json!(["a", "b,c"])),
        ("'{}'::text[]", json!([])),
        ("array[31::age]", json!(["31"])),
        ("array['sad'::mood]", json!(["sad"])),
        ("array[1.50, 100]", json!(["1.5", "100"])),
    ];
    let columns = cases.iter().enumerate();
    let columns = Vec::from_iter(columns.map(|(at, (sql, _))| format!("{sql} as c{at}")));
    let sql = format!(
        "select v.* from generate_series(1, 2) n left join (select {}) v on n = 1 order by n",
        columns.join(", ")
    );
    let rows = shop.rows(&query(&sql));
    for (at, (sql, expected)) in cases.iter().enumerate() {
        let name = format!("c{at}");
        assert_eq!(rows[0][&name], *expected, "{sql}");
        assert_eq!(rows[1][&name], json!(null), "{sql}");
    }
}

#[test]
fn a_numeric_takes_its_type_from_all_of_its_values_and_an_id_is_never_rounded() {
    let shop = Shop::open("select");
    let sql = "select case when n = 9000 then 0.5 else n end as late, \
               (90071992547409930 + n)::numeric(20, 2) as key from generate_series(1, 9000) n";
    let rows = shop.rows(&format!("{}, id: key", query(sql)));
    assert_eq!(rows[0], json!({"late": 1.0, "key": "90071992547409931.00"}));
    assert_eq!(rows[8999]["late"], 0.5);
}

#[test]
fn a_column_of_another_type_is_named_with_a_cast_unless_it_is_dropped() {
    let shop = Shop::open(
        "create table \"Visits\" (n int, address inet, grid int[]);
         insert into \"Visits\" values (1, '10.0.0.1', '{{1}, {2}}')",
    );
    let table = "table: 'public.\"Visits\"'";
    let refusal = shop.refusal(table);
    assert_holds(&refusal, "column `address` is of type inet");
    assert_holds(&refusal, "\"address\"::text");
    let refusal = shop.refusal(&format!("{table}, drop: address"));
    assert_holds(&refusal, "row 1, column `grid` has an array of several");
    let rows = shop.rows(&format!(
        "{table}, drop: [address, 'g*'], types: {{n: string}}"
    ));
    assert_eq!(rows, json!([{"n": "1"}]));
}

#[test]
fn a_parameter_is_bound_with_the_type_that_its_place_needs() {
    let shop = Shop::open(ORDERS);
    let params = r#"{since: "2026-01-01", countries: [NO, IN], size: large, least: 19.5, top: 1,
                     nothing: null, odd: "x'; drop table orders; --"}"#;
    for (condition, ids) in [
        ("placed >= $since", vec![2, 3]),
        ("country in ($countries)", vec![1, 3]),
        (
            "size = $size and id < $least and total > $least",
            vec![2, 3],
        ),
        ("true order by id limit $top", vec![1]),
        ("$since is null or placed < $since", vec![1]),
        ("$nothing is null or placed < $nothing", vec![1, 2, 3]),
        ("concat($size, 1) = 'large1' and id = 2", vec![2]),
        ("country = $odd", vec![]),
    ] {
        let sql = format!("select id from orders where {condition}");
        let expected = Vec::from_iter(ids.iter().map(|id| json!({"id": id})));
        assert_eq!(
            shop.rows_given(params, &query(&sql)),
            json!(expected),
            "{sql}"
        );
    }

    let step = read(&query("select id from orders where placed > $since"));
    let pipeline = format!("params: {{since: soon}}\nsteps: {{raw: {step}}}");
    let refusal = super::failure(shop.world.try_run(&pipeline, &[]), "raw", "bad_input");
    assert_holds(&refusal, "invalid input syntax for type date: \"soon\"");
}

#[test]
fn a_mistake_is_shown_at_its_line_and_column_and_is_not_retried() {
    let shop = Shop::open(ORDERS);
    let step = read(&query(
        "select id -- første\nfrom orders where 'é' <> $country and totl > 0",
    ));
    let pipeline =
        format!("params: {{country: PE}}\ndefaults: {{retries: 3}}\nsteps: {{raw: {step}}}");
    let done = shop.world.try_run(&pipeline, &[]).exits(1);
    let run = done
        .says("the query, line 2, column 39")
        .says("orders.total")
        .run();
    assert_eq!(run.step("raw")["attempts"], 1);

    assert_holds(&shop.refusal("table: order"), "does not exist");
    assert_holds(
        &shop.refusal("table: orders, label: totl"),
        "did you mean `total`?",
    );
    assert_holds(
        &shop.refusal(&query("select id, id from orders")),
        "rename one",
    );
}

#[test]
fn a_query_can_change_nothing() {
    let shop = Shop::open(ORDERS);
    for (sql, refusal) in [
        ("delete from orders returning id", "read-only transaction"),
        ("select 1; commit; delete from orders", "multiple commands"),
        ("set transaction read write", "gives no columns"),
        (
            "select set_config('transaction_read_only', 'off', true)",
            "read-write mode",
        ),
    ] {
        assert_holds(&shop.refusal(&query(sql)), refusal);
    }
    assert_eq!(shop.postgres.query("select count(*) from orders"), "3");
}

#[test]
fn the_database_is_asked_every_time_and_what_follows_is_cached_while_its_rows_are_the_same() {
    let shop = Shop::open(ORDERS);
    let pipeline = format!(
        "defaults: {{cache: true}}\nsteps: {{raw: {}, split: {}}}",
        read("table: orders"),
        "{uses: split, in: raw, with: {every: 2}}"
    );
    assert_eq!(shop.world.run(&pipeline, &[]).computed(), ["raw", "split"]);
    // This moves the row to the end of the table's file.
    shop.postgres
        .query("update orders set total = total where id = 1");
    assert_eq!(shop.world.run(&pipeline, &[]).computed(), ["raw"]);
    shop.postgres
        .query("update orders set total = 2 where id = 1");
    assert_eq!(shop.world.run(&pipeline, &[]).computed(), ["raw", "split"]);
}

const SAME_AS_PARQUET: &str = "
import datetime, decimal, pyarrow as pa, pyarrow.parquet as pq
ns = range(1, 10001)
pq.write_table(pa.table({
    'id': pa.array(ns, pa.int32()),
    'spend': pa.array([decimal.Decimal(n % 997) / 100 for n in ns], pa.decimal128(8, 2)),
    'age': pa.array([n % 60 if n % 13 else None for n in ns], pa.int16()),
    'city': [['Oslo', ' Lima ', 'NA', ''][n % 4] for n in ns],
    'day': [datetime.date(2026, 1, 1) + datetime.timedelta(n % 90) for n in ns],
    'churned': [n % 997 + 200 * (n % 4) > 800 for n in ns],
}), 'rows.parquet')
";

#[test]
fn rows_from_the_database_make_the_same_table_and_scores_as_from_parquet() {
    let shop = Shop::open(
        "create table customers as select n as id, (n % 997 / 100.0)::numeric(8, 2) as spend,
            (case when n % 13 > 0 then n % 60 end)::int2 as age,
            (array['Oslo', ' Lima ', 'NA', ''])[n % 4 + 1] as city,
            date '2026-01-01' + n % 90 as day, n % 997 + 200 * (n % 4) > 800 as churned
         from generate_series(1, 10000) n",
    );
    let mut writer = shop.world.program(python().to_str().unwrap());
    Process::spawn(writer.args(["-c", SAME_AS_PARQUET]))
        .wait()
        .ok();
    let unlabelled = read(&query("select day, city, age, spend, id from customers"));
    let pipeline = format!(
        "steps:
  file: {{uses: read, with: {{path: rows.parquet, label: churned, id: id}}}}
  table: {}
  train: {{uses: gbdt, in: file, with: {{num_iterations: 5}}}}
  fresh: {}
  of_file: {{uses: predict, in: {{model: train, data: file}}}}
  of_query: {{uses: predict, in: {{model: train, data: fresh}}}}",
        read("table: customers, label: churned, id: id"),
        unlabelled.replace("uses:", "in: {schema: train}, uses:")
    );
    let run = shop.world.run(&pipeline, &[]);
    let digest = |step| run.step(step)["digest"].as_str().unwrap();
    assert_eq!(digest("table"), digest("file"));
    assert_eq!(digest("of_query"), digest("of_file"));
}
