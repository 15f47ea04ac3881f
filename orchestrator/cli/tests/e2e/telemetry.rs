//! Traces, metrics and the server's log.

use std::{collections::BTreeSet, fs::File, net::TcpListener, process::Command};

use expect_test::expect;
use rustix::process::Signal;
use serde_json::Value;

use crate::support::{
    Collector, Postgres, Server, Span, World, cache_folder, customers, wait_for, wait_until,
};

const TRACE: &str = "0af7651916cd43dd8448eb211c80319c";
const CALLER: &str = "00f067aa0ba902b7";

/// Fails once, and then gives the span that it was told as its output.
const TELL: &str = r#"[sh, -c, 'mkdir "$MILLRACE_CHECKPOINT/x" 2>&- && touch "$MILLRACE_CHECKPOINT/x/y" && exit 3; echo "\"$TRACEPARENT\"" > "$MILLRACE_OUTPUT/output.json"']"#;

fn exporting(world: World, url: &str) -> World {
    let world = world
        .with_env("OTEL_SDK_DISABLED", "false")
        .with_env("OTEL_EXPORTER_OTLP_ENDPOINT", url);
    world
        .with_env("OTEL_BSP_SCHEDULE_DELAY", "20")
        .with_env("OTEL_METRIC_EXPORT_INTERVAL", "200")
}

/// The spans under `parent`, by name and then time.
fn tree(spans: &[Span], parent: &str, depth: usize) -> String {
    let mut children: Vec<_> = spans.iter().filter(|span| span.parent == parent).collect();
    children.sort_by_key(|span| (&span.name, span.nanos.start));
    let line = |span: &Span| {
        let error = span
            .error
            .as_ref()
            .map(|error| format!(": {error}"))
            .unwrap_or_default();
        format!(
            "{}{} ({}){error}\n{}",
            "  ".repeat(depth),
            span.name,
            span.service,
            tree(spans, &span.id, depth + 1)
        )
    };
    children.into_iter().map(line).collect()
}

fn scrape(server: &Server) -> String {
    millrace_artifacts::install_crypto();
    let client = reqwest::blocking::Client::builder()
        .no_proxy()
        .build()
        .unwrap();
    client
        .get(format!("{}/metrics", server.url))
        .send()
        .unwrap()
        .error_for_status()
        .unwrap()
        .text()
        .unwrap()
}

fn metric(server: &Server, name: &str) -> f64 {
    scrape(server)
        .lines()
        .find_map(|line| line.strip_prefix(name)?.strip_prefix(' ')?.parse().ok())
        .unwrap()
}

