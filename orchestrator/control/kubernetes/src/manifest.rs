//! The Job and the Secret for a launch, as pure functions of it and the settings.

use std::collections::BTreeMap;

use millrace_contract::Failure;
use millrace_engine::Launch;
use millrace_pipeline::plan::{Placement, Resources};
use serde_json::{Value, json};

use crate::{
    Settings,
    template::{Container, Requirements, Spec, Template},
};

pub(crate) const INSTALLATION_LABEL: &str = "millrace/installation";
pub(crate) const EXECUTOR_LABEL: &str = "millrace/executor";

/// The executor's own memory, and what a step can take between two of its samples. With this the executor,
/// which can name the cause and keep the log, usually stops a step before the kernel stops them both.
const LEAST_HEADROOM: u64 = 256 << 20;
/// Servers delete Jobs. This is for those that end after the last server has been uninstalled.
const KEEP_FINISHED_SECONDS: u32 = 3600;
/// What is left of a 63-byte name after the prefix and the executor's id.
const STEP_BYTES_IN_NAME: usize = 21;
const SHARED_MEMORY: &str = "/dev/shm";
const WORK_FOLDER: &str = "/var/lib/millrace";

/// The same launch always has the same name, which is what makes creating its Job safe to repeat.
pub(crate) fn name(launch: &Launch) -> String {
    let plain = |c: char| {
        if c.is_ascii_alphanumeric() {
            c.to_ascii_lowercase()
        } else {
            '-'
        }
    };
    let step: String = launch
        .step
        .chars()
        .take(STEP_BYTES_IN_NAME)
        .map(plain)
        .collect();
    format!("millrace-{step}-{}", launch.executor.0.simple())
}

pub(crate) fn job(
    launch: &Launch,
    settings: &Settings,
    template: &Template,
) -> Result<Value, Failure> {
    let image = launch.image.as_ref().unwrap_or(&settings.image);
    if !settings.allows_image(image) {
        return Err(Failure::bad_input(format!(
            "the server does not allow the image `{image}`; it needs --kubernetes-allow-image for it"
        )));
    }
    if launch.exec && !settings.allow_exec {
        return Err(Failure::bad_input(
            "the server starts no Job for an `exec` step; it needs --allow-exec for that",
        ));
    }
    let (labels, annotations) = (
        labels(launch, settings),
        [("millrace/step".to_owned(), launch.step.clone())],
    );
    let mut pod = template.clone();
    pod.metadata.labels.extend(labels.clone());
    pod.metadata.annotations.extend(annotations.clone());

    let mut executor = pod.spec.take_executor();
    executor.rest.insert("image".into(), json!(image));
    executor
        .rest
        .entry("command")
        .or_insert(json!(["millrace"]));
    executor
        .rest
        .entry("terminationMessagePolicy")
        .or_insert(json!("FallbackToLogsOnError"));
    executor.args.splice(..0, arguments(launch));
    set_environment(&mut executor, &mut pod.spec, launch, settings);
    reserve(&mut executor.resources, &launch.resources, settings);
    add_shared_memory(&mut executor, &mut pod.spec);
    pod.spec.containers.insert(0, executor);
    place(&mut pod.spec, &launch.placement)?;
    pod.spec.rest.insert("restartPolicy".into(), json!("Never"));
    pod.spec
        .rest
        .insert("automountServiceAccountToken".into(), json!(false));
    // A Service named millrace would otherwise set variables that begin with MILLRACE_.
    pod.spec
        .rest
        .entry("enableServiceLinks")
        .or_insert(json!(false));

    Ok(json!({
        "apiVersion": "batch/v1",
        "kind": "Job",
        "metadata": {"name": name(launch), "labels": labels, "annotations": BTreeMap::from(annotations)},
        "spec": {
            // An executor's id is good for one process, so trying again is the engine's job.
            "backoffLimit": 0,
            "podReplacementPolicy": "Failed",
            "ttlSecondsAfterFinished": KEEP_FINISHED_SECONDS,
            "template": pod,
        },
    }))
}

/// The Job owns it, so Kubernetes removes it and millrace needs no right to read or delete Secrets.
pub(crate) fn secret(launch: &Launch, settings: &Settings, job_uid: &str) -> Value {
    let name = name(launch);
    json!({
        "apiVersion": "v1",
        "kind": "Secret",
        "metadata": {
            "name": name,
            "labels": labels(launch, settings),
            "ownerReferences": [{"apiVersion": "batch/v1", "kind": "Job", "name": name, "uid": job_uid}],
        },
        "immutable": true,
        "stringData": {"token": launch.token},
    })
}

/// Only ids: a label cannot hold all that a user may write.
fn labels(launch: &Launch, settings: &Settings) -> BTreeMap<String, String> {
    [
        ("app.kubernetes.io/managed-by", "millrace".to_owned()),
        (INSTALLATION_LABEL, settings.installation()),
        (EXECUTOR_LABEL, launch.executor.to_string()),
        ("millrace/run", launch.run.to_string()),
    ]
    .map(|(key, value)| (key.to_owned(), value))
    .into()
}

