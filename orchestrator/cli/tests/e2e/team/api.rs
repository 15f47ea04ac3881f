//! The REST API as a program sees it.

use std::process::Command;

use millrace_contract::Digest;
use reqwest::Method;
use serde_json::{Value, json};

use crate::support::{Process, Team, World, customers, python};

#[test]
fn a_pipeline_comes_as_yaml_or_json_and_every_problem_comes_back() {
    let team = Team::start(&["--executors", "1"]);
    let pipeline = json!({"params": {"n": null}, "steps": {"a": {"uses": "noop", "with": {"n": "$n", "text": "\u{1f600}"}}}});
    let run = team
        .api
        .post(
            "runs",
            json!({"pipeline": pipeline, "params": {"n": 9_007_199_254_740_993_u64}}),
        )
        .is(201);
    let id = run["id"].as_str().unwrap();
    assert_eq!(
        team.api
            .get(&format!("runs/{}?wait_ms=30000", &id[..8]))
            .is(200)["state"],
        "succeeded"
    );
    assert_eq!(
        team.api.get("runs/last/steps/a/output").is(200)["json"],
        json!({"n": 9_007_199_254_740_993_u64, "text": "\u{1f600}"})
    );

    let broken = "steps:\n  a: {uses: nop}\n  b: {uses: noop, after: [aa]}";
    let problem = team
        .api
        .post_yaml("runs", broken, None)
        .refuses(422, "and 1 more");
    let validation = team.api.post_yaml("validate", broken, None).is(200);
    assert_eq!(
        (&validation["valid"], &validation["diagnostics"]),
        (&json!(false), &problem["diagnostics"])
    );
    assert_eq!(team.api.items("runs").len(), 1);
}

#[test]
fn hostile_and_oversized_requests_are_refused_with_a_problem() {
    let team = Team::start(&[]);
    let api = &team.api;
    let bomb = (1..12).fold(
        "a0: &a0 [x, x, x, x, x, x, x, x, x]\n".to_owned(),
        |text, level| {
            format!(
                "{text}a{level}: &a{level} [{}]\n",
                vec![format!("*a{}", level - 1); 9].join(", ")
            )
        },
    );
    for pipeline in [
        bomb,
        "[".repeat(2000),
        "steps: {a: {uses: noop, with: {x: \"\\0\"}}}".to_owned(),
    ] {
        api.post_yaml("runs", &pipeline, None).refuses(422, "line");
    }
    api.send(Method::POST, "runs", |request| {
        request
            .header("Content-Type", "application/json")
            .body("[".repeat(2000))
    })
    .refuses(400, "not JSON");
    api.send(Method::POST, "runs", |request| {
        request.header("Content-Type", "text/html").body("x")
    })
    .refuses(415, "application/yaml");
    api.get("runs?pipeline=%00")
        .refuses(400, "cannot be stored");
    api.get("runs?limit=0").refuses(400, "from 1 to 10000");
    api.get("runs?cursor=x").refuses(400, "cursor");
    api.get("runs/nonsense").refuses(404, "no run `nonsense`");
    api.get("nowhere").refuses(404, "no such route");
    api.send(Method::PATCH, "runs", |request| request)
        .refuses(405, "method");

    // The refusal comes from the header alone, before any of the body.
    let mut socket =
        std::net::TcpStream::connect(team.server.url.trim_start_matches("http://")).unwrap();
    let head = format!(
        "POST /api/v1/runs HTTP/1.1\r\nHost: x\r\nAuthorization: Bearer {}\r\nContent-Type: application/yaml\r\nContent-Length: 99999999999\r\n\r\n",
        team.server.token
    );
    std::io::Write::write_all(&mut socket, head.as_bytes()).unwrap();
    assert!(
        std::io::BufRead::lines(std::io::BufReader::new(socket))
            .next()
            .unwrap()
            .unwrap()
            .contains("413")
    );
}

#[test]
fn lists_are_filtered_and_paged() {
    let team = Team::start(&["--executors", "1"]);
    let named = |name: &str| {
        team.api.submit(&format!(
            "name: {name}\nsteps: {{a: {{uses: noop, cache: false, sweep: {{n: [1, 2, 3]}}}}}}"
        ))
    };
    let ids = ["alpha", "beta", "alpha", "alpha", "alpha"].map(named);
    ids.iter().for_each(|id| drop(team.api.ended(id)));
    let every_page = |path: &str, field: &str| {
        let mut values = Vec::<Value>::new();
        let mut cursor = String::new();
        loop {
            let page = team.api.get(&format!("{path}&limit=2{cursor}")).is(200);
            values.extend(
                page["items"]
                    .as_array()
                    .unwrap()
                    .iter()
                    .map(|item| item[field].clone()),
            );
            let Some(next) = page["next"].as_str() else {
                return json!(values);
            };
            cursor = format!("&cursor={next}");
        }
    };
    assert_eq!(
        every_page("runs?pipeline=alpha&state=succeeded", "id"),
        json!([ids[4], ids[3], ids[2], ids[0]])
    );
    assert_eq!(every_page("runs?search=ET", "id"), json!([ids[1]]));
    assert_eq!(every_page("runs?state=failed", "id"), json!([]));
    assert_eq!(
        every_page(&format!("runs/{}/tasks?step=a", ids[0]), "options"),
        json!([{"n": 1}, {"n": 2}, {"n": 3}])
    );
    assert_eq!(
        every_page(&format!("runs/{}/attempts?step=a", ids[0]), "item"),
        json!([0, 1, 2])
    );
}

