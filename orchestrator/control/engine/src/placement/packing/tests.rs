use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use proptest::{
    collection::vec,
    option,
    prelude::*,
    test_runner::{Config, RngSeed},
};

use super::{
    arrange::{MISSED_LABEL, REMOTE_INPUTS},
    *,
};
use crate::amount::Amount;

const EXECUTORS: usize = 4;

fn cpu(cpu: u64) -> Amount {
    Amount {
        cpu,
        ..Amount::default()
    }
}

/// `missed` is `None` where the task may not go.
fn request(each: Amount, ranks: usize, missed: &[Option<u32>]) -> Request {
    let choice = |(executor, missed): (usize, &Option<u32>)| {
        Some(Choice {
            executor,
            missed: (*missed)?,
        })
    };
    Request {
        each,
        ranks,
        choices: missed.iter().enumerate().filter_map(choice).collect(),
        priority: 0,
    }
}

fn choices() -> impl Strategy<Value = Vec<Option<u32>>> {
    vec(option::weighted(0.7, 0..3u32), EXECUTORS)
}

fn amount(most: u64) -> impl Strategy<Value = Amount> {
    (1..=most, 0..most, 0..most).prop_map(|(cpu, memory, gpu)| Amount {
        cpu,
        memory,
        other: BTreeMap::from([("gpu".to_owned(), gpu)]),
        quarantine: 0,
    })
}

/// Tasks of one cpu, each with its choices and the executors of its inputs.
struct Case {
    /// Each executor's free and busy cpu.
    executors: Vec<(u64, u64)>,
    tasks: Vec<(Vec<Option<u32>>, Vec<usize>)>,
}

impl Case {
    fn board(&self) -> Board {
        Board::new(
            self.executors
                .iter()
                .map(|&(free, busy)| (cpu(free + busy), cpu(free))),
        )
    }

    fn cost(&self, tasks: &[usize], seats: &[usize]) -> Option<u32> {
        let (board, mut taken, mut cost) = (self.board(), [0; EXECUTORS], 0);
        for (&task, &seat) in tasks.iter().zip(seats) {
            let (missed, inputs) = &self.tasks[task];
            if taken[seat] == self.executors[seat].0 {
                return None;
            }
            let remote = inputs.iter().filter(|&&input| input != seat).count();
            cost +=
                MISSED_LABEL * missed[seat]? + REMOTE_INPUTS * remote as u32 / inputs.len() as u32;
            cost += board.rooms[seat].crowding(taken[seat]);
            taken[seat] += 1;
        }
        Some(cost)
    }

    fn brute_force(&self, tasks: &[usize], seats: &mut Vec<usize>) -> Option<u32> {
        let cost = self.cost(tasks, seats)?;
        if seats.len() == tasks.len() {
            return Some(cost);
        }
        let with = |seat| {
            seats.push(seat);
            let cost = self.brute_force(tasks, seats);
            seats.pop();
            cost
        };
        (0..EXECUTORS).filter_map(with).min()
    }
}