fn arguments(launch: &Launch) -> Vec<String> {
    let Resources { cpu, memory, other } = &launch.resources;
    let cpu = cpu.unwrap_or(1);
    let mut arguments = vec![
        "executor".to_owned(),
        format!("--dedicated={}", launch.executor),
        format!("--name={}", name(launch)),
        format!("--cpu={cpu}"),
        // Otherwise a step without `cpu` would use every core of the node, having requested one.
        format!("--threads={cpu}"),
    ];
    arguments.extend(memory.map(|bytes| format!("--memory={bytes}")));
    // The kubelet expands $(NAME) in arguments.
    arguments.extend(
        other
            .iter()
            .map(|(name, count)| format!("--resource={}={count}", name.replace('$', "$$"))),
    );
    arguments.extend(launch.exec.then(|| "--allow-exec".to_owned()));
    arguments
}

fn set_environment(executor: &mut Container, pod: &mut Spec, launch: &Launch, settings: &Settings) {
    let fixed = [
        json!({"name": "MILLRACE_SERVER", "value": settings.server_url}),
        json!({"name": "MILLRACE_TOKEN", "valueFrom": {"secretKeyRef": {"name": name(launch), "key": "token"}}}),
    ];
    executor.env.retain(|given| {
        fixed
            .iter()
            .all(|variable| variable["name"] != given["name"])
    });
    executor.env.extend(fixed);

    let mut set_by_default = |variable: Value| {
        let is_unset = executor
            .env
            .iter()
            .all(|given| given["name"] != variable["name"]);
        executor.env.extend(is_unset.then_some(variable));
        is_unset
    };
    set_by_default(
        json!({"name": "MILLRACE_GANG_ADDRESS", "valueFrom": {"fieldRef": {"fieldPath": "status.podIP"}}}),
    );
    // The image's user may have no home, and its file system may be read-only.
    if set_by_default(json!({"name": "MILLRACE_HOME", "value": format!("{WORK_FOLDER}/home")})) {
        pod.volumes
            .push(json!({"name": "millrace-home", "emptyDir": {}}));
        executor
            .volume_mounts
            .push(json!({"name": "millrace-home", "mountPath": WORK_FOLDER}));
    }
}

fn reserve(container: &mut Requirements, step: &Resources, settings: &Settings) {
    let cpu = json!(step.cpu.unwrap_or(1).to_string());
    // A cpu limit throttles, so there is one only where the operator's template asks for it.
    if let Some(limit) = container.limits.get_mut("cpu") {
        limit.clone_from(&cpu);
    }
    container.requests.insert("cpu".into(), cpu);

    let with_headroom = |bytes: u64| bytes.saturating_add(LEAST_HEADROOM.max(bytes / 10));
    let memory = step.memory.map(|bytes| {
        (
            "memory".to_owned(),
            format!("{}Mi", with_headroom(bytes).div_ceil(1 << 20)),
        )
    });
    let counted = step
        .other
        .iter()
        .map(|(name, count)| (settings.resource_name(name), count.to_string()));
    for (name, amount) in memory.into_iter().chain(counted) {
        container.requests.insert(name.clone(), json!(amount));
        container.limits.insert(name, json!(amount));
    }
}

/// A container's own is 64 MiB, too little for PyTorch's loaders. What a step puts there counts towards its memory.
fn add_shared_memory(executor: &mut Container, pod: &mut Spec) {
    let is_mounted = executor
        .volume_mounts
        .iter()
        .any(|mount| mount["mountPath"] == SHARED_MEMORY);
    if is_mounted || pod.rest.get("hostIPC") == Some(&json!(true)) {
        return;
    }
    let mut volume = json!({"name": "millrace-shm", "emptyDir": {"medium": "Memory"}});
    if let Some(limit) = executor.resources.limits.get("memory") {
        volume["emptyDir"]["sizeLimit"] = limit.clone();
    }
    pod.volumes.push(volume);
    executor
        .volume_mounts
        .push(json!({"name": "millrace-shm", "mountPath": SHARED_MEMORY}));
}

fn place(pod: &mut Spec, placement: &Placement) -> Result<(), Failure> {
    for (key, value) in &placement.require {
        let selected = pod
            .node_selector
            .entry(key.clone())
            .or_insert_with(|| value.clone());
        if selected != value {
            return Err(Failure::bad_input(format!(
                "the step requires {key}={value}, but the server's pod template keeps Jobs to {key}={selected}"
            )));
        }
    }
    for (key, value) in &placement.prefer {
        let preference =
            json!({"matchExpressions": [{"key": key, "operator": "In", "values": [value]}]});
        let preferred = &mut pod.affinity.get_or_insert_default().node_affinity.preferred;
        preferred.push(json!({"weight": 50, "preference": preference}));
    }
    for taint in &placement.tolerate {
        pod.tolerations.push(match taint.split_once('=') {
            Some((key, value)) => json!({"key": key, "operator": "Equal", "value": value}),
            // To Kubernetes an empty key means every taint.
            None if taint.is_empty() => continue,
            None => json!({"key": taint, "operator": "Exists"}),
        });
    }
    Ok(())
}
