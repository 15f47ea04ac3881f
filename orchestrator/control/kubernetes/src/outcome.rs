//! What a Job and its pods mean for their launch. Only the present status is read, never a change, so a
//! history has the same outcome however much of it was missed.

use std::time::Duration;

use k8s_openapi::api::core::v1::{
    ContainerStateTerminated, ContainerStatus, PodCondition, PodStatus,
};
use millrace_contract::{Failure, FailureKind};
use millrace_engine::LaunchState;

use crate::{
    api::{Job, Pod},
    template::EXECUTOR,
};

/// A runtime passes on a registry's answer only as text. Any other failed pull may pass, and is waited for.
const NO_SUCH_IMAGE: [&str; 4] = [
    "not found",
    "manifest unknown",
    "name unknown",
    "does not exist",
];
/// What `millrace` exits with for flags or variables that it does not accept.
const INVALID_CALL: i32 = 2;
const MAX_MESSAGE_CHARS: usize = 1000;

/// `refusal` is why the Job could not make a pod, which Kubernetes tells only in an event.
pub(crate) fn of_job(job: &Job, pods: &[Pod], refusal: Option<&str>) -> LaunchState {
    let name = job.metadata.name.as_deref().unwrap_or_default();
    if job.metadata.deletion_timestamp.is_some() {
        return job_deleted(name);
    }
    // A second pod can only follow the end of the first, which is the launch's outcome.
    if let Some(pod) = pods
        .iter()
        .min_by_key(|pod| &pod.metadata.creation_timestamp)
    {
        return of_pod(pod);
    }
    let status = job.status.clone().unwrap_or_default();
    let conditions = status.conditions.unwrap_or_default();
    let holding = |kind: &str| {
        conditions
            .iter()
            .find(|found| found.type_ == kind && found.status == "True")
    };
    let uncounted = status.uncounted_terminated_pods.unwrap_or_default();
    let any = |count: Option<i32>, pods: Option<Vec<String>>| {
        count > Some(0) || pods.is_some_and(|pods| !pods.is_empty())
    };

    if holding("Complete").is_some() || any(status.succeeded, uncounted.succeeded) {
        lost(format!("the pod of Job {name} finished without a result"))
    } else if let Some(failed) =
        holding("Failed").filter(|found| found.reason.as_deref() != Some("BackoffLimitExceeded"))
    {
        lost(format!(
            "Job {name} failed: {}",
            explain(&failed.reason, &failed.message)
        ))
    } else if holding("Failed").is_some() || any(status.failed, uncounted.failed) {
        lost(format!("the pod of Job {name} was deleted"))
    } else if holding("Suspended").is_some() {
        pending(format!("waits for Job {name} to be resumed"))
    } else if let Some(refusal) = refusal {
        pending(format!("is refused by Kubernetes: {}", shorten(refusal)))
    } else {
        awaiting_pod()
    }
}

pub(crate) fn awaiting_pod() -> LaunchState {
    pending("is being created".to_owned())
}

pub(crate) fn job_deleted(name: &str) -> LaunchState {
    lost(format!("Job {name} was deleted"))
}

/// A launch has started only once its executor has joined, and fails if that takes too long.
pub(crate) fn of_start(
    state: LaunchState,
    joined: bool,
    waited: Duration,
    timeout: Duration,
    server_url: &str,
) -> LaunchState {
    let reason = match state {
        LaunchState::Ended(_) => return state,
        // The kubelet's report may lag behind the executor's own.
        _ if joined => return LaunchState::Running,
        LaunchState::Running => {
            format!("is running, but has not reached the server at {server_url}")
        }
        LaunchState::Pending { reason } => reason,
    };
    if waited < timeout {
        return pending(reason);
    }
    let message = format!(
        "its pod did not start within {timeout:?} (--kubernetes-start-timeout); it {reason}"
    );
    LaunchState::Ended(Failure::new(FailureKind::Timeout, message))
}

fn of_pod(pod: &Pod) -> LaunchState {
    let name = pod.metadata.name.as_deref().unwrap_or_default();
    let status = &pod.status.clone().unwrap_or_default();
    let phase = status.phase.as_deref().unwrap_or("Pending");
    let executor = containers(status).find(|container| container.name == EXECUTOR);
    let exit = executor.and_then(|container| container.state.as_ref()?.terminated.as_ref());
    let is_deleted = pod.metadata.deletion_timestamp.is_some();
    let is_over = exit.is_some() || is_deleted || matches!(phase, "Succeeded" | "Failed");

    if exit.is_some_and(|exit| exit.reason.as_deref() == Some("OOMKilled")) {
        let message =
            format!("pod {name} was killed for using too much memory; raise `resources.memory`");
        return LaunchState::Ended(Failure::new(FailureKind::OutOfMemory, message));
    }
    if status.reason.as_deref() == Some("Evicted") {
        return lost(format!(
            "pod {name} was evicted: {}",
            explain(&None, &status.message)
        ));
    }
    // The mark alone is not enough: it is taken back if the disruption does not happen.
    if let Some(disruption) = condition(status, "DisruptionTarget", "True").filter(|_| is_over) {
        let what = match disruption.reason.as_deref() {
            Some("PreemptionByScheduler") => "was preempted",
            Some("DeletionByPodGC") => "lost its node",
            _ => "was evicted",
        };
        return lost(format!(
            "pod {name} {what}: {}",
            explain(&None, &disruption.message)
        ));
    }
    if phase == "Unknown" || status.reason.as_deref() == Some("NodeLost") {
        return lost(format!("pod {name} lost its node"));
    }
    if is_deleted {
        return lost(format!("pod {name} was deleted"));
    }
    if let Some((executor, exit)) = executor.zip(exit) {
        return of_exit(name, &executor.image, exit);
    }
    if is_over {
        return lost(format!(
            "pod {name} ended before its executor ran: {}",
            why_never_ran(status)
        ));
    }
    if executor.is_some_and(|container| {
        container
            .state
            .as_ref()
            .is_some_and(|state| state.running.is_some())
    }) {
        return LaunchState::Running;
    }
    of_waiting(status)
}

