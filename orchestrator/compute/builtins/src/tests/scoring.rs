use std::fs;

use expect_test::expect;
use millrace_contract::{Failure, Options, Output, Scorer, Scores};
use serde_json::{Value, json};

use crate::{
    Code, ModelSource, export, preview_table,
    testing::{BUILTINS, Bench},
};

const HEADER: &str = "id,age,code,city,tags,paid";

fn row(id: usize) -> String {
    let age = if id.is_multiple_of(10) {
        "?".to_owned()
    } else {
        (20 + id % 37).to_string()
    };
    let code = ["10", "020", "A3"][id % 3];
    let city = ["Oslo", "Rome", "Lima", "Pune", "Baku"][id % 5];
    let paid = if id % 37 + id % 3 * 9 + id % 5 * 4 + id % 4 * 3 > 38 {
        "yes"
    } else {
        "no"
    };
    format!(
        "{id},{age},{code},{city},\"t{},u{}\",{paid}\n",
        id % 4,
        id % 7
    )
}

/// A model with a recipe of three stages, and `code` left to the trainer as a categorical.
struct Trained {
    bench: Bench,
    split: Output,
    features: Output,
    model: Output,
}

impl Trained {
    fn new() -> Self {
        let bench = Bench::new();
        let text = format!("{HEADER}\n{}", (0..600).map(row).collect::<String>());
        let raw = bench.csv(&text, json!({"label": "paid", "id": "id", "nulls": ["?"]}));
        let run =
            |step, options, data: &Output| bench.run(step, options, &[("data", data)]).unwrap();
        let split = run("split", json!({"every": 7}), &raw);
        let imputed = run("impute", json!({"columns": ["age"]}), &split);
        let encoded = run("target_encode", json!({"columns": ["city"]}), &imputed);
        let features = run("count_vectorize", json!({"columns": ["tags"]}), &encoded);
        let model = run(
            "gbdt",
            json!({"objective": "binary", "num_iterations": 20}),
            &features,
        );
        Self {
            bench,
            split,
            features,
            model,
        }
    }

    fn predict(&self, data: &Output) -> Result<Output, Failure> {
        self.bench.run(
            "predict",
            json!({}),
            &[("model", &self.model), ("data", data)],
        )
    }

    /// Reads the text, with the model's schema or by guessing, and predicts.
    fn predict_text(&self, text: &str, with_schema: bool) -> Result<Output, Failure> {
        self.bench.write("new.csv", text);
        let inputs = [("schema", &self.model)];
        self.predict(&self.bench.run(
            "read",
            json!({"path": "new.csv"}),
            &inputs[..usize::from(with_schema)],
        )?)
    }

    fn score(&self, rows: Value) -> Result<Scores, Failure> {
        let rows: Vec<_> = serde_json::from_value(rows).unwrap();
        BUILTINS.score(&**self.bench.blobs(), self.model.digest().unwrap(), &rows)
    }

    fn export(&self, output: &Output, name: &str) -> Result<Vec<String>, Failure> {
        export(
            self.bench.blobs(),
            output.artifact.as_ref().unwrap(),
            &self.bench.path(name),
        )
    }
}

#[test]
fn the_step_the_file_and_the_route_give_the_same_numbers() {
    let trained = Trained::new();
    let bench = &trained.bench;
    let predicted = trained.predict(&trained.split).unwrap();
    assert_eq!(predicted.warnings, [""; 0]);
    let agreeing = bench
        .values(&predicted, "prediction")
        .into_iter()
        .zip(bench.values(&trained.split, "paid"));
    assert!(
        agreeing
            .filter(|(prediction, label)| prediction == label)
            .count()
            > 520
    );
    bench
        .run(
            "write",
            json!({"path": "step.jsonl"}),
            &[("data", &predicted)],
        )
        .unwrap();
    let by_step = fs::read_to_string(bench.path("step.jsonl")).unwrap();

    trained.export(&trained.model, "model.millrace").unwrap();
    let file = bench.path("model.millrace");
    let digest = trained.model.digest().unwrap();
    for source in [
        ModelSource::File(&file),
        ModelSource::Stored(bench.blobs(), digest),
    ] {
        let scored = BUILTINS
            .score_file(
                source,
                &bench.path("data.csv"),
                Options::new(),
                &bench.path("file.jsonl"),
                Code::REFUSED,
            )
            .unwrap();
        assert_eq!((scored.rows, scored.warnings), (600, vec![]));
        assert_eq!(
            fs::read_to_string(bench.path("file.jsonl")).unwrap(),
            by_step
        );
    }

    trained.export(&trained.split, "rows.jsonl").unwrap();
    let parse = |text: &str| {
        text.lines()
            .map(|line| serde_json::from_str(line).unwrap())
            .collect::<Vec<Value>>()
    };
    let rows = parse(&fs::read_to_string(bench.path("rows.jsonl")).unwrap());
    let by_step = parse(&by_step);
    assert_eq!(
        json!(trained.score(json!(rows)).unwrap().predictions),
        json!(by_step)
    );
    assert_eq!(
        json!(trained.score(json!([rows[10]])).unwrap().predictions),
        json!([by_step[10]])
    );
}

