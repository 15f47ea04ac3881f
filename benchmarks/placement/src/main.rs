//! Places one batch of tasks on as many executors of one cpu, so that every choice takes a seat
//! from another task.
//!
//! Usage: bench-placement TASKS

mod cluster;

use std::{env, time::Instant};

use jiff::Timestamp;
use millrace_pipeline::ids::AttemptId;
use serde_json::{Value, json};
use uuid::Uuid;

use crate::cluster::Cluster;

const REPEATS: usize = 5;

fn main() {
    let size = env::args().nth(1).and_then(|size| size.parse().ok());
    let size = size.expect("usage: bench-placement TASKS");
    let cluster = Cluster::new(size);
    let first_fit = |_, _: &[usize]| 0;
    let best_fit = |task, free: &[usize]| {
        let cheapest = (0..free.len()).min_by_key(|&it| cluster.cost(task, free[it]));
        cheapest.unwrap()
    };
    let results = json!({
        "millrace": measure(&cluster, || through_the_engine(&cluster)),
        "first_fit": measure(&cluster, || one_at_a_time(size, first_fit)),
        "best_fit": measure(&cluster, || one_at_a_time(size, best_fit)),
    });
    println!("{results}");
}

/// `place` gives its time in seconds, and each task's executor.
fn measure(cluster: &Cluster, place: impl Fn() -> (f64, Vec<usize>)) -> Value {
    let mut runs: Vec<_> = (0..REPEATS).map(|_| place()).collect();
    runs.sort_by(|a, b| a.0.total_cmp(&b.0));
    let (seconds, seats) = &runs[REPEATS / 2];
    let mut used = seats.clone();
    used.sort_unstable();
    assert!(
        used.into_iter().eq(0..cluster.size()),
        "each executor must get one task"
    );
    let total = |of: fn(&Cluster, usize, usize) -> usize| -> usize {
        let tasks = 0..seats.len();
        tasks.map(|task| of(cluster, task, seats[task])).sum()
    };
    json!({
        "seconds": seconds,
        "cost": total(Cluster::cost),
        "missed_labels": total(Cluster::missed_labels),
        "remote_inputs": total(Cluster::remote_inputs),
    })
}

fn through_the_engine(cluster: &Cluster) -> (f64, Vec<usize>) {
    let mut engine = cluster.engine();
    let mut attempts = (0..).map(|number| AttemptId(Uuid::from_u128(number)));
    let began = Instant::now();
    engine.place(Timestamp::UNIX_EPOCH, || attempts.next().unwrap());
    let seconds = began.elapsed().as_secs_f64();
    let running = engine.runs().flat_map(|run| run.running());
    let seats = running.map(|(_, _, executor)| executor.0.as_u128() as usize);
    (seconds, seats.collect())
}

/// `choose` gives a task's position among the free executors.
fn one_at_a_time(size: usize, choose: impl Fn(usize, &[usize]) -> usize) -> (f64, Vec<usize>) {
    let began = Instant::now();
    let mut free: Vec<usize> = (0..size).collect();
    let seats = (0..size)
        .map(|task| free.remove(choose(task, &free)))
        .collect();
    (began.elapsed().as_secs_f64(), seats)
}