proptest! {
    #![proptest_config(Config { cases: 400, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn equal_tasks_are_admitted_and_placed_as_brute_force_would(
        executors in vec((0..4u64, 0..3u64), EXECUTORS),
        kinds in vec((choices(), vec(0..EXECUTORS, 1..4)), 5),
        picks in vec(0..5usize, 1..8),
    ) {
        let case = Case { executors, tasks: picks.iter().map(|&kind| kinds[kind].clone()).collect() };
        let (mut board, mut admitted) = (case.board(), Vec::new());
        for (task, (missed, _)) in case.tasks.iter().enumerate() {
            let fits_somehow = case.brute_force(&[&admitted[..], &[task]].concat(), &mut Vec::new()).is_some();
            prop_assert_eq!(board.book(&request(cpu(1), 1, missed)), fits_somehow);
            admitted.extend(fits_somehow.then_some(task));
        }
        board.arrange(|booking| case.tasks[admitted[booking]].1.clone());
        let seats: Vec<usize> = board.seats().map(|seats| seats[0]).collect();
        prop_assert_eq!(case.cost(&admitted, &seats), case.brute_force(&admitted, &mut Vec::new()));
    }

    #[test]
    fn no_mix_of_sizes_gangs_and_reservations_breaks_a_constraint(
        capacities in vec(amount(7), EXECUTORS),
        sizes in vec(amount(3), 3),
        tasks in vec((0..3usize, prop_oneof![3 => Just(1usize), 1 => 2..5usize], choices(), vec(0..EXECUTORS, 0..3)), 1..14),
    ) {
        let mut board = Board::new(capacities.iter().map(|capacity| (capacity.clone(), capacity.clone())));
        let mut booked = Vec::new();
        for task @ (size, ranks, missed, _) in &tasks {
            let request = request(sizes[*size].clone(), *ranks, missed);
            if board.book(&request) {
                booked.push(task);
            } else {
                board.reserve(&request);
            }
        }
        board.arrange(|booking| booked[booking].3.clone());

        let mut used = [[0; 3]; EXECUTORS];
        let counts = |amount: &Amount| [amount.cpu, amount.memory, amount.other["gpu"]];
        for ((size, ranks, missed, _), seats) in booked.into_iter().zip(board.seats()) {
            prop_assert_eq!(seats.len(), *ranks);
            for &seat in seats {
                prop_assert!(missed[seat].is_some());
                for (kind, used) in used[seat].iter_mut().enumerate() {
                    *used += counts(&sizes[*size])[kind];
                    prop_assert!(*used <= counts(&capacities[seat])[kind]);
                }
            }
        }
    }
}

/// Full executors of four cpu. A task is its cpu, seats and priority; later ones are younger.
fn occupied(executors: usize, tasks: &[(u64, &[usize], i32)]) -> Board {
    let mut board = Board::new((0..executors).map(|_| (cpu(4), cpu(0))));
    for (second, &(each, seats, priority)) in (0..).zip(tasks) {
        let since = Timestamp::from_second(second).unwrap();
        board.add_running(Running {
            each: cpu(each),
            seats: seats.to_vec(),
            priority,
            since,
            leaving: false,
        });
    }
    board
}

fn evict(board: &mut Board, each: u64, ranks: usize) -> Option<Vec<usize>> {
    let anywhere = vec![Some(0); board.rooms.len()];
    board
        .evict_for(&request(cpu(each), ranks, &anywhere))
        .map(BTreeSet::into_iter)
        .map(Vec::from_iter)
}

#[test]
fn victims_are_of_the_lowest_priority_then_the_fewest_then_the_youngest() {
    let lowest = [(2, &[0][..], -1), (1, &[0], -2), (1, &[0], -2)];
    assert_eq!(evict(&mut occupied(1, &lowest), 2, 1), Some(vec![1, 2]));
    let fewest = [(2, &[0][..], -1), (1, &[0], -1), (1, &[0], -1)];
    assert_eq!(evict(&mut occupied(1, &fewest), 2, 1), Some(vec![0]));
    let youngest = [
        (2, &[0][..], -1),
        (2, &[1], -1),
        (2, &[1], -1),
        (2, &[0], 0),
    ];
    assert_eq!(evict(&mut occupied(2, &youngest), 2, 1), Some(vec![2]));
    let not_the_gang = [(4, &[0][..], -1), (4, &[1, 2], -1)];
    assert_eq!(evict(&mut occupied(3, &not_the_gang), 1, 1), Some(vec![0]));
}

#[test]
fn nobody_is_evicted_in_vain() {
    let mut board = occupied(2, &[(4, &[0], -1), (2, &[1], -1), (2, &[1], 0)]);
    assert_eq!(evict(&mut board, 4, 2), None);
    assert_eq!(evict(&mut board, 3, 1), Some(vec![0]));
    assert_eq!(
        evict(&mut board, 1, 1),
        Some(vec![]),
        "the first victim leaves enough"
    );
    assert_eq!(
        evict(&mut board, 1, 1),
        Some(vec![1]),
        "but not for a third"
    );

    let mut board = occupied(2, &[(1, &[0], -2), (3, &[0], -1), (4, &[1], 0)]);
    assert_eq!(
        evict(&mut board, 1, 3),
        Some(vec![1]),
        "the second victim makes room for all three ranks"
    );
}