#[test]
fn digits_in_a_text_column_reordering_and_extra_columns_change_nothing() {
    let trained = Trained::new();
    let expected = &trained
        .bench
        .values(&trained.predict(&trained.split).unwrap(), "probability")[30];
    for with_schema in [true, false] {
        for text in [
            format!("{HEADER}\n{}", row(30)),
            "Tags,extra,city,code,AGE\n\"t2,u2\",x,Oslo,10,?\n".to_owned(),
        ] {
            let predicted = trained.predict_text(&text, with_schema).unwrap();
            assert_eq!(
                &trained.bench.values(&predicted, "probability")[0],
                expected,
                "{text}"
            );
        }
    }
    let scores = trained
        .score(json!([{"tags": "t2,u2", "extra": [1], "City": "Oslo", "code": 10, "age": "?"}]))
        .unwrap();
    assert_eq!(
        (&scores.predictions[0]["probability"], scores.warnings),
        (expected, vec![])
    );
}

#[test]
fn scoring_a_file_reads_only_what_the_model_needs() {
    let Trained { bench, model, .. } = Trained::new();
    let score = |text: &str| {
        bench.write("new.csv", text);
        let source = ModelSource::Stored(bench.blobs(), model.digest().unwrap());
        BUILTINS.score_file(
            source,
            &bench.path("new.csv"),
            Options::new(),
            &bench.path("out.csv"),
            Code::REFUSED,
        )
    };
    let scored = score("id,age,code,city,tags,fee\n007,30,10,Oslo,t1,$5\n").unwrap();
    assert_eq!(scored.warnings, [""; 0]);
    assert!(
        fs::read_to_string(bench.path("out.csv"))
            .unwrap()
            .contains("\n007,")
    );
    assert!(
        score("age,code,citi,tags\n30,10,Oslo,t1\n")
            .unwrap_err()
            .message
            .contains("`citi` misspelt")
    );
}

