use std::time::Duration;

use millrace_engine::LaunchState;
use serde_json::{Value, json};

use super::show;
use crate::{api::Pod, outcome};

const THEN: &str = "2027-01-01T00:00:00Z";

fn object(name: &str, status: Value) -> Value {
    json!({"metadata": {"name": name}, "spec": {}, "status": status})
}

fn deleted(mut object: Value) -> Value {
    object["metadata"]["deletionTimestamp"] = json!(THEN);
    object
}

fn container(name: &str, state: Value) -> Value {
    json!({"name": name, "image": "app:1", "imageID": "", "ready": false, "restartCount": 0, "state": state})
}

fn pod(phase: &str, state: Value) -> Value {
    object(
        "p",
        json!({"phase": phase, "containerStatuses": [container("executor", state)]}),
    )
}

fn running() -> Value {
    pod("Running", json!({"running": {}}))
}

fn waiting(reason: &str, message: &str) -> Value {
    pod(
        "Pending",
        json!({"waiting": {"reason": reason, "message": message}}),
    )
}

fn exited(code: i32, reason: &str, message: &str) -> Value {
    let phase = if code == 0 { "Succeeded" } else { "Failed" };
    pod(
        phase,
        json!({"terminated": {"exitCode": code, "reason": reason, "message": message}}),
    )
}

fn with(mut object: Value, field: &str, value: Value) -> Value {
    object["status"][field] = value;
    object
}

fn condition(kind: &str, status: &str, reason: &str, message: &str) -> Value {
    json!([{"type": kind, "status": status, "reason": reason, "message": message}])
}

fn disrupted(pod: Value, reason: &str) -> Value {
    with(
        pod,
        "conditions",
        condition("DisruptionTarget", "True", reason, "why"),
    )
}

fn outcome_of(job: Value, pods: Vec<Value>, refusal: Option<&str>) -> LaunchState {
    let pods: Vec<Pod> = serde_json::from_value(pods.into()).unwrap();
    outcome::of_job(&serde_json::from_value(job).unwrap(), &pods, refusal)
}

#[test]
fn every_pod_history_has_an_outcome() {
    let unschedulable = condition(
        "PodScheduled",
        "False",
        "Unschedulable",
        "0/3 nodes: Insufficient cpu",
    );
    let evicted = with(
        with(exited(137, "Error", ""), "reason", json!("Evicted")),
        "message",
        json!("low on disk"),
    );
    let init = |state| json!([container("setup", state)]);
    let cases = [
        (
            object("p", json!({})),
            "pending: is starting, which includes pulling the image",
        ),
        (
            waiting("ContainerCreating", ""),
            "pending: is starting, which includes pulling the image",
        ),
        (
            object(
                "p",
                json!({"phase": "Pending", "conditions": unschedulable}),
            ),
            "pending: cannot be scheduled: 0/3 nodes: Insufficient cpu",
        ),
        (
            waiting("ErrImagePull", "i/o timeout"),
            "pending: cannot pull the image `app:1`: i/o timeout",
        ),
        (
            waiting("CreateContainerConfigError", "secret \"s\" not found"),
            "pending: cannot start: secret \"s\" not found",
        ),
        (running(), "running"),
        (disrupted(running(), "EvictionByEvictionAPI"), "running"),
        (
            waiting("ErrImagePull", "app:1: not found"),
            "BadInput: the image `app:1` was not found: app:1: not found",
        ),
        (
            waiting("ImagePullBackOff", "Back-off: manifest unknown"),
            "BadInput: the image `app:1` was not found: Back-off: manifest unknown",
        ),
        (
            waiting("ErrImageNeverPull", ""),
            "BadInput: the image `app:1` was not found: ErrImageNeverPull",
        ),
        (
            waiting("InvalidImageName", "upper case"),
            "BadInput: the image `app:1` is not a valid name: upper case",
        ),
        (
            with(
                waiting("PodInitializing", ""),
                "initContainerStatuses",
                init(json!({"waiting": {"reason": "InvalidImageName"}})),
            ),
            "BadInput: the image `app:1` is not a valid name: InvalidImageName",
        ),
        (
            exited(128, "StartError", "no such file"),
            "BadInput: the image `app:1` could not start `millrace`, which must be on its PATH: no such file",
        ),
        (
            exited(2, "Error", "error: unexpected\n\0argument"),
            "BadInput: `millrace` in the image `app:1` refused its settings; is it the server's release? \
             It said: error: unexpected argument",
        ),
        (
            exited(137, "OOMKilled", ""),
            "OutOfMemory: pod p was killed for using too much memory; raise `resources.memory`",
        ),
        (
            deleted(exited(137, "OOMKilled", "")),
            "OutOfMemory: pod p was killed for using too much memory; raise `resources.memory`",
        ),
        (
            exited(0, "Completed", ""),
            "ExecutorLost: pod p finished without a result",
        ),
        (
            exited(137, "Error", ""),
            "ExecutorLost: pod p exited with status 137",
        ),
        // A sidecar keeps the pod's phase at Running.
        (
            with(exited(1, "Error", ""), "phase", json!("Running")),
            "ExecutorLost: pod p exited with status 1",
        ),
        (deleted(running()), "ExecutorLost: pod p was deleted"),
        (
            deleted(exited(0, "Completed", "")),
            "ExecutorLost: pod p was deleted",
        ),
        (
            deleted(waiting("ContainerCreating", "")),
            "ExecutorLost: pod p was deleted",
        ),
        (evicted, "ExecutorLost: pod p was evicted: low on disk"),
        (
            deleted(disrupted(running(), "EvictionByEvictionAPI")),
            "ExecutorLost: pod p was evicted: why",
        ),
        (
            disrupted(exited(143, "Error", ""), "TerminationByKubelet"),
            "ExecutorLost: pod p was evicted: why",
        ),
        (
            deleted(disrupted(running(), "PreemptionByScheduler")),
            "ExecutorLost: pod p was preempted: why",
        ),
        (
            deleted(disrupted(running(), "DeletionByPodGC")),
            "ExecutorLost: pod p lost its node: why",
        ),
        (
            with(running(), "reason", json!("NodeLost")),
            "ExecutorLost: pod p lost its node",
        ),
        (
            with(running(), "phase", json!("Unknown")),
            "ExecutorLost: pod p lost its node",
        ),
        (
            object("p", json!({"phase": "Failed", "reason": "OutOfcpu"})),
            "ExecutorLost: pod p ended before its executor ran: OutOfcpu",
        ),
        (
            object(
                "p",
                json!({"phase": "Failed", "initContainerStatuses": init(json!({"terminated": {"exitCode": 3}}))}),
            ),
            "ExecutorLost: pod p ended before its executor ran: container `setup` exited with status 3",
        ),
    ];
    for (pod, expected) in cases {
        assert_eq!(
            show(&outcome_of(object("j", json!({})), vec![pod.clone()], None)),
            expected,
            "{pod}"
        );
    }
}

