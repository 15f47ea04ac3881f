//! `millrace model serve`.

use std::{
    fs,
    io::{Read, Write},
    net::TcpStream,
    thread,
    time::Instant,
};

use millrace_artifacts::{Store, StoreAddress};
use millrace_contract::{Blobs, Digest};
use millrace_postgres::Cluster;
use reqwest::Method;
use rustix::process::Signal;
use serde_json::{Value, json};

use crate::{
    local_runs::with_customers,
    support::{Api, PATIENCE, Process, World, wait_until},
};

const RELEASE: &str = "
params: {rounds: 3}
steps:
  raw: {uses: read, with: {path: customers.csv, label: churned, id: [id]}}
  split: {uses: split, in: raw, with: {every: 5}}
  encoded: {uses: target_encode, in: split, with: {columns: [city]}}
  train: {uses: gbdt, in: encoded, with: {objective: binary, num_iterations: $rounds}}
  report: {uses: evaluate, in: {model: train, data: split}}
  publish: {uses: register, in: report, with: {name: churn}}
";

const BY_NAME: &str = "models/churn/predict";
const BY_ALIAS: &str = "models/churn@production/predict";
const SCORED: &str = r#"millrace_predict_requests_total{state="scored"}"#;

struct Serving {
    process: Process,
    url: String,
    api: Api,
}

impl Serving {
    fn start(world: &World, args: &[&str]) -> Self {
        let command: &[&str] = &["model", "serve", "--listen", "127.0.0.1:0"];
        let mut process = world.spawn(&[command, args].concat());
        let url = process.wait_for("listening on ");
        let api = Api::new(&url, "");
        Self { process, url, api }
    }

    fn predict(&self, path: &str) -> Value {
        self.api.post(path, request()).is(200)
    }

    fn metric(&self, series: &str) -> f64 {
        let text = self.api.get("/metrics").text;
        let start = format!("{series} ");
        let value = text.lines().find_map(|line| line.strip_prefix(&start));
        value.expect(series).parse().unwrap()
    }

    /// Sends the head of a [`request`], but not its body.
    fn begin_request(&self) -> TcpStream {
        let address = self.url.trim_start_matches("http://");
        let length = request().to_string().len();
        let head = format!(
            "POST /api/v1/{BY_NAME} HTTP/1.1\r\nHost: {address}\r\nConnection: close\r\n\
             Content-Type: application/json\r\nContent-Length: {length}\r\n\r\n"
        );
        let mut stream = TcpStream::connect(address).unwrap();
        stream.set_read_timeout(Some(PATIENCE)).unwrap();
        stream.write_all(head.as_bytes()).unwrap();
        stream
    }
}

/// Sends the body, and returns the whole response.
fn finish_request(mut stream: TcpStream) -> String {
    stream.write_all(request().to_string().as_bytes()).unwrap();
    let mut response = String::new();
    stream.read_to_string(&mut response).unwrap();
    response
}

fn request() -> Value {
    json!({"rows": [
        {"id": 1, "age": 61, "spend": 40, "city": "Lima"},
        {"id": 2, "age": null, "spend": 7, "city": "Rome"},
    ]})
}

/// What `model score` makes of the rows of the [`request`].
fn scores_of(world: &World, reference: &str) -> Value {
    let rows = &request()["rows"];
    world.write("rows.jsonl", format!("{}\n{}\n", rows[0], rows[1]));
    let command = [
        "model",
        "score",
        reference,
        "rows.jsonl",
        "--to",
        "scores.jsonl",
    ];
    world.millrace(&command).ok();
    let scores = world.read("scores.jsonl");
    let parse = |line| serde_json::from_str::<Value>(line).unwrap();
    scores.lines().map(parse).collect()
}

/// A machine with churn.millrace, and no database.
fn with_model_file() -> World {
    let trainer = with_customers();
    let _postgres = trainer.postgres();
    trainer.run(RELEASE, &[]);
    let world = World::bare();
    let file = world.path("churn.millrace");
    let command = ["export", "last/report", "--to", file.to_str().unwrap()];
    trainer.millrace(&command).ok();
    world
}

/// A registry with two versions, of which the first is in production.
fn with_two_versions() -> (World, Cluster) {
    let world = with_customers();
    let postgres = world.postgres();
    world.run(RELEASE, &[]);
    world.run(RELEASE, &["-p", "rounds=20"]);
    promote(&world, "1");
    (world, postgres)
}

fn promote(world: &World, version: &str) {
    let command = ["model", "promote", "churn", version, "production"];
    world.millrace(&command).ok();
}

#[test]
fn a_file_is_served_with_no_database_and_scores_as_model_score_does() {
    let world = with_model_file();
    let serving = Serving::start(&world, &["churn.millrace"]);

    let answer = serving.predict(BY_NAME);
    assert_eq!(answer["model"], "churn.millrace");
    assert_eq!(answer["predictions"], scores_of(&world, "churn.millrace"));
    assert_eq!(serving.api.get("/healthz").text, "ok\n");
    assert_eq!(serving.api.get("/readyz").text, "ok\n");
    assert_eq!(serving.metric(SCORED), 1.0);
    assert_eq!(serving.metric("millrace_predict_rows_total"), 2.0);
    assert!(!world.home().join("postgres").exists());
}

