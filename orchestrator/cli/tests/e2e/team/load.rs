//! Bursts. How fast they go is for the benchmarks; here they must only come out whole.

use futures_util::future::join_all;
use millrace_api::{
    Endpoint, ExecutorId, ExecutorSpec, Join, Outcome, Report, Resources, Submission, Sync,
};
use millrace_client::Client;
use tokio_util::sync::CancellationToken;

use crate::support::{PATIENCE, Team, wait_until};

fn client(team: &Team, token: &str) -> Client {
    let limit = rustix::process::getrlimit(rustix::process::Resource::Nofile);
    rustix::process::setrlimit(
        rustix::process::Resource::Nofile,
        rustix::process::Rlimit {
            current: limit.maximum,
            ..limit
        },
    )
    .unwrap();
    Client::new(Endpoint::parse(&team.server.url).unwrap(), Some(token)).unwrap()
}

/// Counted over the server's whole life, so that no peak between two looks can hide.
fn connections_ever_made(team: &Team) -> usize {
    team.postgres
        .log()
        .lines()
        .filter(|line| {
            line.contains("connection authorized") && line.ends_with("application_name=millrace")
        })
        .count()
}

#[test]
fn a_thousand_submits_at_once_all_finish() {
    let team = Team::start(&["--lease", "1m"]);
    let _executor = team.executor();
    let client = client(&team, &team.server.token);
    let submission = Submission::new(
        "steps: {a: {uses: noop, cache: false}, b: {uses: noop, cache: false, after: [a]}}",
    );
    let submit = async |key: u32| client.submit(&submission, &key.to_string()).await.unwrap();
    tokio::runtime::Runtime::new()
        .unwrap()
        .block_on(join_all((0..1000).map(submit)));

    wait_until("all to succeed", || {
        team.postgres
            .query("select count(*) from millrace.runs where state = 'succeeded'")
            == "1000"
    });
    assert_eq!(
        team.postgres
            .query("select count(*) from millrace.attempts"),
        "2000"
    );
}

#[test]
fn a_thousand_executors_need_at_most_ten_database_connections() {
    let mut team = Team::start(&["--lease", "2m"]);
    // The first start also migrates, on connections that it then closes.
    team.server.process.kill();
    let before = connections_ever_made(&team);
    team.restart_server();
    let admin = client(&team, &team.server.token);
    let fleet = client(&team, &team.api.new_token("fleet", "executor"));
    let ids: Vec<ExecutorId> = (0..1000)
        .map(|_| ExecutorId(uuid::Uuid::new_v4()))
        .collect();
    let join = async |id: &ExecutorId| {
        let capacity = Resources {
            cpu: Some(1),
            ..Resources::default()
        };
        let spec = ExecutorSpec {
            name: id.to_string(),
            capacity,
            ..ExecutorSpec::default()
        };
        fleet.join(&Join { id: *id, spec }).await.unwrap();
    };
    let over = CancellationToken::new();
    let work = async |id: &ExecutorId| {
        let mut sync = Sync::default();
        while let Some(orders) = over
            .run_until_cancelled(fleet.sync(*id, &sync, PATIENCE))
            .await
        {
            fleet.heartbeat(*id, PATIENCE).await.unwrap();
            let done = || Outcome::Succeeded {
                output: Default::default(),
                fingerprint: None,
                cached: false,
            };
            sync.reports = orders
                .unwrap()
                .start
                .iter()
                .map(|assignment| Report::new(assignment.attempt, done()))
                .collect();
        }
    };
    let sweep = async {
        let pipeline = format!(
            "steps: {{a: {{uses: noop, cache: false, sweep: {{n: {:?}}}}}}}",
            Vec::from_iter(0..2000)
        );
        let id = admin
            .submit(&Submission::new(pipeline), "sweep")
            .await
            .unwrap()
            .summary
            .id
            .to_string();
        while !admin
            .wait(&id, PATIENCE / 4)
            .await
            .unwrap()
            .summary
            .state
            .has_ended()
        {}
        over.cancel();
    };
    tokio::runtime::Runtime::new().unwrap().block_on(async {
        join_all(ids.iter().map(join)).await;
        tokio::join!(join_all(ids.iter().map(work)), sweep);
    });

    assert_eq!(
        team.postgres.query(
            "select count(distinct executor_id), count(*), count(failure) from millrace.attempts"
        ),
        "1000|2000|0"
    );
    assert!(
        (1..=10).contains(&(connections_ever_made(&team) - before)),
        "{}",
        team.postgres.log()
    );
}
