//! A real server and real executors around a fake API server, with the test as the kubelet. These
//! are the histories that `scripts/test-cluster` cannot bring about, since its cluster has no
//! cgroups and one node.

#[path = "../../../../control/kubernetes/src/tests/fake_api.rs"]
mod fake_api;

use serde_json::{Value, json};
use tokio::runtime::Runtime;

use self::fake_api::FakeApi;
use crate::support::{Process, Team, World, wait_for, wait_until};

struct Cluster {
    team: Team,
    api: FakeApi,
    _runtime: Runtime,
}

impl Cluster {
    fn start() -> Self {
        let runtime = Runtime::new().unwrap();
        let api = runtime.block_on(FakeApi::start());
        let config = format!("--kubernetes-config={}", api.kubeconfig().display());
        // `run` gives each executor the server's real address in place of this one.
        let url = "--kubernetes-server-url=http://127.0.0.1";
        let team = Team::start(&[
            "--kubernetes",
            "--kubernetes-image=millrace:1",
            url,
            &config,
        ]);
        Self {
            team,
            api,
            _runtime: runtime,
        }
    }

    /// The only Job, once it has its Secret and is not `previous`.
    fn job_after(&self, previous: &Value) -> Value {
        wait_for("a new Job", || match &self.api.list("jobs")[..] {
            [job] if job != previous && self.token(job).is_some() => Some(job.clone()),
            _ => None,
        })
    }

    fn token(&self, job: &Value) -> Option<String> {
        let secrets = self.api.list("secrets");
        let secret = secrets
            .iter()
            .find(|secret| secret["metadata"]["name"] == job["metadata"]["name"])?;
        Some(secret["stringData"]["token"].as_str()?.to_owned())
    }

    fn report(&self, job: &Value, status: Value) {
        self.api.add(
            "pods",
            json!({"metadata": job["metadata"], "spec": {}, "status": status}),
        );
    }

    /// Runs the Job's command to its end, and reports nothing of it.
    fn run(&self, job: &Value) {
        let world = World::bare()
            .with_env("MILLRACE_SERVER", &self.team.server.url)
            .with_env("MILLRACE_TOKEN", self.token(job).unwrap());
        let args = container(job)["args"]
            .as_array()
            .unwrap()
            .iter()
            .map(|arg| arg.as_str().unwrap());
        Process::spawn(&mut world.command(&args.collect::<Vec<_>>()))
            .wait()
            .ok();
    }
}

fn container(job: &Value) -> &Value {
    &job["spec"]["template"]["spec"]["containers"][0]
}

#[test]
fn a_pod_that_is_killed_for_memory_is_retried_with_more() {
    let cluster = Cluster::start();
    let step = "{uses: noop, resources: {memory: 1GiB}, retries: {count: 1, delay: 1ms}}";
    let id = cluster
        .team
        .api
        .submit(&format!("name: big\nsteps: {{work: {step}}}"));
    let first = cluster.job_after(&Value::Null);
    let killed = json!({"terminated": {"exitCode": 137, "reason": "OOMKilled"}});
    cluster.report(
        &first,
        json!({"containerStatuses": [{"name": "executor", "state": killed}]}),
    );

    let second = cluster.job_after(&first);
    let limit = |job| container(job)["resources"]["limits"]["memory"].clone();
    assert_eq!([limit(&first), limit(&second)], ["1280Mi", "2304Mi"]);
    cluster.run(&second);
    cluster.team.api.check_ends(&id, "succeeded");
}

#[test]
fn a_lost_node_spends_no_retry_and_a_pod_that_is_never_seen_keeps_its_result() {
    let mut cluster = Cluster::start();
    cluster.api.fail_once("POST jobs", 503, "etcd is away");
    let id = cluster
        .team
        .api
        .submit("name: small\nsteps: {work: {uses: noop}}");
    let first = cluster.job_after(&Value::Null);
    cluster.report(&first, json!({"phase": "Unknown", "reason": "NodeLost"}));

    let second = cluster.job_after(&first);
    cluster.team.restart_server();
    cluster.run(&second);
    cluster.team.api.check_ends(&id, "succeeded");
    wait_until("the Job to be collected", || {
        cluster.api.list("jobs").is_empty()
    });
    assert_eq!(
        cluster.api.list("secrets").len(),
        2,
        "the restart made no further Job"
    );
}
