//! Who may do what, and which files a submitted pipeline can reach.

use std::{fs, process::Command};

use millrace_contract::Digest;
use reqwest::Method;
use serde_json::{Value, json};

use crate::support::{Process, Team, World, customers};

const ROLES: [&str; 4] = ["viewer", "operator", "executor", "admin"];

fn executor_spec() -> Value {
    json!({"id": uuid::Uuid::new_v4(), "spec": {"name": "simulated", "capacity": {"cpu": 1}}})
}

#[test]
fn every_route_asks_for_exactly_the_role_that_it_documents() {
    let team = Team::start(&[]);
    let tokens = ROLES.map(|role| team.api.new_token(&format!("a-{role}"), role));
    let document = team.api.with_token("").get("openapi.json").is(200);
    let mut open = Vec::new();

    for (template, item) in document["paths"].as_object().unwrap() {
        let fill = |part: &str| match part {
            "{id}" => uuid::Uuid::nil().to_string(),
            "{digest}" => Digest::of(b"absent").to_string(),
            _ => part.replace(['{', '}'], ""),
        };
        let path = template.split('/').map(fill).collect::<Vec<_>>().join("/");
        for (method, operation) in item.as_object().unwrap() {
            let method: Method = method.to_uppercase().parse().unwrap();
            let status = |token: &str| {
                team.api
                    .with_token(token)
                    .send(method.clone(), &path, |request| request)
                    .status
            };
            let Some(security) = operation["security"][0].as_object() else {
                open.push(format!("{method} {template}"));
                continue;
            };
            assert_eq!(
                [status(""), status("mr_wrong")],
                [401; 2],
                "{method} {template}"
            );
            for (role, token) in ROLES.into_iter().zip(&tokens) {
                let needed = security
                    .get("token")
                    .map(|roles| roles[0].as_str().unwrap_or(role));
                let status = status(token);
                match needed {
                    None => assert_eq!(
                        status, 401,
                        "{method} {template} is for attempts, but let {role} in"
                    ),
                    Some(needed)
                        if needed == role
                            || role == "admin"
                            || (needed, role) == ("viewer", "operator") =>
                    {
                        assert!(
                            ![0, 401, 403].contains(&status) && status < 500,
                            "{method} {template} gave {role} {status}"
                        );
                    }
                    Some(_) => assert_eq!(status, 403, "{method} {template} for {role}"),
                }
            }
        }
    }
    open.sort();
    expect_test::expect![[r#"
        DELETE /api/v1/session
        GET /api/v1/openapi.json
        GET /api/v1/session
        GET /healthz
        GET /metrics
        GET /readyz
        POST /api/v1/session"#]]
    .assert_eq(&open.join("\n"));
}

#[test]
fn tokens_are_stored_hashed_and_stop_working_once_revoked() {
    let mut team = Team::start(&[]);
    let token = team
        .world
        .millrace(&["token", "create", "ci", "--role", "operator"])
        .ok()
        .stdout
        .trim()
        .to_owned();
    assert_eq!(
        team.api.with_token(&token).get("me").is(200)["role"],
        "operator"
    );
    let stored = team.postgres.query("select t::text from millrace.tokens t");
    assert!(!stored.contains(&token[3..]) && !stored.contains(&team.server.token[3..]));

    team.world.millrace(&["token", "revoke", "ci"]).ok();
    team.api
        .with_token(&token)
        .get("runs")
        .refuses(401, "revoked");
    team.restart_server();
    assert!(!team.server.process.stderr().contains("admin token"));
}

#[test]
fn an_executors_token_reaches_only_its_own_work() {
    let team = Team::start(&["--lease", "1h"]);
    let [mine, theirs] =
        ["mine", "theirs"].map(|name| team.api.with_token(&team.api.new_token(name, "executor")));
    let upload = |bytes: &'static [u8]| {
        team.api
            .send(
                Method::PUT,
                &format!("artifacts/{}", Digest::of(bytes)),
                |request| request.body(bytes),
            )
            .is(204);
        Digest::of(bytes)
    };
    let input = upload(b"a,b\n1,2\n");
    let unrelated = upload(b"someone else's");
    team.world.write("other.csv", "x\n1\n");
    let joined = executor_spec();
    let id = joined["id"].as_str().unwrap();
    mine.post("executors", joined.clone()).is(200);
    let pipeline = json!({"steps": {"raw": {"uses": "read", "with": {"path": "in.csv"}}}});
    let run = team
        .api
        .post(
            "runs",
            json!({"pipeline": pipeline, "uploads": {"in.csv": [{"name": "in.csv", "digest": input}]}}),
        )
        .is(201);
    let attempt = mine
        .post(&format!("executors/{id}/sync"), json!({}))
        .is(200)["start"][0]["attempt"]
        .clone();

    let forged = json!({"reports": [{"attempt": attempt, "outcome": {"succeeded": {"output": {}, "cached": false}}}]});
    theirs
        .post(&format!("executors/{id}/sync"), forged.clone())
        .refuses(403, "another token");
    theirs
        .send(Method::DELETE, &format!("executors/{id}"), |request| {
            request
        })
        .refuses(403, "another token");
    theirs
        .post(&format!("executors/{id}/heartbeat"), json!({}))
        .is(410);
    let own = executor_spec();
    theirs.post("executors", own.clone()).is(200);
    theirs
        .post(
            &format!("executors/{}/sync", own["id"].as_str().unwrap()),
            forged.clone(),
        )
        .is(200);
    let run_path = format!("runs/{}", run["id"].as_str().unwrap());
    assert_eq!(team.api.get(&run_path).is(200)["state"], "running");
    assert!(
        !team
            .api
            .get(&format!("{run_path}/attempts"))
            .text
            .contains(attempt.as_str().unwrap())
    );

    let worker = team
        .api
        .with_token(&format!("attempt_{}", attempt.as_str().unwrap()));
    assert_eq!(
        worker.get(&format!("work/objects/{input}")).text,
        "a,b\n1,2\n"
    );
    worker
        .get(&format!("work/objects/{unrelated}"))
        .refuses(404, "not among the attempt's inputs");
    worker
        .get("work/file?path=other.csv")
        .refuses(403, "do not name");
    mine.post(&format!("executors/{id}/sync"), forged).is(200);
    worker
        .get(&format!("work/objects/{input}"))
        .refuses(401, "not running");
}

#[test]
fn a_submitted_pipeline_stays_under_the_data_root() {
    let team = Team::start(&[]);
    let _executor = team.executor();
    let outside = team.world.home().join("outside.csv");
    fs::write(&outside, "secret\n1\n").unwrap();
    std::os::unix::fs::symlink(team.world.home(), team.world.path("link")).unwrap();
    team.world.write("in/part-1.csv", customers(30));
    let copy = |from: &str, to: &str| {
        format!(
            "steps:\n  a: {{uses: read, with: {{path: {from:?}}}}}\n  b: {{uses: write, in: a, with: {{path: {to:?}}}}}"
        )
    };

    for path in [
        outside.to_str().unwrap(),
        "../home/outside.csv",
        "link/outside.csv",
    ] {
        let problem = team
            .api
            .post_yaml("runs", &copy(path, "out.csv"), None)
            .refuses(422, "outside the data root");
        assert_eq!(problem["diagnostics"][0]["line"], 2);
        team.api
            .post_yaml("runs", &copy("in", path), None)
            .refuses(422, "outside the data root");
    }
    let swept = team
        .api
        .submit("steps: {a: {uses: read, sweep: {path: [link/outside.csv]}}}");
    assert!(
        team.api.check_ends(&swept, "failed")["error"]
            .as_str()
            .unwrap()
            .ends_with("is outside the data root")
    );
    let local =
        json!({"pipeline": copy("outside.csv", "out.csv"), "local": {"base": team.world.home()}});
    team.api
        .post("runs", local)
        .refuses(403, "only a local command");

    team.api.check_ends(
        &team.api.submit(&copy("in/*.csv", "new/out.csv")),
        "succeeded",
    );
    assert_eq!(team.world.read("new/out.csv"), customers(30));
}

#[test]
fn exec_waits_for_an_executor_that_allows_it_and_inherits_no_credentials() {
    let team = Team::start(&["--executors", "1"]);
    let id = team.api.submit(&format!(
        "steps: {{a: {{{}}}}}",
        team.shell("env > environment")
    ));
    team.api.run_when(&id, "the reason", |run| {
        run["steps"]["a"]["reason"] == "needs an executor started with --allow-exec"
    });

    let _executor = team.executor_with(&team.server.url, |command| {
        command.env("MILLRACE_SECRET_KEY", "not granted")
    });
    team.api.check_ends(&id, "succeeded");
    let environment = team.world.read("environment");
    assert!(
        !environment.contains("mr_") && !environment.contains("not granted"),
        "{environment}"
    );
}

#[test]
fn a_server_can_speak_tls_and_clients_check_its_certificate() {
    let world = World::new();
    let mut openssl = Command::new("openssl");
    openssl.args([
        "req",
        "-x509",
        "-newkey",
        "ec",
        "-pkeyopt",
        "ec_paramgen_curve:P-256",
        "-nodes",
        "-subj",
        "/CN=test",
    ]);
    openssl.args([
        "-addext",
        "subjectAltName=IP:127.0.0.1",
        "-addext",
        "basicConstraints=critical,CA:FALSE",
    ]);
    Process::spawn(
        openssl
            .args(["-keyout", "key.pem", "-out", "cert.pem"])
            .current_dir(world.path("")),
    )
    .wait()
    .ok();
    let server = world.server(&[
        "--executors",
        "0",
        "--tls-cert",
        "cert.pem",
        "--tls-key",
        "key.pem",
    ]);
    assert!(server.url.starts_with("https://127.0.0.1:"));

    World::client_of(&server)
        .millrace(&["runs"])
        .exits(1)
        .says("certificate");
    let client = World::client_of(&server).with_env("SSL_CERT_FILE", world.path("cert.pem"));
    let _executor = client.spawn(&["executor"]);
    client.write("rows.csv", customers(20));
    client.write(
        "copy.yaml",
        "steps: {a: {uses: read, with: {path: rows.csv}}, b: {uses: write, in: a, with: {path: out.csv}}}",
    );
    client.millrace(&["submit", "copy.yaml", "--wait"]).ok();
    assert_eq!(client.read("out.csv"), customers(20));
}