#[test]
fn errors_name_the_row_and_the_column() {
    let trained = Trained::new();
    let old = "age,code,city,tags\n30,10,Oslo,t1\nold,10,Oslo,t1\n";
    let sound = json!({"age": 1, "code": "A3", "city": null, "tags": "t1"});
    let errors = [
        trained
            .predict_text("age,code,citi\n30,10,Oslo\n", true)
            .unwrap_err(),
        trained.predict_text(old, true).unwrap_err(),
        trained.predict_text(old, false).unwrap_err(),
        trained
            .predict_text("age,code,city,tags\n30,1.50,Oslo,t1\n", false)
            .unwrap_err(),
        trained
            .score(json!([sound, {"age": 1, "code": "A3", "tags": ""}]))
            .unwrap_err(),
        trained
            .score(json!([sound, {"age": "old", "code": "A3", "city": "Oslo", "tags": ""}]))
            .unwrap_err(),
    ];
    expect![[r#"
        the table has no column `city`, `tags`, which the model needs; is `citi` misspelt?
        new.csv, line 3: in column `age`, `old` is not a whole number, as it was in training; add it to `nulls` if it means missing
        row 2, column `age`: `old` is not a number, as it was in training
        column `code` was text in training, but was read as float; give its `read` step `in: {schema: MODEL_STEP}` to read it as training did
        row 2 has no column `city`, which the model needs (send null for a missing value)
        row 2, column `age`: `old` is not a number, as it was in training
    "#]].assert_eq(&errors.map(|failure| failure.message + "\n").concat());
}

#[test]
fn a_jump_in_nulls_or_unseen_values_warns() {
    let trained = Trained::new();
    let text = "age,code,city,tags\n".to_owned() + &",B7,Oslo,t1;u2\n".repeat(5);
    expect![[r#"
        column `age` is null in 5 of 5 rows, against 10% in training
        column `code` has values not seen in training in 5 of 5 rows; check its spelling and separators
        column `tags` has values not seen in training in 5 of 5 rows; check its spelling and separators"#]]
    .assert_eq(&trained.predict_text(&text, true).unwrap().warnings.join("\n"));
    let scores = trained
        .score(json!([{"age": null, "code": null, "city": "Paris", "tags": "t1"}]))
        .unwrap();
    expect![[r#"
        column `code` is null in 1 of 1 rows, against 0% in training
        column `city` has values not seen in training in 1 of 1 rows; check its spelling and separators"#]]
    .assert_eq(&scores.warnings.join("\n"));
}

#[test]
fn a_multiclass_model_predicts_the_labels_own_values() {
    let bench = Bench::new();
    let rows: String = (0..300)
        .map(|row| format!("{},{}\n", row % 3, row % 3 + 3))
        .collect();
    let raw = bench.csv(
        &format!("\"distance, km\",y\n{rows}"),
        json!({"label": "y"}),
    );
    let model = bench
        .run(
            "gbdt",
            json!({"objective": "multiclass", "num_iterations": 5}),
            &[("data", &raw)],
        )
        .unwrap();
    let predicted = bench
        .run("predict", json!({}), &[("model", &model), ("data", &raw)])
        .unwrap();
    let table = bench.table(&predicted);
    assert_eq!(
        table.schema().names().collect::<Vec<_>>(),
        [
            "prediction",
            "probability_3",
            "probability_4",
            "probability_5"
        ]
    );
    assert_eq!(
        bench.values(&predicted, "prediction"),
        bench.values(&raw, "y")
    );
}

#[test]
fn a_damaged_model_file_is_refused_and_the_old_output_kept() {
    let trained = Trained::new();
    let bench = &trained.bench;
    trained.export(&trained.model, "model.millrace").unwrap();
    let sound = fs::read(bench.path("model.millrace")).unwrap();
    let out = bench.write("out.csv", "old");
    let flips = (0..80).chain([sound.len() / 2, sound.len() - 1]).map(|at| {
        let mut bytes = sound.clone();
        bytes[at] ^= 0x40;
        bytes
    });
    for bytes in flips.chain([0, 18, 40, sound.len() - 1].map(|len| sound[..len].to_vec())) {
        let file = bench.write("bad.millrace", bytes);
        let failure = BUILTINS
            .score_file(
                ModelSource::File(&file),
                &bench.path("data.csv"),
                Options::new(),
                &out,
                Code::REFUSED,
            )
            .unwrap_err();
        assert!(failure.message.contains("bad.millrace: it "), "{failure}");
    }
    assert_eq!(fs::read_to_string(out).unwrap(), "old");
}

#[test]
fn exports_go_by_extension() {
    let trained = Trained::new();
    assert!(
        trained
            .export(&trained.model, "model.csv")
            .unwrap_err()
            .message
            .contains(".millrace")
    );

    trained
        .export(&trained.features, "new/features.CSV")
        .unwrap();
    let text = fs::read_to_string(trained.bench.path("new/features.CSV")).unwrap();
    expect![[r#"
        id,age,code,city,tags[t1],tags[t2],tags[t0],tags[t3],tags[u1],tags[u2],tags[u3],tags[u4],tags[u5],tags[u6],paid,split
        0,37.740820734341256,10,0.31402692,0.0,0.0,1.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,no,valid"#]].assert_eq(&text.lines().take(2).collect::<Vec<_>>().join("\n"));
    let preview = preview_table(trained.bench.blobs(), trained.split.digest().unwrap(), 1).unwrap();
    expect![[r#"{"columns":[{"name":"id","nulls":0,"role":"id","type":"int"},{"name":"age","nulls":60,"role":null,"type":"int"},{"name":"code","nulls":0,"role":null,"type":"string"},{"name":"city","nulls":0,"role":null,"type":"string"},{"name":"tags","nulls":0,"role":null,"type":"string"},{"name":"paid","nulls":0,"role":"label","type":"string"}],"head":[[0,null,"10","Oslo","t0,u0","no"]],"recipe":[],"rows":600,"split":{"test":0,"train":514,"valid":86}}"#]].assert_eq(&preview.to_string());
}
