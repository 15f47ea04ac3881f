//! Choosing whom to preempt.

use std::{
    cmp::Reverse,
    collections::{BTreeMap, BTreeSet},
};

use super::{Board, Request, Running};
use crate::amount::Amount;

/// Evictions that have been thought of, but stand only if every rank finds a seat.
#[derive(Default)]
struct Draft {
    victims: BTreeSet<usize>,
    /// What the executors that this touches would have left.
    soon: BTreeMap<usize, Amount>,
}

impl Board {
    /// Running tasks are named by the order in which they are added, which must be before any
    /// booking.
    pub(crate) fn add_running(&mut self, task: Running) {
        for &executor in &task.seats {
            let room = &mut self.rooms[executor];
            if task.leaving {
                room.soon.add(&task.each);
            }
            if room.running.last() != Some(&self.running.len()) {
                room.running.push(self.running.len());
            }
        }
        self.running.push(task);
    }

    /// Returns the tasks to stop so that every rank will fit, and keeps that room for the request.
    /// They are none if enough is being freed already. If no evictions would make room, nothing
    /// changes.
    pub(crate) fn evict_for(&mut self, request: &Request) -> Option<BTreeSet<usize>> {
        let mut draft = Draft::default();
        let mut seats = Vec::new();
        while seats.len() < request.ranks {
            let options = request.choices.iter().filter_map(|choice| {
                Some((self.victims_on(choice.executor, request, &draft)?, choice))
            });
            let (victims, choice) =
                options.min_by_key(|(victims, choice)| (self.harm(victims), choice.missed))?;
            for victim in victims {
                let Running { each, seats, .. } = &self.running[victim];
                for &executor in seats {
                    draft.soon_mut(self, executor).add(each);
                }
                draft.victims.insert(victim);
            }
            draft.soon_mut(self, choice.executor).remove(&request.each);
            seats.push(choice.executor);
        }
        // A victim that was taken for a later rank may have made an earlier one needless.
        for victim in draft.victims.clone() {
            draft.reprieve(self, victim);
        }
        for &victim in &draft.victims {
            let task = &mut self.running[victim];
            task.leaving = true;
            for &executor in &task.seats {
                self.rooms[executor].soon.add(&task.each);
            }
        }
        for executor in seats {
            self.promise(executor, &request.each);
        }
        Some(draft.victims)
    }

    /// Whom one more rank would cost on this executor: of the lowest priorities that will do, as
    /// few as a greedy search finds, and the youngest among equals.
    fn victims_on(&self, executor: usize, request: &Request, draft: &Draft) -> Option<Vec<usize>> {
        let room = &self.rooms[executor];
        let soon = draft.soon.get(&executor).unwrap_or(&room.soon);
        let lack_without = |victims: &[usize]| {
            let mut left = soon.clone();
            for task in victims.iter().map(|&victim| &self.running[victim]) {
                for _ in task.seats.iter().filter(|&&seat| seat == executor) {
                    left.add(&task.each);
                }
            }
            left.lack(&request.each, 1)
        };
        let yields = |index: &usize| {
            let task = &self.running[*index];
            let is_no_gain = task.leaving || room.reserved || draft.victims.contains(index);
            task.priority < request.priority && !is_no_gain
        };
        let mut candidates: Vec<usize> = room.running.iter().copied().filter(yields).collect();
        candidates.sort_by_key(|&index| self.harm(&[index]));
        if lack_without(&candidates) > 0 {
            return None;
        }
        while let Some(&last) = candidates.last() {
            let highest = self.running[last].priority;
            let lower = candidates.partition_point(|&index| self.running[index].priority < highest);
            if lack_without(&candidates[..lower]) > 0 {
                break;
            }
            candidates.truncate(lower);
        }

        let mut victims = Vec::new();
        while lack_without(&victims) > 0 {
            let best = (0..candidates.len()).min_by_key(|&position| {
                lack_without(&[&victims[..], &[candidates[position]]].concat())
            })?;
            victims.push(candidates.remove(best));
        }
        Some(victims)
    }

    /// Orders sets of victims, the best to stop first.
    fn harm(&self, victims: &[usize]) -> impl Ord + use<> {
        let tasks = victims.iter().map(|&victim| &self.running[victim]);
        let priority = tasks.clone().map(|task| task.priority).max();
        let ranks: usize = tasks.clone().map(|task| task.seats.len()).sum();
        let oldest = tasks.map(|task| task.since).min();
        (priority, ranks, Reverse(oldest))
    }
}

impl Draft {
    fn soon_mut(&mut self, board: &Board, executor: usize) -> &mut Amount {
        let entry = self.soon.entry(executor);
        entry.or_insert_with(|| board.rooms[executor].soon.clone())
    }

    /// Lets a victim stay, if there is room for it after all.
    fn reprieve(&mut self, board: &Board, victim: usize) {
        let Running { each, seats, .. } = &board.running[victim];
        let ranks_on = |executor| seats.iter().filter(|&seat| seat == executor).count() as u64;
        let has_room = |executor| self.soon[executor].holds(each) >= ranks_on(executor);
        if seats.iter().all(has_room) {
            for &executor in seats {
                self.soon_mut(board, executor).remove(each);
            }
            self.victims.remove(&victim);
        }
    }
}
