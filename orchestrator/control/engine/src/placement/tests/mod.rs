mod fairness;
mod launches;
mod world;

use expect_test::expect;
use millrace_contract::{Failure, FailureKind};
use millrace_pipeline::plan::RetryPolicy;
use serde_json::{Value, json};

use self::world::{World, sweep};
use super::round::MAX_PREEMPTIONS;
use crate::Outcome;

const GIB: u64 = 1 << 30;

fn gang(wanted: u32, fewest: u32) -> Value {
    json!({"workers": {"wanted": wanted, "fewest": fewest}})
}

fn one_retry() -> RetryPolicy {
    RetryPolicy {
        count: 1,
        delay: Default::default(),
        ..RetryPolicy::default()
    }
}

fn out_of_memory() -> Outcome {
    Outcome::Failed(Failure::new(FailureKind::OutOfMemory, "ran out"))
}

fn zones() -> World {
    let mut world = World::default();
    for zone in ["a", "b"] {
        world.join(zone, json!({"labels": {"zone": zone}}));
    }
    world
}

#[test]
fn an_easy_task_makes_way_for_one_that_requires_or_prefers_its_executor() {
    for wish in ["require", "prefer"] {
        let mut world = zones();
        world.submit(&[
            ("easy", json!({})),
            ("choosy", json!({"placement": {wish: {"zone": "a"}}})),
        ]);
        assert_eq!(world.running(), "choosy@a easy@b");
    }
}

#[test]
fn a_preference_never_makes_a_task_wait() {
    let mut world = zones();
    world.submit(&[(
        "s",
        json!({"placement": {"prefer": {"zone": "b"}}, "sweep": sweep(3)}),
    )]);
    assert_eq!(world.running(), "s@a s@b");
}

#[test]
fn tasks_follow_their_inputs_but_do_not_crowd_there() {
    let after = |count| json!({"inputs": [{"port": "in", "from": 0}], "sweep": sweep(count)});
    for (count, expected) in [(1, "next@b"), (2, "next@a next@b")] {
        let mut world = World::default();
        world.join("a", json!({"capacity": {"cpu": 64}}));
        world.join(
            "b",
            json!({"capacity": {"cpu": 64}, "labels": {"zone": "b"}}),
        );
        world.submit(&[
            ("first", json!({"placement": {"require": {"zone": "b"}}})),
            ("next", after(count)),
        ]);
        world.succeed("first");
        assert_eq!(world.running(), expected);
    }
}

#[test]
fn a_gang_is_spread_and_waits_for_all_its_ranks_rather_than_shrink() {
    let mut world = World::with_cpu(&[3, 1]);
    world.submit(&[("first", gang(2, 2))]);
    world.submit(&[("second", gang(3, 1))]);
    assert_eq!(world.running(), "first@e0 first@e1");
    world.succeed("first");
    assert_eq!(world.running(), "first@e1 second@e0 second@e0 second@e0");
}

#[test]
fn a_gang_shrinks_to_what_exists_and_leaves_a_silent_executor_if_it_can() {
    for (fewest, expected) in [(2, "g@e0 g@e2"), (3, "g@e0 g@e1 g@e2")] {
        let mut world = World::with_cpu(&[1, 1, 1]);
        world.submit(&[("g", gang(5, fewest))]);
        assert_eq!(world.running(), "g@e0 g@e1 g@e2");
        (0..3).for_each(|_| world.end("g", Outcome::Failed(Failure::rank_lost(1, "went silent"))));
        assert_eq!(world.running(), expected);
    }
}

#[test]
fn room_that_is_freed_by_preemption_goes_to_the_task_that_asked_for_it() {
    let mut world = World::with_cpu(&[3]);
    world.submit(&[("low", json!({"sweep": sweep(9)}))]);
    world.submit(&[("high", json!({"priority": 1, "resources": {"cpu": 2}}))]);
    world.turn();
    assert_eq!(world.running(), "low@e0 low@e0! low@e0!");
    world.end("low", Outcome::Returned);
    assert_eq!(world.running(), "low@e0 low@e0!");
    world.end("low", Outcome::Returned);
    assert_eq!(world.running(), "high@e0 low@e0");
}

#[test]
fn a_task_preempts_only_for_what_its_limits_let_it_start() {
    let mut world = World::with_cpu(&[3]);
    world.submit(&[("low", json!({"sweep": sweep(3)}))]);
    world.submit(&[(
        "high",
        json!({"priority": 1, "sweep": sweep(3), "max_parallel": 1}),
    )]);
    world.submit(&[("huge", json!({"priority": 2, "resources": {"cpu": 4}}))]);
    assert_eq!(world.running(), "low@e0 low@e0 low@e0!");
}

