//! Whom a plugin's HTTPS trusts.

use crate::support::World;

#[test]
fn a_plugin_trusts_the_roots_in_ssl_cert_file_and_no_stranger() {
    let site = World::new();
    site.certificate("ours", None);
    site.certificate("site", Some("ours"));
    let server = site.server(&[
        "--no-auth",
        "--executors",
        "0",
        "--tls-cert",
        "site.pem",
        "--tls-key",
        "site.key",
    ]);
    let pipeline = format!(
        "steps: {{call: {{uses: ./task.wasm, allow: {{http: [127.0.0.1]}}, with: {{mode: post, target: '{}/healthz'}}}}}}",
        server.url
    );

    let world = World::new();
    std::fs::copy(
        millrace_fixtures::guest("unruly_task"),
        world.path("task.wasm"),
    )
    .unwrap();
    world
        .try_run(&pipeline, &[])
        .exits(1)
        .prints("UnknownIssuer");
    // The route takes no POST, which only an answer through TLS can have said.
    let world = world.with_env("SSL_CERT_FILE", site.path("ours.pem"));
    world
        .try_run(&pipeline, &[])
        .exits(1)
        .prints("answered with status 405");
}
