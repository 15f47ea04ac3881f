//! What lies between millrace and S3: slow links and proxies.

use std::{
    io::{BufRead, BufReader},
    net::TcpListener,
    time::Duration,
};

use crate::support::{Minio, Proxy, World, customers, free_port, wait_for};

const COPY: &str = "steps:
  raw: {uses: read, with: {path: rows.csv}}
  copy: {uses: write, in: raw, stall_timeout: 1m, with: {path: 's3://lake/copy.csv'}}";

#[test]
fn an_upload_that_keeps_moving_may_take_longer_than_the_read_timeout() {
    let minio = Minio::start();
    let slow = Proxy::to(minio.port);
    // Two megabytes then take a second and a half.
    slow.pause_between_pieces(Duration::from_millis(50));
    let world = Minio::known_to(World::new(), slow.port).with_env("AWS_READ_TIMEOUT", "1s");
    world.write(
        "rows.csv",
        format!("text\n{}", format!("{}\n", "x".repeat(999)).repeat(2100)),
    );
    world.run(COPY, &[]);
    assert_eq!(
        minio.read("s3://lake/copy.csv").unwrap().lines().count(),
        2101
    );
}

#[test]
fn a_step_reaches_s3_through_the_usual_proxy_variables_unless_no_proxy_names_it() {
    let minio = Minio::start();
    let proxy = Proxy::to(minio.port);
    let unused_port = free_port();
    let world = Minio::known_to(World::new(), unused_port).with_env("HTTP_PROXY", proxy.url());
    let world = world.with_env("NO_PROXY", "other.test");
    world.write("rows.csv", customers(10));
    world.run(COPY, &[]);
    assert!(minio.read("s3://lake/copy.csv").is_some());

    let through_proxy = proxy.reply_bytes();
    Minio::known_to(world, minio.port)
        .with_env("NO_PROXY", "127.0.0.1")
        .run(COPY, &[]);
    assert_eq!(proxy.reply_bytes(), through_proxy);
}

#[test]
fn a_step_asks_https_proxy_for_a_tunnel() {
    let proxy = TcpListener::bind("127.0.0.1:0").unwrap();
    proxy.set_nonblocking(true).unwrap();
    let port = free_port();
    let world = Minio::known_to(World::new(), port)
        .with_env("AWS_ENDPOINT_URL", format!("https://127.0.0.1:{port}"))
        .with_env(
            "HTTPS_PROXY",
            format!("http://{}", proxy.local_addr().unwrap()),
        )
        .with_env("NO_PROXY", "other.test");
    world.write("rows.csv", customers(10));
    world.write("pipeline.yaml", COPY);
    let _run = world.spawn(&["run", "pipeline.yaml"]);

    let (caller, _) = wait_for("a call to the proxy", || proxy.accept().ok());
    let request = BufReader::new(caller).lines().next().unwrap().unwrap();
    assert_eq!(request, format!("CONNECT 127.0.0.1:{port} HTTP/1.1"));
}