#[test]
fn a_task_is_preempted_only_so_often() {
    let mut world = World::with_cpu(&[1]);
    world.submit(&[("low", json!({}))]);
    for _ in 0..MAX_PREEMPTIONS {
        world.submit(&[("high", json!({"priority": 1}))]);
        assert_eq!(world.running(), "low@e0!");
        world.end("low", Outcome::Returned);
        world.succeed("high");
    }
    world.submit(&[("high", json!({"priority": 1}))]);
    assert_eq!(world.running(), "low@e0");
}

#[test]
fn memory_grows_only_as_far_as_an_executor_that_could_take_the_task() {
    let mut world = World::default();
    world.join("open", json!({"capacity": {"memory": 6 * GIB}}));
    world.join(
        "tainted",
        json!({"capacity": {"memory": 64 * GIB}, "taints": ["spot"]}),
    );
    world.submit(&[(
        "s",
        json!({"resources": {"memory": 4 * GIB}, "retries": one_retry()}),
    )]);
    world.end("s", out_of_memory());
    assert_eq!(world.running(), "s@open");
}

#[test]
fn a_pool_counts_tasks_across_runs_and_a_gang_as_one() {
    let mut world = World::with_cpu(&[8]);
    world.submit(&[(
        "g",
        json!({"pool": "db", "workers": {"wanted": 2, "fewest": 2}}),
    )]);
    world.submit(&[("s", json!({"pool": "db", "sweep": sweep(5)}))]);
    assert_eq!(world.running(), "g@e0 g@e0");
    world.engine.set_pool("db", Some(3));
    world.turn();
    assert_eq!(world.running(), "g@e0 g@e0 s@e0 s@e0");
}

#[test]
fn a_local_run_ignores_labels_and_images_but_fails_on_what_cannot_fit() {
    let mut world = World::default();
    world.owner = Some(world.join("laptop", json!({"private": true, "capacity": {"cpu": 2}})));
    world.submit(&[
        ("gpu", json!({"resources": {"other": {"gpu": 1}}})),
        (
            "zoned",
            json!({"placement": {"require": {"zone": "a"}}, "image": "trainer"}),
        ),
    ]);
    assert_eq!(world.running(), "zoned@laptop");
    assert_eq!(
        world.engine.runs().next().unwrap().step_state(0).name(),
        "failed"
    );
    assert_eq!(
        world.reason("gpu"),
        "needs 1 gpu, but executor laptop has 0"
    );
}

#[test]
fn every_waiting_task_says_what_it_lacks() {
    let mut world = World::default();
    let small = json!({"cpu": 2, "memory": 4u64 << 30});
    world.join("small", json!({"capacity": small, "labels": {"zone": "a"}}));
    world.join(
        "spot",
        json!({"capacity": {"other": {"gpu": 1}}, "taints": ["spot"]}),
    );
    world.join("closed", json!({"labels": {"ssd": "yes"}}));
    world.engine.cordon(world.executor("closed"), true);
    world.engine.set_pool("paused", Some(0));
    world.submit(&[("going", json!({"pool": "unset"}))]);
    let steps = [
        ("busy", json!({"resources": small})),
        ("behind", json!({})),
        ("memory", json!({"resources": {"memory": 32u64 << 30}})),
        ("cpu", json!({"resources": {"cpu": 3}})),
        ("gpus", json!({"resources": {"other": {"gpu": 2}}})),
        ("taint", json!({"resources": {"other": {"gpu": 1}}})),
        (
            "labels",
            json!({"placement": {"require": {"ssd": "yes", "zone": "a"}}}),
        ),
        ("cordon", json!({"placement": {"require": {"ssd": "yes"}}})),
        ("gang", gang(2, 2)),
        ("wide", gang(3, 3)),
        ("pool", json!({"pool": "unset"})),
        ("paused", json!({"pool": "paused"})),
        ("image", json!({"image": "trainer"})),
    ];
    world.submit(&steps);
    let reasons: String = steps
        .iter()
        .map(|(step, _)| format!("{step}: {}\n", world.reason(step)))
        .collect();
    expect![[r#"
        busy: waiting for room on an executor: it needs 2 cpu, 4.0 GiB of memory
        behind: the room that it needs is kept for a task that is ahead of it
        memory: needs 32.0 GiB of memory, but executor small has 4.0 GiB
        cpu: needs 3 cpu, but executor small has 2
        gpus: needs 2 gpu, but executor spot has 1
        taint: executor spot could take it with `placement: {tolerate: [spot]}`
        labels: needs an executor labelled `ssd=yes` and `zone=a`
        cordon: no executor that could take it is open to new work: executor closed is cordoned
        gang: waiting for room for 2 workers of 1 cpu each; there is room for 1
        wide: needs 3 workers of 1 cpu each, but even idle executors would have room for 2; executor closed is cordoned
        pool: waiting for a place in pool `unset`, whose limit is 1 until `millrace pool set unset N` gives it another
        paused: waiting for a place in pool `paused`, whose limit is 0
        image: its `image` needs a Kubernetes Job: waiting for a server with --kubernetes to start one
    "#]].assert_eq(&reasons);
}
