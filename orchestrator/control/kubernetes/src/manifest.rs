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

/// The executor's own memory, and what a step can take between two of its samples. With this the
/// executor, which can name the cause and keep the log, usually stops a step before the kernel
/// stops them both.
const LEAST_HEADROOM: u64 = 256 << 20;
/// Servers delete Jobs. This is for those that end after the last server has been uninstalled.
const KEEP_FINISHED_SECONDS: u32 = 3600;
/// What is left of a 63-byte name after the prefix and the executor's id.
const STEP_BYTES_IN_NAME: usize = 21;
const SHARED_MEMORY: &str = "/dev/shm";
const WORK_FOLDER: &str = "/var/lib/millrace";

/// The same launch always has the same name, which is what makes creating its Job safe to repeat.
pub(crate) fn name(launch: &Launch) -> String {
    let step: String = launch.step.chars().take(STEP_BYTES_IN_NAME).collect();
    let step = step.replace(|c: char| !c.is_ascii_alphanumeric(), "-");
    let step = step.to_ascii_lowercase();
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
            "the server does not allow the image `{image}`; it needs --kubernetes-allow-image \
             for it"
        )));
    }
    if launch.exec && !settings.allow_exec {
        return Err(Failure::bad_input(
            "the server starts no Job for an `exec` step; it needs --allow-exec for that",
        ));
    }
    let labels = labels(launch, settings);
    let annotations = BTreeMap::from([("millrace/step".to_owned(), launch.step.clone())]);
    let mut pod = template.clone();
    pod.metadata.labels.extend(labels.clone());
    pod.metadata.annotations.extend(annotations.clone());

    let mut executor = pod.spec.take_executor();
    let fields = &mut executor.rest;
    fields.insert("image".into(), json!(image));
    fields.entry("command").or_insert(json!(["millrace"]));
    let last_words = fields.entry("terminationMessagePolicy");
    last_words.or_insert(json!("FallbackToLogsOnError"));
    executor.args.splice(..0, arguments(launch));
    set_environment(&mut executor, &mut pod.spec, launch, settings);
    reserve(&mut executor.resources, &launch.resources, settings);
    add_shared_memory(&mut executor, &mut pod.spec);
    pod.spec.containers.insert(0, executor);
    place(&mut pod.spec, &launch.placement)?;

    let fields = &mut pod.spec.rest;
    fields.insert("restartPolicy".into(), json!("Never"));
    fields.insert("automountServiceAccountToken".into(), json!(false));
    // A Service named millrace would otherwise set variables that begin with MILLRACE_.
    fields.entry("enableServiceLinks").or_insert(json!(false));

    Ok(json!({
        "apiVersion": "batch/v1",
        "kind": "Job",
        "metadata": {"name": name(launch), "labels": labels, "annotations": annotations},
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
    let job = json!({"apiVersion": "batch/v1", "kind": "Job", "name": name, "uid": job_uid});
    json!({
        "apiVersion": "v1",
        "kind": "Secret",
        "metadata": {"name": name, "labels": labels(launch, settings), "ownerReferences": [job]},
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
    for (name, count) in other {
        // The kubelet expands $(NAME) in arguments.
        arguments.push(format!("--resource={}={count}", name.replace('$', "$$")));
    }
    if launch.exec {
        arguments.push("--allow-exec".to_owned());
    }
    arguments
}

fn set_environment(executor: &mut Container, pod: &mut Spec, launch: &Launch, settings: &Settings) {
    let token = json!({"secretKeyRef": {"name": name(launch), "key": "token"}});
    executor.set_variable(json!({"name": "MILLRACE_SERVER", "value": settings.server_url}));
    executor.set_variable(json!({"name": "MILLRACE_TOKEN", "valueFrom": token}));
    if !executor.has_variable("MILLRACE_GANG_ADDRESS") {
        let pod_ip = json!({"fieldRef": {"fieldPath": "status.podIP"}});
        executor.set_variable(json!({"name": "MILLRACE_GANG_ADDRESS", "valueFrom": pod_ip}));
    }
    // The image's user may have no home, and its file system may be read-only.
    if !executor.has_variable("MILLRACE_HOME") {
        let home = format!("{WORK_FOLDER}/home");
        executor.set_variable(json!({"name": "MILLRACE_HOME", "value": home}));
        mount(executor, pod, "millrace-home", WORK_FOLDER, json!({}));
    }
}

/// Gives the executor an `emptyDir` volume with these `options`.
fn mount(executor: &mut Container, pod: &mut Spec, name: &str, path: &str, options: Value) {
    pod.volumes.push(json!({"name": name, "emptyDir": options}));
    let mount = json!({"name": name, "mountPath": path});
    executor.volume_mounts.push(mount);
}

fn reserve(container: &mut Requirements, step: &Resources, settings: &Settings) {
    let cpu = json!(step.cpu.unwrap_or(1).to_string());
    // A cpu limit throttles, so there is one only where the operator's template asks for it.
    if let Some(limit) = container.limits.get_mut("cpu") {
        limit.clone_from(&cpu);
    }
    container.requests.insert("cpu".into(), cpu);

    let mut amounts = Vec::new();
    if let Some(bytes) = step.memory {
        let with_headroom = bytes.saturating_add(LEAST_HEADROOM.max(bytes / 10));
        let mebibytes = with_headroom.div_ceil(1 << 20);
        amounts.push(("memory".to_owned(), format!("{mebibytes}Mi")));
    }
    for (name, count) in &step.other {
        amounts.push((settings.resource_name(name), count.to_string()));
    }
    for (name, amount) in amounts {
        container.requests.insert(name.clone(), json!(amount));
        container.limits.insert(name, json!(amount));
    }
}

/// A container's own is 64 MiB, too little for PyTorch's loaders. What a step puts there counts
/// towards its memory.
fn add_shared_memory(executor: &mut Container, pod: &mut Spec) {
    let mut mounts = executor.volume_mounts.iter();
    let is_mounted = mounts.any(|mount| mount["mountPath"] == SHARED_MEMORY);
    if is_mounted || pod.rest.get("hostIPC") == Some(&json!(true)) {
        return;
    }
    let mut options = json!({"medium": "Memory"});
    if let Some(limit) = executor.resources.limits.get("memory") {
        options["sizeLimit"] = limit.clone();
    }
    mount(executor, pod, "millrace-shm", SHARED_MEMORY, options);
}

fn place(pod: &mut Spec, placement: &Placement) -> Result<(), Failure> {
    for (key, value) in &placement.require {
        let selector = pod.node_selector.entry(key.clone());
        let selected = selector.or_insert_with(|| value.clone());
        if selected != value {
            return Err(Failure::bad_input(format!(
                "the step requires {key}={value}, but the server's pod template keeps Jobs to \
                 {key}={selected}"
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
