use millrace_contract::{Failure, FailureKind};
use serde_json::json;

use super::{
    GIB, gang, one_retry, out_of_memory,
    world::{World, sweep},
};
use crate::LaunchState;

fn with_launcher(limit: usize, cpus: &[u32]) -> World {
    let mut world = World::with_cpu(cpus);
    world.launch_limit = Some(limit);
    world
}

fn wanted(world: &World) -> String {
    Vec::from_iter(
        world
            .engine
            .launches()
            .into_iter()
            .map(|launch| launch.step),
    )
    .join(" ")
}

#[test]
fn only_what_no_standing_executor_could_hold_is_launched_and_only_up_to_the_limit() {
    let mut world = with_launcher(3, &[1]);
    world.submit(&[
        ("small", json!({"sweep": sweep(2)})),
        ("own_image", json!({"image": "trainer"})),
        ("large", json!({"resources": {"cpu": 8}, "sweep": sweep(3)})),
    ]);
    assert_eq!(
        (world.running(), wanted(&world)),
        ("small@e0".into(), "own_image large large".into())
    );
    world.join_launched();
    world.succeed("own_image");
    assert_eq!(wanted(&world), "large large large");
}

#[test]
fn one_gang_gathers_its_pods_at_a_time_so_that_two_never_hold_half_each() {
    let mut world = with_launcher(10, &[]);
    world.submit(&[
        ("first", gang(2, 2)),
        ("second", gang(3, 3)),
        ("single", json!({})),
    ]);
    assert_eq!(wanted(&world), "first first single");
    assert_eq!(
        world.reason("second"),
        "waiting for another gang's pods to start"
    );
    world.join_launched();
    assert_eq!(wanted(&world), "first first second second second single");
}

#[test]
fn a_pod_that_ends_before_its_gang_starts_replaces_them_all() {
    let mut world = with_launcher(10, &[]);
    world.submit(&[("g", gang(2, 2))]);
    let before: Vec<_> = world
        .engine
        .launches()
        .iter()
        .map(|launch| launch.executor)
        .collect();
    let evicted = Failure::new(FailureKind::ExecutorLost, "evicted");
    world
        .engine
        .launch_changed(before[1], LaunchState::Ended(evicted), world.now);
    world.turn();
    assert_eq!(world.engine.take_changes().revoked, before);
    assert_eq!(wanted(&world), "g g");
}

#[test]
fn a_gang_that_lost_a_pod_goes_on_with_its_fewest_on_the_standing_executors() {
    let mut world = with_launcher(10, &[1, 1]);
    world.submit(&[("g", gang(3, 2))]);
    assert_eq!(wanted(&world), "g g g");
    let evicted = Failure::new(FailureKind::ExecutorLost, "evicted");
    world.engine.launch_changed(
        world.engine.launches()[0].executor,
        LaunchState::Ended(evicted),
        world.now,
    );
    world.turn();
    assert_eq!(
        (world.running().matches('e').count(), wanted(&world)),
        (2, String::new())
    );
}

#[test]
fn a_task_that_has_outgrown_the_standing_executors_leaves_the_rest_of_its_sweep_to_them() {
    let mut world = with_launcher(1, &[]);
    world.submit(&[(
        "s",
        json!({"resources": {"memory": GIB}, "retries": one_retry(), "sweep": sweep(3)}),
    )]);
    world.join_launched();
    world.end("s", out_of_memory());
    world.launch_limit = Some(10);
    world.join("small", json!({"capacity": {"memory": GIB}}));
    world.turn();
    assert_eq!(
        (world.running(), wanted(&world)),
        ("s@small".into(), "s".into())
    );
}

#[test]
fn a_task_that_waits_on_the_limit_names_it() {
    let mut world = with_launcher(1, &[]);
    world.submit(&[
        ("first", json!({})),
        ("second", json!({"image": "trainer"})),
        ("wide", gang(2, 2)),
    ]);
    assert_eq!(
        ["second", "wide"].map(|step| world.reason(step)),
        [
            "waiting for other Kubernetes Jobs to end, since --kubernetes-max-jobs is 1",
            "needs 2 Kubernetes Jobs at once, but --kubernetes-max-jobs is 1"
        ]
    );
}