#[test]
fn bad_requests_and_strangers_are_refused() {
    let world = with_model_file();
    let missing = world.millrace(&["model", "serve", "gone.millrace"]);
    missing.exits(2).says("gone.millrace");

    let serving = Serving::start(&world, &["churn.millrace"]);
    let api = &serving.api;
    let incomplete = json!({"rows": [{"age": 61, "city": "Lima"}]});
    api.post(BY_NAME, incomplete).refuses(422, "spend");
    let too_many = json!({"rows": vec![json!({}); 100_001]});
    api.post(BY_NAME, too_many).refuses(422, "at most 100000");
    api.post("models/fraud/predict", request())
        .refuses(404, "has only churn");
    api.get(BY_NAME).refuses(405, "method");
    api.get("runs").refuses(404, "no such route");

    let cut_short = |media_type: &str| {
        api.send(Method::POST, BY_NAME, |post| {
            post.header("Content-Type", media_type).body("{")
        })
    };
    cut_short("application/json").refuses(400, "not JSON");
    cut_short("text/plain").refuses(415, "application/json");
    let with_header =
        |name: &str, value: &str| api.send(Method::POST, BY_NAME, |post| post.header(name, value));
    with_header("Origin", "http://other.example").refuses(403, "another site");
    with_header("Host", "other.example").refuses(403, "only to localhost");
    serving.predict(BY_NAME);

    let world = world.with_env("MILLRACE_SERVE_TOKEN", "secret");
    let guarded = Serving::start(&world, &["churn.millrace"]);
    let post_with = |token: &str| guarded.api.with_token(token).post(BY_NAME, request());
    post_with("").refuses(401, "send the token");
    post_with("guess").refuses(401, "wrong");
    post_with("secret").is(200);
    guarded.api.get("/healthz").is(200);
}

#[test]
fn a_request_past_the_limit_is_refused_and_one_in_flight_outlasts_sigterm() {
    let world = with_model_file();
    let mut serving = Serving::start(&world, &["churn.millrace", "--max-requests", "1"]);
    let begin_the_only_request = || {
        let stream = serving.begin_request();
        wait_until("the request to be in flight", || {
            serving.metric("millrace_predict_in_flight") == 1.0
        });
        stream
    };

    let held = begin_the_only_request();
    let refusal = finish_request(serving.begin_request());
    assert!(refusal.starts_with("HTTP/1.1 503"), "{refusal}");
    assert!(refusal.contains("retry-after: 1\r\n"), "{refusal}");
    let overloaded = r#"millrace_predict_requests_total{state="overloaded"}"#;
    assert_eq!(serving.metric(overloaded), 1.0);
    serving.api.get("/healthz").is(200);
    assert!(finish_request(held).starts_with("HTTP/1.1 200"));

    let held = begin_the_only_request();
    serving.process.signal(Signal::TERM);
    serving.process.wait_for("stopping once");
    assert!(finish_request(held).starts_with("HTTP/1.1 200"));
    serving.process.wait().ok();
}

#[test]
fn an_alias_moves_under_a_stream_of_requests_and_none_is_dropped() {
    let (world, _postgres) = with_two_versions();
    let old = (json!("churn@1"), scores_of(&world, "churn@1"));
    let new = (json!("churn@2"), scores_of(&world, "churn@2"));
    assert_ne!(old.1, new.1);
    let serving = Serving::start(&world, &["churn@production"]);

    let stream_until_it_moves = || {
        let began = Instant::now();
        while began.elapsed() < PATIENCE {
            let answer = serving.predict(BY_ALIAS);
            let answer = (answer["model"].clone(), answer["predictions"].clone());
            if answer == new {
                return;
            }
            assert_eq!(answer, old);
        }
        panic!("version 2 never took over");
    };
    thread::scope(|scope| {
        for _ in 0..3 {
            scope.spawn(stream_until_it_moves);
        }
        wait_until("the stream to flow", || serving.metric(SCORED) >= 10.0);
        promote(&world, "2");
    });

    wait_until("the swap to be counted", || {
        serving.metric("millrace_model_swaps_total") == 1.0
    });
    assert_eq!(serving.metric("millrace_model_version"), 2.0);
    serving.predict("models/churn@2/predict");
    let earlier = serving.api.post("models/churn@1/predict", request());
    earlier.refuses(404, "has only churn@production");
}

#[test]
fn the_old_version_goes_on_if_the_new_one_is_lost_or_the_registry_is_away() {
    let (host, _postgres) = with_two_versions();
    let mut server = host.server(&["--executors", "0"]);
    let client = World::client_of(&server);
    let mut serving = Serving::start(&client, &["churn@production"]);
    let before = serving.predict(BY_ALIAS);

    let second = server.api().get("models/churn@2").is(200);
    let digest: Digest = serde_json::from_value(second["digest"].clone()).unwrap();
    let store = Store::open(&StoreAddress::Folder(host.home().join("store"))).unwrap();
    fs::remove_file(Blobs::local_path(&store, digest).unwrap()).unwrap();
    promote(&client, "2");
    serving.process.wait_for("could not load version 2");
    assert_eq!(serving.predict(BY_ALIAS), before);
    assert_eq!(serving.metric("millrace_model_stale"), 1.0);
    assert!(serving.metric("millrace_model_load_failures_total") >= 1.0);

    promote(&client, "1");
    serving.process.wait_for("up to date again");
    assert_eq!(serving.metric("millrace_model_stale"), 0.0);

    server.process.kill();
    serving.process.wait_for("could not reach the server");
    assert_eq!(serving.predict(BY_ALIAS), before);
    assert_eq!(serving.metric("millrace_model_stale"), 1.0);
    assert!(serving.metric("millrace_model_registry_failures_total") >= 1.0);
    serving.api.get("/readyz").is(200);
}
