//! Where and when tasks start, on real executors.

use serde_json::{Value, json};

use crate::support::{Machine, Team, World, is_alive, wait_until};

impl Team {
    fn submit_step(&self, keys: &str) -> String {
        self.api.submit(&format!("steps: {{a: {{{keys}}}}}"))
    }

    #[track_caller]
    fn waits(&self, run: &str, reason: &str) {
        let says = |run: &Value| {
            run["steps"]["a"]["reason"]
                .as_str()
                .is_some_and(|it| it.contains(reason))
        };
        assert_eq!(
            self.api.run_when(run, reason, says)["steps"]["a"]["state"],
            "queued"
        );
    }

    /// The run must succeed, with one attempt or rank on each of `machines` in turn.
    #[track_caller]
    fn ran_on(&self, run: &str, machines: &[&Machine]) {
        self.api.check_ends(run, "succeeded");
        let executors: Vec<_> = self
            .api
            .attempts(run, "a")
            .iter()
            .map(|it| it["executor"].clone())
            .collect();
        assert_eq!(
            executors,
            machines
                .iter()
                .map(|machine| json!(machine.name))
                .collect::<Vec<_>>()
        );
    }

    /// Like [`Team::held`], but it counts its starts in its checkpoint, and notes that count in the
    /// file `name`.
    fn counting(&self, name: &str) -> String {
        let count =
            "n=$(($(cat $MILLRACE_CHECKPOINT/n || echo 0) + 1)); echo $n > $MILLRACE_CHECKPOINT/n";
        self.shell(&format!(
            "{count}; echo $n >> {name}; until [ -e {name}.go ]; do sleep 0.05; done"
        ))
    }
}

#[test]
fn a_task_that_no_executor_can_hold_names_its_shortfall_and_holds_up_nobody() {
    let team = Team::start(&[]);
    let small = team.executor_args(&["--cpu", "1", "--memory", "4GiB"]);
    let large_run =
        team.submit_step("uses: noop, cache: false, resources: {memory: 32GiB}, priority: 9");
    team.ran_on(&team.submit_step("uses: noop, cache: false"), &[&small]);
    team.waits(
        &large_run,
        &format!(
            "needs 32.0 GiB of memory, but executor {} has 4.0 GiB",
            small.name
        ),
    );

    let large = team.executor_args(&["--memory", "32GiB"]);
    team.ran_on(&large_run, &[&large]);
}

#[test]
fn a_task_without_retries_is_preempted_three_times_and_goes_on_from_its_checkpoint() {
    let team = Team::start(&[]);
    let only = team.executor_args(&["--cpu", "1"]);
    let low = team.submit_step(&format!("{}, retries: 0", team.counting("low")));
    for start in 1..=3 {
        team.started("low", start);
        team.ran_on(
            &team.submit_step("uses: noop, cache: false, priority: 1"),
            &[&only],
        );
    }
    team.release("low");

    team.ran_on(&low, &[&only; 4]);
    assert_eq!(team.starts("low"), [1, 2, 3, 4]);
    let events = team.api.events(&low, None);
    assert_eq!(
        events
            .iter()
            .filter(|event| event["kind"] == "attempt_preempted")
            .count(),
        3
    );
}

#[test]
fn labels_change_under_a_running_task_and_decide_only_where_the_next_starts() {
    let mut team = Team::start(&[]);
    let operator = World::client_of(&team.server);
    let machine =
        team.executor_args(&["--label", "zone=a", "--label", "ssd=yes", "--taint", "spot"]);
    let wants = |labels: &str| format!("placement: {{require: {{{labels}}}, tolerate: [spot]}}");
    let going = team.submit_step(&format!(
        "{}, {}",
        team.held("going"),
        wants("zone: a, ssd: yes")
    ));
    let elsewhere = team.submit_step(&format!("uses: noop, {}", wants("zone: b")));
    let intolerant = team.submit_step("uses: noop, cache: false");
    team.started("going", 1);
    team.waits(&elsewhere, "needs an executor labelled `zone=b`");
    team.waits(&intolerant, "tolerate: [spot]");

    let changed = operator
        .millrace(&[
            "executors",
            "label",
            &machine.name,
            "zone=b",
            "ssd-",
            "--json",
        ])
        .ok();
    assert_eq!(changed.json()["labels"], json!({"zone": "b"}));
    team.ran_on(&elsewhere, &[&machine]);
    team.restart_server();
    operator
        .millrace(&["executors"])
        .ok()
        .prints("zone=b  spot");
    team.release("going");
    team.ran_on(&going, &[&machine]);

    operator
        .millrace(&["executors", "label", &machine.name, "zone"])
        .exits(2)
        .says("KEY=VALUE");
    operator
        .millrace(&["executors", "cordon", &machine.name[1..]])
        .exits(2)
        .says("did you mean");
}

#[test]
fn a_cordon_lets_work_finish_and_a_drain_moves_it() {
    let team = Team::start(&[]);
    let operator = World::client_of(&team.server);
    let first = team.executor();
    let moving = team.submit_step(&team.counting("moving"));
    team.started("moving", 1);

    operator
        .millrace(&["executors", "cordon", &first.name])
        .ok()
        .prints("cordoned");
    let later = team.submit_step("uses: noop, cache: false");
    team.waits(&later, &format!("executor {} is cordoned", first.name));
    let second = team.executor();
    team.ran_on(&later, &[&second]);
    assert_eq!(team.starts("moving"), [1]);

    assert_eq!(
        operator
            .millrace(&["executors", "drain", &first.name, "--json"])
            .ok()
            .json()["work"],
        json!([])
    );
    assert_eq!(team.started("moving", 2), 2);
    operator
        .millrace(&["executors", "uncordon", &first.name])
        .ok()
        .prints("open");
    team.ran_on(&team.submit_step("uses: noop, cache: false"), &[&first]);
    team.release("moving");
    team.ran_on(&moving, &[&first, &second]);
}

