//! The call that a server makes at a run's end.

use std::{
    io::{BufRead, BufReader, Read, Write},
    net::TcpListener,
    process::Command,
};

use serde_json::{Value, json};

use crate::support::{Postgres, Process, Team, World, wait_for, wait_until};

/// Answers one request with `status`, and returns its headers and body.
fn receive(listener: &TcpListener, status: u16) -> (String, String) {
    let (stream, _) = wait_for("a webhook call", || listener.accept().ok());
    stream.set_nonblocking(false).unwrap();
    let mut reader = BufReader::new(&stream);
    let head: String = reader
        .by_ref()
        .lines()
        .map(Result::unwrap)
        .take_while(|line| !line.is_empty())
        .map(|line| line + "\n")
        .collect();
    let mut body = vec![0; header(&head, "content-length").parse().unwrap()];
    reader.read_exact(&mut body).unwrap();
    write!(
        &stream,
        "HTTP/1.1 {status} X\r\ncontent-length: 0\r\nconnection: close\r\n\r\n"
    )
    .unwrap();
    (head, String::from_utf8(body).unwrap())
}

fn header<'a>(head: &'a str, name: &str) -> &'a str {
    head.lines()
        .find_map(|line| line.strip_prefix(name)?.strip_prefix(": "))
        .unwrap()
}

#[test]
fn a_webhook_is_signed_retried_and_only_sent_where_the_operator_allows() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    listener.set_nonblocking(true).unwrap();
    let address = listener.local_addr().unwrap().to_string();
    let postgres = Postgres::start();
    let world = World::bare()
        .with_env("MILLRACE_DATABASE_URL", postgres.url())
        .with_env("MILLRACE_WEBHOOK_SECRET", "s3cret");
    let team = Team::on(
        world,
        postgres,
        &[
            "--executors",
            "1",
            "--lease",
            "1h",
            "--allow-webhook",
            &address,
        ],
    );
    let calling = |address: &str| {
        format!("name: hooked\nwebhook: http://{address}/done\nsteps: {{a: {{uses: noop}}}}")
    };
    let unlisted = TcpListener::bind("127.0.0.1:0").unwrap();
    team.api
        .post_yaml(
            "runs",
            &calling(&unlisted.local_addr().unwrap().to_string()),
            None,
        )
        .refuses(422, "--allow-webhook");

    let id = team.api.submit(&calling(&address));
    let (refused, _) = receive(&listener, 500);
    team.postgres.advance_clock("15 seconds");
    let (head, body) = receive(&listener, 204);
    assert_eq!(
        header(&head, "millrace-delivery"),
        header(&refused, "millrace-delivery")
    );
    let sent: Value = serde_json::from_str(&body).unwrap();
    assert_eq!(
        (&sent["run"], &sent["state"], &sent["pipeline"]),
        (&json!(id), &json!("succeeded"), &json!("hooked"))
    );

    let (time, signature) = header(&head, "millrace-signature")
        .strip_prefix("t=")
        .unwrap()
        .split_once(",v1=")
        .unwrap();
    let signed = team.world.write("signed", format!("{time}.{body}"));
    Process::spawn(
        Command::new("openssl")
            .args(["dgst", "-sha256", "-hmac", "s3cret"])
            .arg(signed),
    )
    .wait()
    .ok()
    .prints(signature);
    wait_until("the call to be settled", || {
        team.postgres
            .query("select count(*) from millrace.webhooks")
            == "0"
    });
}