#[test]
fn events_stream_live_and_resume_after_the_last_one_seen() {
    let team = Team::start(&[]);
    let id = team
        .api
        .submit("steps: {a: {uses: noop}, b: {uses: noop, after: [a]}}");
    let (all, _executor) = std::thread::scope(|scope| {
        let follower = scope.spawn(|| team.api.events(&id, None));
        let executor = team.executor();
        (follower.join().unwrap(), executor)
    });
    let kinds: Vec<&str> = all
        .iter()
        .map(|event| event["kind"].as_str().unwrap())
        .collect();
    let step = ["attempt_started", "attempt_ended", "step_ended"];
    assert_eq!(
        kinds,
        [&["run_submitted"][..], &step, &step, &["run_ended"]].concat()
    );
    assert_eq!(team.api.events(&id, Some(5)), all[5..]);
    assert_eq!(team.api.events(&id, Some(8)), all[8..]);
}

#[test]
fn an_upload_must_match_its_digest() {
    let team = Team::start(&[]);
    let bytes = "millrace".repeat(1 << 20);
    let path = format!("artifacts/{}", Digest::of(bytes.as_bytes()));
    team.api
        .send(Method::PUT, &path, |request| request.body("something else"))
        .refuses(422, "digest is");
    team.api.get(&path).refuses(404, "no object");
    team.api
        .send(Method::PUT, &path, |request| request.body(bytes.clone()))
        .is(204);
    assert!(team.api.get(&path).text == bytes);
}

#[test]
fn the_same_commands_work_from_a_machine_that_shares_nothing() {
    let team = Team::start(&[]);
    let _executor = team.executor();
    let client = World::client_of(&team.server);
    client.write("data/rows.csv", customers(600));
    client.write(
        "check.sh",
        format!(
            "echo checking; test -e {}",
            team.world.path("mended").display()
        ),
    );
    client.write(
        "job.yaml",
        "steps:
  raw: {uses: read, with: {path: data/rows.csv, label: churned, id: id}}
  train: {uses: gbdt, in: raw, with: {objective: binary, num_iterations: 5}}
  check: {uses: exec, after: [train], with: {command: [sh, check.sh], inputs: [check.sh]}}",
    );
    client
        .millrace(&["submit", "job.yaml", "--wait"])
        .exits(1)
        .says("checking");
    client.millrace(&["runs"]).ok().prints("failed");
    client
        .millrace(&["logs", "last", "check"])
        .ok()
        .prints("checking");
    client
        .millrace(&["export", "last/raw", "--to", "back.csv"])
        .ok();
    assert_eq!(client.read("back.csv"), customers(600));

    team.world.write("mended", "");
    client.millrace(&["retry", "last"]).ok();
    assert_eq!(
        team.api.check_ends(client.status("last").id(), "succeeded")["steps"]["train"]["attempts"],
        1
    );

    let held = team
        .api
        .submit(&format!("steps: {{a: {{{}}}}}", team.held("a")));
    client.millrace(&["cancel", &held]).ok();
    team.api.check_ends(&held, "cancelled");
}

#[test]
fn schemathesis_finds_no_server_error_and_no_reply_outside_the_document() {
    let team = Team::start(&["--executors", "1"]);
    team.world.write("rows.csv", customers(300));
    // So that routes have something to find, whichever names are drawn.
    let pipeline = "name: name
schedule: {cron: '0 3 * * *'}
steps:
  raw: {uses: read, with: {path: rows.csv, label: churned}}
  step: {uses: gbdt, in: raw, with: {objective: binary, num_iterations: 3}, sweep: {num_leaves: [3, 4]}}
  best: {uses: pick_best, in: step, with: {maximize: auc}}
  publish: {uses: register, in: best, with: {name: ref, alias: alias}}";
    team.api.post_yaml("pipelines", pipeline, None).is(200);
    let id = team.api.submit(pipeline);
    team.api.ended(&id);
    let names = format!(
        "[parameters]\n\"path.id\" = \"{id}\"\n\"path.step\" = \"raw\"\n\"path.ref\" = \"ref\"\n\"path.name\" = \"name\"\n"
    );

    let examples = std::env::var("MILLRACE_TEST_EXAMPLES").unwrap_or_else(|_| "5".to_owned());
    for config in [names.as_str(), ""] {
        team.world.write("schemathesis.toml", config);
        let token = team
            .api
            .new_token(&format!("fuzzer-{}", uuid::Uuid::new_v4()), "admin");
        let mut command = Command::new(python().with_file_name("schemathesis"));
        command.args([
            "run",
            &format!("{}/api/v1/openapi.json", team.server.url),
            "--url",
            &team.server.url,
        ]);
        command.args([
            "--header",
            &format!("Authorization: Bearer {token}"),
            "--phases",
            "fuzzing",
            "--max-examples",
            &examples,
        ]);
        command.args([
            "--checks",
            "not_a_server_error,status_code_conformance,content_type_conformance,response_schema_conformance",
        ]);
        command.args([
            "--seed",
            "1",
            "--generation-database",
            "none",
            "--suppress-health-check",
            "all",
            "--request-timeout",
            "60",
        ]);
        Process::spawn(command.current_dir(team.world.path("")))
            .wait()
            .ok();
    }
}

#[test]
fn a_repeated_request_gives_its_run_even_if_it_would_be_refused_now() {
    let team = Team::start(&[]);
    let pipeline = "steps: {raw: {uses: read, with: {path: rows.csv, label: y}}}";
    team.world.write("rows.csv", "x,y\n1,2\n");
    let first = team.api.post_yaml("runs", pipeline, Some("key")).is(201);
    team.world.write("rows.csv", "x,z\n1,2\n");
    team.api.post_yaml("runs", pipeline, None).is(422);
    assert_eq!(
        team.api.post_yaml("runs", pipeline, Some("key")).is(201)["id"],
        first["id"]
    );
}