#[test]
fn a_job_without_a_pod_has_an_outcome() {
    let job = |status| object("j", status);
    let marked =
        |kind, reason| job(json!({"conditions": condition(kind, "True", reason, "too late")}));
    let cases = [
        (job(json!({})), None, "pending: is being created"),
        (
            job(json!({})),
            Some("exceeded quota"),
            "pending: is refused by Kubernetes: exceeded quota",
        ),
        (
            marked("Suspended", "JobSuspended"),
            None,
            "pending: waits for Job j to be resumed",
        ),
        (
            job(json!({"succeeded": 1})),
            None,
            "ExecutorLost: the pod of Job j finished without a result",
        ),
        (
            job(json!({"failed": 1})),
            Some("an old event"),
            "ExecutorLost: the pod of Job j was deleted",
        ),
        (
            job(json!({"uncountedTerminatedPods": {"failed": ["u"]}})),
            None,
            "ExecutorLost: the pod of Job j was deleted",
        ),
        (
            marked("Failed", "BackoffLimitExceeded"),
            None,
            "ExecutorLost: the pod of Job j was deleted",
        ),
        (
            marked("Failed", "DeadlineExceeded"),
            None,
            "ExecutorLost: Job j failed: too late",
        ),
        (
            deleted(job(json!({}))),
            None,
            "ExecutorLost: Job j was deleted",
        ),
    ];
    for (job, refusal, expected) in cases {
        assert_eq!(
            show(&outcome_of(job.clone(), Vec::new(), refusal)),
            expected,
            "{job}"
        );
    }
}

#[test]
fn a_crash_keeps_its_status_and_last_output() {
    let state = outcome_of(
        object("j", json!({})),
        vec![exited(101, "Error", "panicked\0\nhere")],
        None,
    );
    let LaunchState::Ended(failure) = state else {
        panic!("{}", show(&state))
    };
    assert_eq!(
        (failure.exit_status, failure.detail.as_deref()),
        (Some(101), Some("panicked\nhere"))
    );
}

#[test]
fn only_a_launch_whose_executor_has_not_joined_times_out() {
    let after = |state, joined, seconds| {
        show(&outcome::of_start(
            state,
            joined,
            Duration::from_secs(seconds),
            Duration::from_secs(60),
            "http://s",
        ))
    };
    let stuck = || outcome::pending("has no room".to_owned());
    assert_eq!(after(stuck(), false, 59), "pending: has no room");
    assert_eq!(
        after(stuck(), false, 60),
        "Timeout: its pod did not start within 60s (--kubernetes-start-timeout); it has no room"
    );
    assert_eq!(
        after(LaunchState::Running, false, 1),
        "pending: is running, but has not reached the server at http://s"
    );
    assert!(after(LaunchState::Running, false, 60).starts_with("Timeout"));
    assert_eq!(after(stuck(), true, 600), "running");
    assert_eq!(
        after(outcome::job_deleted("j"), true, 600),
        "ExecutorLost: Job j was deleted"
    );
}

#[test]
fn a_long_message_is_cut_between_characters() {
    assert_eq!(
        crate::api::shorten(&"é".repeat(5000)),
        "é".repeat(1000) + "…"
    );
}