#[test]
fn a_run_on_two_executors_is_one_trace_under_its_submitter_even_across_a_server_restart() {
    let collector = Collector::start();
    let world = exporting(World::new(), &collector.url);
    let _postgres = world.postgres();
    world.write("data/customers.csv", customers(100));
    let settings = ["--executors", "0", "--data-root", "data"];
    let mut server = world.server(&settings);
    let machine = || exporting(World::client_of(&server), &collector.url);
    let client = machine().with_env("TRACEPARENT", format!("00-{TRACE}-{CALLER}-01"));
    let a = machine();
    let b = machine();
    let pipeline = format!(
        "name: traced
steps:
  raw: {{uses: read, with: {{path: customers.csv, label: churned}}}}
  encoded: {{uses: target_encode, in: raw, with: {{columns: [city]}}}}
  script: {{uses: exec, after: [encoded], retries: {{count: 1, delay: 1ms}}, with: {{command: {TELL}}}}}"
    );
    client.write("traced.yaml", pipeline);
    // The first executor may not run the script.
    let _a = a.spawn(&["executor"]);
    client
        .millrace(&["submit", "traced.yaml", "--server-paths"])
        .ok();
    wait_until("the spans so far", || {
        collector
            .spans()
            .iter()
            .filter(|span| span.name.starts_with("encoded"))
            .count()
            == 2
    });

    server.process.kill();
    let _restarted = world.server(
        &[
            &settings[..],
            &["--listen", server.url.trim_start_matches("http://")],
        ]
        .concat(),
    );
    let _b = b.spawn(&["executor", "--allow-exec"]);
    let spans = wait_for("the last spans", || {
        let spans = collector.spans();
        let count = |name| spans.iter().filter(|span| span.name == name).count();
        (count("traced") == 1 && count("script attempt") == 2).then_some(spans)
    });

    let shown = tree(&spans, CALLER, 0);
    expect![[r#"
        traced (millrace-server)
          encoded (millrace-server)
            encoded attempt (millrace-executor)
              encoding (millrace-executor)
              fitting (millrace-executor)
          raw (millrace-server)
            raw attempt (millrace-executor)
              downloading (millrace-executor)
              hashing (millrace-executor)
              reading (millrace-executor)
          script (millrace-server)
            script attempt (millrace-executor): `sh` exited with status 3
            script attempt (millrace-executor)
    "#]]
    .assert_eq(&shown);
    assert_eq!(
        shown.lines().count(),
        spans.len(),
        "every span is in the tree"
    );
    assert!(spans.iter().all(|span| span.trace == TRACE));
    assert_eq!(
        spans
            .iter()
            .map(|span| &span.instance)
            .collect::<BTreeSet<_>>()
            .len(),
        4
    );
    for span in &spans {
        let parent = spans
            .iter()
            .find(|parent| parent.id == span.parent)
            .unwrap_or(span);
        assert!(
            parent.nanos.start <= span.nanos.start && span.nanos.end <= parent.nanos.end,
            "{span:?} in {parent:?}"
        );
    }
    let last = spans
        .iter()
        .find(|span| span.name == "script attempt" && span.error.is_none())
        .unwrap();
    assert_eq!(
        client.output("last/script"),
        format!("00-{TRACE}-{}-01", last.id)
    );
    wait_until("metrics over OTLP", || {
        ["millrace.queue.depth", "millrace.run.duration"]
            .iter()
            .all(|name| collector.has_metric(name))
    });
}

#[test]
fn a_local_run_is_traced_under_its_own_id_and_again_when_retried() {
    let collector = Collector::start();
    let world = exporting(World::new(), &collector.url).with_env("OTEL_SERVICE_NAME", "mine");
    let run = world
        .try_run(
            &format!("name: local\nsteps: {{script: {{uses: exec, with: {{command: {TELL}}}}}}}"),
            &[],
        )
        .exits(1)
        .run();
    world.millrace(&["retry", "last"]).ok();
    let spans = wait_for("both runs' spans", || {
        Some(collector.spans())
            .filter(|spans| spans.iter().filter(|span| span.name == "local").count() == 2)
    });
    assert!(
        spans
            .iter()
            .all(|span| span.trace == run.id().replace('-', ""))
    );
    expect![[r#"
        local (mine): step `script` failed: `sh` exited with status 3
          script (mine): `sh` exited with status 3
            script attempt (mine): `sh` exited with status 3
        local (mine)
          script (mine)
            script attempt (mine)
    "#]]
    .assert_eq(&tree(&spans, "", 0));
}

#[test]
fn a_run_that_is_not_recorded_still_passes_its_submitters_span_on() {
    let collector = Collector::start();
    let pipeline = format!(
        "steps: {{script: {{uses: exec, retries: {{count: 1, delay: 1ms}}, with: {{command: {TELL}}}}}}}"
    );
    for (flags, disabled) in [("00", "false"), ("01", "true")] {
        let traceparent = format!("00-{TRACE}-{CALLER}-{flags}");
        let world = exporting(World::new(), &collector.url)
            .with_env("TRACEPARENT", &traceparent)
            .with_env("OTEL_SDK_DISABLED", disabled);
        world.run(&pipeline, &[]);
        assert_eq!(world.output("last/script"), traceparent);
    }
    assert!(collector.spans().is_empty());
}

#[test]
fn a_collector_that_never_answers_holds_nothing_up() {
    let silent = TcpListener::bind("127.0.0.1:0").unwrap();
    // Far longer than the test's patience, so any wait for the collector fails it.
    let world = exporting(
        World::new(),
        &format!("http://{}", silent.local_addr().unwrap()),
    )
    .with_env("OTEL_EXPORTER_OTLP_TIMEOUT", "3600000");
    let world = world.with_env("OTEL_BSP_MAX_QUEUE_SIZE", "2");
    world.run(
        "steps: {many: {uses: noop, sweep: {n: [1, 2, 3, 4, 5, 6, 7, 8]}}}",
        &[],
    );
    silent.set_nonblocking(true).unwrap();
    assert!(silent.accept().is_ok(), "it tried the collector");
}

#[test]
fn metrics_tell_of_the_queue_retries_cache_hits_lost_leases_and_schedule_lag() {
    let postgres = Postgres::start();
    let world = World::bare()
        .with_env("MILLRACE_DATABASE_URL", postgres.url())
        .with_env("MILLRACE_LOG_FORMAT", "json");
    let server = world.server(&["--executors", "0", "--lease", "2s"]);
    let client = World::client_of(&server);
    let script = format!(
        "script: {{uses: exec, retries: {{count: 1, delay: 1ms}}, with: {{command: {TELL}}}}}"
    );
    client.write(
        "p.yaml",
        format!("steps: {{same: {{uses: noop}}, {script}}}"),
    );
    client.millrace(&["submit", "p.yaml"]).ok();
    wait_until("a queue", || {
        metric(&server, "millrace_queue_depth") == 2.0
            && metric(&server, "millrace_queue_age_seconds") > 0.0
    });

    let executor = client.spawn(&["executor", "--allow-exec"]);
    wait_until("the first run", || {
        metric(&server, r#"millrace_runs_ended_total{state="succeeded"}"#) == 1.0
    });
    client.millrace(&["submit", "p.yaml", "--wait"]).ok();
    assert_eq!(
        ["millrace_retries_total", "millrace_cache_hits_total"].map(|name| metric(&server, name)),
        [2.0, 1.0]
    );

    executor.signal(Signal::KILL);
    wait_until("a lost lease", || {
        metric(&server, "millrace_leases_lost_total") >= 1.0
            && metric(&server, "millrace_executors") == 0.0
    });
    let logged: Vec<Value> = server
        .process
        .stderr()
        .lines()
        .filter_map(|line| serde_json::from_str(line).ok())
        .collect();
    assert!(
        logged
            .iter()
            .any(|line| line["level"] == "WARN" && line["fields"]["executor"].is_string()),
        "{logged:?}"
    );

    client.write(
        "daily.yaml",
        "name: daily\nschedule: {cron: '0 0 * * *', catchup: latest}\nsteps: {same: {uses: noop}}",
    );
    client.millrace(&["apply", "daily.yaml"]).ok();
    postgres.advance_clock("1 day");
    wait_until("a tick", || {
        metric(&server, "millrace_schedule_lag_seconds_count") == 1.0
    });
    assert!((0.0..86_500.0).contains(&metric(&server, "millrace_schedule_lag_seconds_sum")));

    // Anyone may read them, so their only labels are our own words.
    let exposed = scrape(&server);
    let mut labels = exposed
        .lines()
        .filter_map(|line| Some(line.split_once('{')?.1.split_once('}')?.0));
    assert!(labels.all(
        |label| ["state=", "le="].iter().any(|ours| label.starts_with(ours))
            && !label.contains(',')
    ));
    assert!(
        !exposed.contains("daily") && !exposed.contains("script"),
        "{exposed}"
    );

    let promtool = cache_folder().join("bin/promtool");
    assert!(
        promtool.exists(),
        "there is no {}; scripts/test installs it",
        promtool.display()
    );
    let scraped = File::open(world.write("metrics.txt", scrape(&server))).unwrap();
    let checked = Command::new(promtool)
        .args(["check", "metrics"])
        .stdin(scraped)
        .output()
        .unwrap();
    assert!(checked.status.success(), "{checked:?}");
}
