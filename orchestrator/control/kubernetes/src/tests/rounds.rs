use std::time::Duration;

use futures_util::FutureExt;
use millrace_engine::{Launch, Launcher};
use serde_json::json;

use super::{fake_api::FakeApi, launch, settings, show};
use crate::{Cluster, Error, Settings, manifest};

const CREATING: &str = "pending: is being created";

async fn connect(api: &FakeApi, settings: Settings) -> Result<Cluster, Error> {
    Cluster::connect(Settings {
        kubeconfig: Some(api.kubeconfig()),
        ..settings
    })
    .await
}

async fn server(api: &FakeApi) -> Cluster {
    connect(api, settings()).await.unwrap()
}

async fn round(cluster: &Cluster, wanted: &[Launch]) -> Vec<String> {
    cluster
        .reconcile(&|| async { Some(wanted.to_vec()) }.boxed())
        .await
        .unwrap()
        .values()
        .map(show)
        .collect()
}

#[tokio::test]
async fn servers_that_race_or_restart_make_one_job_and_one_secret() {
    let api = FakeApi::start().await;
    let (first, second, wanted) = (server(&api).await, server(&api).await, [launch(1)]);
    assert!(api.objects().all.is_empty(), "connecting leaves nothing");
    let states = tokio::join!(round(&first, &wanted), round(&second, &wanted));
    assert_eq!(
        [
            states.0,
            states.1,
            round(&server(&api).await, &wanted).await
        ]
        .concat(),
        [CREATING; 3]
    );

    let (jobs, secrets) = (api.list("jobs"), api.list("secrets"));
    assert_eq!((jobs.len(), secrets.len()), (1, 1));
    assert_eq!(secrets[0]["stringData"]["token"], "secret-1");
    assert_eq!(
        secrets[0]["metadata"]["ownerReferences"][0]["uid"],
        jobs[0]["metadata"]["uid"]
    );
}

#[tokio::test]
async fn a_job_that_was_left_without_its_secret_gets_it_from_another_server() {
    let api = FakeApi::start().await;
    let first = server(&api).await;
    api.fail_once("POST secrets", 503, "etcd is away");
    assert_eq!(
        round(&first, &[launch(1)]).await,
        ["pending: waits for Kubernetes, which is unavailable: etcd is away"]
    );
    assert_eq!(round(&server(&api).await, &[launch(1)]).await, [CREATING]);
    assert_eq!(api.list("secrets").len(), 1);
}

#[tokio::test]
async fn orphans_are_collected_and_another_installations_jobs_are_not() {
    let api = FakeApi::start().await;
    let other = connect(
        &api,
        Settings {
            server_url: "http://other.test".to_owned(),
            ..settings()
        },
    )
    .await
    .unwrap();
    round(&other, &[launch(3)]).await;
    round(&server(&api).await, &[launch(1), launch(2)]).await;

    let restarted = server(&api).await;
    assert!(
        restarted
            .reconcile(&|| async { None }.boxed())
            .await
            .unwrap()
            .is_empty()
    );
    assert_eq!(
        api.list("jobs").len(),
        3,
        "nothing goes while the database is unknown"
    );
    api.fail_once("DELETE jobs", 500, "not now");
    round(&restarted, &[launch(2)]).await;
    round(&restarted, &[launch(2)]).await;
    let names: Vec<_> = api
        .list("jobs")
        .iter()
        .map(|job| job["metadata"]["name"].clone())
        .collect();
    assert_eq!(
        names,
        [manifest::name(&launch(2)), manifest::name(&launch(3))]
    );
}

#[tokio::test]
async fn a_job_made_during_a_round_is_neither_an_orphan_nor_taken_for_deleted() {
    let api = FakeApi::start().await;
    let (slow, quick) = (server(&api).await, server(&api).await);
    let meanwhile = || {
        async {
            round(&quick, &[launch(1), launch(2)]).await;
            Some(vec![Launch {
                joined: true,
                ..launch(1)
            }])
        }
        .boxed()
    };
    let states = slow.reconcile(&meanwhile).await.unwrap();
    assert_eq!(states.values().map(show).collect::<Vec<_>>(), ["running"]);
    assert_eq!(api.list("jobs").len(), 2);
}