fn of_exit(pod: &str, image: &str, exit: &ContainerStateTerminated) -> LaunchState {
    let said = explain(&None, &exit.message);
    let failure = match (exit.reason.as_deref(), exit.exit_code) {
        (Some("StartError" | "ContainerCannotRun"), _) => Failure::bad_input(format!(
            "the image `{image}` could not start `millrace`, which must be on its PATH: {said}"
        )),
        (_, INVALID_CALL) => Failure::bad_input(format!(
            "`millrace` in the image `{image}` refused its settings; is it the server's release? It said: {said}"
        )),
        (_, 0) => return lost(format!("pod {pod} finished without a result")),
        (_, code) => Failure {
            detail: exit.message.as_ref().map(|log| log.replace('\0', "")),
            ..Failure::new(
                FailureKind::ExecutorLost,
                format!("pod {pod} exited with status {code}"),
            )
        },
    };
    LaunchState::Ended(Failure {
        exit_status: Some(exit.exit_code),
        ..failure
    })
}

fn of_waiting(status: &PodStatus) -> LaunchState {
    if let Some(unscheduled) = condition(status, "PodScheduled", "False") {
        return pending(format!(
            "cannot be scheduled: {}",
            explain(&None, &unscheduled.message)
        ));
    }
    let mut reason = "is starting, which includes pulling the image".to_owned();
    for container in containers(status) {
        let Some(waiting) = container
            .state
            .as_ref()
            .and_then(|state| state.waiting.as_ref())
        else {
            continue;
        };
        let (image, said) = (&container.image, explain(&waiting.reason, &waiting.message));
        let refuse = |problem| {
            LaunchState::Ended(Failure::bad_input(format!(
                "the image `{image}` {problem}: {said}"
            )))
        };
        match waiting.reason.as_deref() {
            None | Some("ContainerCreating" | "PodInitializing") => {}
            Some("InvalidImageName") => return refuse("is not a valid name"),
            Some("ErrImageNeverPull") => return refuse("was not found"),
            Some("ErrImagePull" | "ImagePullBackOff") => {
                if NO_SUCH_IMAGE
                    .iter()
                    .any(|phrase| said.to_lowercase().contains(phrase))
                {
                    return refuse("was not found");
                }
                reason = format!("cannot pull the image `{image}`: {said}");
            }
            Some(_) => reason = format!("cannot start: {said}"),
        }
    }
    pending(reason)
}

/// An init container failed, or else the node turned the pod away.
fn why_never_ran(status: &PodStatus) -> String {
    let failed = containers(status).find_map(|container| {
        let exit = container
            .state
            .as_ref()?
            .terminated
            .as_ref()
            .filter(|exit| exit.exit_code != 0)?;
        Some(format!(
            "container `{}` exited with status {}",
            container.name, exit.exit_code
        ))
    });
    failed.unwrap_or_else(|| explain(&status.reason, &status.message))
}

fn containers(status: &PodStatus) -> impl Iterator<Item = &ContainerStatus> {
    status
        .init_container_statuses
        .iter()
        .chain(&status.container_statuses)
        .flatten()
}

fn condition<'a>(status: &'a PodStatus, kind: &str, value: &str) -> Option<&'a PodCondition> {
    status
        .conditions
        .iter()
        .flatten()
        .find(|found| found.type_ == kind && found.status == value)
}

fn explain(reason: &Option<String>, message: &Option<String>) -> String {
    let said = [message, reason]
        .into_iter()
        .flatten()
        .find(|text| !text.trim().is_empty());
    said.map_or_else(
        || "Kubernetes gave no reason".to_owned(),
        |text| shorten(text),
    )
}

/// One line of bounded length, since it may be a container's own output.
pub(crate) fn shorten(text: &str) -> String {
    let words = text
        .split(|c: char| c.is_whitespace() || c.is_control())
        .filter(|word| !word.is_empty());
    let mut line = words.collect::<Vec<_>>().join(" ");
    if let Some((end, _)) = line.char_indices().nth(MAX_MESSAGE_CHARS) {
        line.replace_range(end.., "…");
    }
    line
}

/// `reason` follows "its pod".
pub(crate) fn pending(reason: String) -> LaunchState {
    LaunchState::Pending { reason }
}

fn lost(message: String) -> LaunchState {
    LaunchState::Ended(Failure::new(FailureKind::ExecutorLost, message))
}
