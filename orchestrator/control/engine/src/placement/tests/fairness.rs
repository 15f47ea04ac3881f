//! Nothing starves, though smaller work never stops coming.

use proptest::{
    collection::vec,
    prelude::*,
    test_runner::{Config, RngSeed},
};
use serde_json::json;

use super::{
    gang,
    world::{World, sweep},
};

proptest! {
    #![proptest_config(Config { cases: 60, rng_seed: RngSeed::Fixed(2), failure_persistence: None, ..Config::default() })]

    /// Attempts end oldest first, so after as many as there are cpu, all that was running has
    /// ended.
    #[test]
    fn whatever_fits_starts_within_two_generations_of_tasks(
        cpus in vec(1..5u32, 1..4),
        kind in 0..3,
        hogs in 1..3,
        arrivals in vec(0..3, 24),
    ) {
        let mut world = World::with_cpu(&cpus);
        let (largest, all) = (*cpus.iter().max().unwrap(), cpus.iter().sum::<u32>());
        world.submit(&[("impossible", json!({"resources": {"cpu": 99}}))]);
        for _ in 0..hogs {
            world.submit(&[("sweep", json!({"sweep": sweep(60)}))]);
        }
        let keys = match kind {
            0 => json!({}),
            1 => json!({"resources": {"cpu": largest}}),
            _ => gang(all, all),
        };
        world.submit(&[("subject", keys)]);

        let mut arrivals = arrivals.into_iter().cycle();
        for _ in 0..2 * all + 2 {
            if world.running().contains("subject") {
                break;
            }
            for _ in 0..arrivals.next().unwrap() {
                world.submit(&[("small", json!({}))]);
            }
            let (.., oldest) = world.attempts().remove(0);
            world.succeed(&oldest);
        }
        prop_assert!(world.running().contains("subject"), "{}", world.running());
    }
}

#[test]
fn a_short_chain_keeps_its_place_beside_a_big_sweep() {
    let mut world = World::with_cpu(&[2]);
    world.submit(&[("sweep", json!({"sweep": sweep(100)}))]);
    world.submit(&[("a", json!({})), ("b", json!({"after": [0]}))]);
    world.succeed("sweep");
    world.succeed("a");
    assert_eq!(world.running(), "b@e0 sweep@e0");
}

#[test]
fn a_reservation_keeps_only_what_its_task_needs() {
    let mut world = World::default();
    world.join("e0", json!({"capacity": {"cpu": 4, "other": {"gpu": 1}}}));
    for _ in 0..5 {
        world.submit(&[("gpu", json!({"resources": {"other": {"gpu": 1}}}))]);
    }
    world.submit(&[("plain", json!({"sweep": sweep(9)}))]);
    assert_eq!(world.running(), "gpu@e0 plain@e0 plain@e0");
}