#[test]
fn gangs_that_would_deadlock_rank_by_rank_take_turns() {
    let team = Team::start(&[]);
    let gang = |name| team.submit_step(&format!("{}, workers: 3", team.held(name)));
    let first = gang("first");
    let second = gang("second");
    let _machines = [
        team.executor_args(&["--cpu", "2"]),
        team.executor_args(&["--cpu", "2"]),
    ];

    team.started("first", 3);
    team.waits(
        &second,
        "waiting for room for 3 workers of 1 cpu each; there is room for 1",
    );
    assert!(team.starts("second").is_empty());
    team.release("first");
    team.started("second", 3);
    team.release("second");
    for run in [first, second] {
        assert_eq!(
            team.api.check_ends(&run, "succeeded")["steps"]["a"]["attempts"],
            1
        );
    }
}

#[test]
fn preempting_one_rank_moves_the_whole_gang_aside() {
    let team = Team::start(&[]);
    let _machines = team.small_executors(2);
    let gang = team.submit_step(&format!("{}, workers: 2", team.held("ranks")));
    team.started("ranks", 2);
    let urgent = team.submit_step(&format!("{}, priority: 1", team.held("urgent")));
    team.started("urgent", 1);
    team.waits(&gang, "waiting for room for 2 workers");
    assert!(!team.starts("ranks").into_iter().any(is_alive));

    team.release("ranks");
    team.release("urgent");
    team.api.check_ends(&urgent, "succeeded");
    assert_eq!(
        team.api.check_ends(&gang, "succeeded")["steps"]["a"]["attempts"],
        2
    );
}

#[test]
fn a_pool_limits_tasks_across_runs() {
    let mut team = Team::start(&[]);
    let operator = World::client_of(&team.server);
    let _executor = team.executor();
    let runs = [0; 3].map(|_| team.submit_step(&format!("{}, pool: db", team.held("query"))));
    team.waits(&runs[1], "`millrace pool set db N`");

    operator.millrace(&["pool", "set", "db", "2"]).ok();
    team.started("query", 2);
    team.restart_server();
    team.waits(&runs[2], "pool `db`, whose limit is 2");
    let listed = operator.millrace(&["pool", "list", "--json"]).ok().json();
    assert_eq!(
        listed,
        json!([{"name": "db", "limit": 2, "running": 2, "queued": 1}])
    );

    operator.millrace(&["pool", "remove", "db"]).ok();
    operator
        .millrace(&["pool", "list"])
        .ok()
        .prints("1 (not set)");
    operator
        .millrace(&["pool", "set", "a/b", "2"])
        .exits(2)
        .says("a pool's name is");
    team.release("query");
    for run in runs {
        team.api.check_ends(&run, "succeeded");
    }
}

#[test]
fn each_task_sees_only_its_own_gpus() {
    let team = Team::start(&[]);
    let _executor = team.executor_args(&["--resource", "gpu=2"]);
    let submit = |name: &str, gpus: u32| {
        let note =
            format!("echo \"<${{CUDA_VISIBLE_DEVICES-unset}}>\" > {name}.gpus; echo $$ > {name}");
        let script = team.shell(&format!(
            "{note}; until [ -e {name}.go ]; do sleep 0.05; done"
        ));
        team.submit_step(&format!("{script}, resources: {{gpu: {gpus}}}"))
    };
    let seen = |name: &str| {
        team.started(name, 1);
        team.world.read(&format!("{name}.gpus")).trim().to_owned()
    };
    let runs =
        [("one", 1), ("other", 1), ("both", 2), ("none", 0)].map(|(name, gpus)| submit(name, gpus));
    let mut singles = [seen("one"), seen("other")];
    singles.sort();
    assert_eq!(singles, ["<0>", "<1>"]);
    assert_eq!(seen("none"), "<>");
    team.waits(&runs[2], "it needs 1 cpu, 2 gpu");

    ["one", "other", "both", "none"]
        .into_iter()
        .for_each(|name| team.release(name));
    assert_eq!(seen("both"), "<0,1>");
    for run in runs {
        team.api.check_ends(&run, "succeeded");
    }
}

#[test]
fn memory_is_a_reservation_and_a_limit() {
    let team = Team::start(&[]);
    let _executor = team.executor_args(&["--memory", "256MiB"]);
    let greedy = team
        .shell("until [ -e grow.go ]; do sleep 0.05; done; (head -c 400000000 /dev/zero; sleep 600) | tail");
    let greedy = team.submit_step(&format!("{greedy}, resources: {{memory: 128MiB}}"));
    wait_until("it to start", || {
        !team.api.attempts(&greedy, "a").is_empty()
    });
    let next = team.submit_step("uses: noop, resources: {memory: 200MiB}");
    team.waits(&next, "it needs 1 cpu, 200.0 MiB of memory");

    team.release("grow");
    assert_eq!(
        team.api.check_ends(&greedy, "failed")["steps"]["a"]["failure"]["kind"],
        "out_of_memory"
    );
    team.api.check_ends(&next, "succeeded");
}