#[tokio::test]
async fn a_deleted_job_is_reported_and_not_made_again() {
    let api = FakeApi::start().await;
    let first = server(&api).await;
    round(&first, &[launch(1)]).await;
    api.objects().all.clear();

    let deleted = [format!(
        "ExecutorLost: Job {} was deleted",
        manifest::name(&launch(1))
    )];
    assert_eq!(round(&first, &[launch(1)]).await, deleted);
    assert_eq!(
        round(
            &server(&api).await,
            &[Launch {
                joined: true,
                ..launch(1)
            }]
        )
        .await,
        deleted
    );
    assert!(api.list("jobs").is_empty());
}

#[tokio::test]
async fn a_full_quota_or_an_outage_is_waited_for_and_a_refusal_is_not() {
    let api = FakeApi::start().await;
    let cluster = server(&api).await;
    for (code, message, expected) in [
        (
            403,
            "exceeded quota: jobs",
            "pending: waits for quota: exceeded quota: jobs",
        ),
        (
            429,
            "slow down",
            "pending: waits for Kubernetes, which is unavailable: slow down",
        ),
        (
            422,
            "nodeSelector: Invalid value",
            "BadInput: Kubernetes refused the step's Job: nodeSelector: Invalid value",
        ),
        (
            403,
            "a policy denies it",
            "BadInput: Kubernetes refused the step's Job: a policy denies it",
        ),
    ] {
        api.fail_once("POST jobs", code, message);
        assert_eq!(round(&cluster, &[launch(1)]).await, [expected]);
    }
    assert_eq!(round(&cluster, &[launch(1)]).await, [CREATING]);

    api.fail_once("GET pods", 500, "down");
    let outage = cluster
        .reconcile(&|| async { Some(Vec::new()) }.boxed())
        .await;
    assert_eq!(outage.err().unwrap(), "Kubernetes is unavailable: down");
    assert_eq!(api.list("jobs").len(), 1);
}

#[tokio::test]
async fn each_launch_is_judged_by_its_own_pod_and_events() {
    let api = FakeApi::start().await;
    let (cluster, wanted) = (server(&api).await, [launch(1), launch(2), launch(3)]);
    round(&cluster, &wanted).await;
    let jobs = api.list("jobs");
    let killed = json!({"name": "executor", "state": {"terminated": {"exitCode": 137, "reason": "OOMKilled"}}});
    let metadata =
        json!({"name": "p", "labels": jobs[0]["spec"]["template"]["metadata"]["labels"]});
    api.add(
        "pods",
        json!({"metadata": metadata, "spec": {}, "status": {"containerStatuses": [killed]}}),
    );
    let about = json!({"uid": jobs[1]["metadata"]["uid"]});
    api.add(
        "events",
        json!({"metadata": {"name": "e"}, "involvedObject": about, "message": "no service account"}),
    );
    assert_eq!(
        round(&cluster, &wanted).await,
        [
            "OutOfMemory: pod p was killed for using too much memory; raise `resources.memory`",
            "pending: is refused by Kubernetes: no service account",
            CREATING
        ]
    );
}

#[tokio::test]
async fn a_launch_that_does_not_start_in_time_fails_with_its_last_reason() {
    let api = FakeApi::start().await;
    let cluster = connect(
        &api,
        Settings {
            start_timeout: Duration::ZERO,
            ..settings()
        },
    )
    .await
    .unwrap();
    let states = round(&cluster, &[launch(1)]).await;
    assert!(
        states[0].starts_with("Timeout") && states[0].ends_with("is being created"),
        "{states:?}"
    );
}

#[tokio::test]
async fn a_missing_right_or_kubeconfig_is_found_on_connecting() {
    let api = FakeApi::start().await;
    api.fail_once("POST secrets", 403, "secrets is forbidden");
    assert_eq!(
        connect(&api, settings()).await.err().unwrap().to_string(),
        "could not create a Secret in the Kubernetes namespace `ml`: secrets is forbidden"
    );
    std::fs::remove_file(api.kubeconfig()).unwrap();
    assert!(matches!(
        connect(&api, settings()).await,
        Err(Error::Kubeconfig { .. })
    ));
}
