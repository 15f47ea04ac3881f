//! Moving a round's bookings to where they cost least.
//!
//! A flow cannot pack tasks of different sizes, so each size is solved alone, the largest first,
//! with the others left in their seats. Gangs keep the seats that they were given. Equal tasks and
//! equal executors form classes, so a sweep is one row of the flow however long it is.

use std::{
    cmp::Reverse,
    collections::{BTreeMap, BinaryHeap},
};

use super::{
    board::{Board, Room},
    flow::{FORBIDDEN, Row, Tier, cheapest_flow},
};
use crate::amount::Amount;

/// Each of these outweighs all that those below it can add to one task. Crowding costs more than
/// remote inputs, or a whole sweep would follow its table onto one executor.
pub(super) const MISSED_LABEL: u32 = 128;
const CROWDING_STEP: u32 = 16;
pub(super) const REMOTE_INPUTS: u32 = 12;

/// Bounds the time and memory of one flow.
const MAX_BATCH: usize = 2_000;

impl Board {
    /// `inputs` gives the executors on which a booking's inputs lie, one for each part of them.
    /// Returns whether any booking moved.
    pub(crate) fn arrange(&mut self, inputs: impl Fn(usize) -> Vec<usize>) -> bool {
        if self.rooms.len() < 2 {
            return false;
        }
        let mut sizes = BTreeMap::<Amount, Vec<(usize, Vec<usize>)>>::new();
        for (index, booking) in self.bookings.iter().enumerate() {
            if booking.seats.len() == 1 {
                let tasks = sizes.entry(booking.request.each.clone()).or_default();
                tasks.push((index, inputs(index)));
            }
        }
        let mut moved = false;
        for (each, tasks) in sizes.iter().rev() {
            for batch in tasks.chunks(MAX_BATCH) {
                let cares = |(index, inputs): &(usize, Vec<usize>)| {
                    let mut choices = self.bookings[*index].request.choices.iter();
                    !inputs.is_empty() || choices.any(|choice| choice.missed > 0)
                };
                if batch.iter().any(cares) {
                    moved |= self.arrange_batch(each, batch);
                }
            }
        }
        moved
    }

    fn arrange_batch(&mut self, each: &Amount, batch: &[(usize, Vec<usize>)]) -> bool {
        for (index, _) in batch {
            self.vacate(self.bookings[*index].seats[0], each);
        }
        let open: Vec<usize> = (0..self.rooms.len())
            .filter(|&index| self.rooms[index].now.covers(each))
            .collect();
        let tasks = batch.iter();
        let mut tasks =
            classes(tasks.map(|(task, inputs)| (self.costs(*task, inputs, &open), *task)));
        let executors = classes(open.iter().enumerate().map(|(position, &executor)| {
            let costs = tasks.iter().map(|task| task.costs[position]);
            (costs.collect(), executor)
        }));

        let mut rows = Vec::new();
        for (position, class) in tasks.iter().enumerate() {
            rows.push(Row {
                supply: class.members.len() as u64,
                costs: executors.iter().map(|it| it.costs[position]).collect(),
            });
        }
        let columns = executors
            .iter()
            .map(|class| self.tiers(&class.members, each, batch.len()));
        let flow = cheapest_flow(&rows, columns.collect())
            .expect("the seats that they had are one way to place them all");

        let mut moved = false;
        for (class, taken) in executors.iter().zip(flow) {
            let mut bookings = Vec::new();
            for (row, count) in taken {
                bookings.extend(tasks[row].members.drain(..count as usize));
            }
            moved |= self.seat_among(&class.members, &bookings, each);
        }
        moved
    }

    /// Gives each booking the least crowded of these executors. Returns whether any moved.
    fn seat_among(&mut self, executors: &[usize], bookings: &[usize], each: &Amount) -> bool {
        let offer = |room: &Room, executor: usize| {
            let rating = (Reverse(room.crowding(0)), room.now.cpu);
            room.now.covers(each).then_some((rating, Reverse(executor)))
        };
        let offers = executors
            .iter()
            .filter_map(|&it| offer(&self.rooms[it], it));
        let mut offers = BinaryHeap::from_iter(offers);
        let mut moved = false;
        for &booking in bookings {
            let (_, Reverse(executor)) = offers.pop().expect("the flow kept to their places");
            self.occupy(executor, each);
            offers.extend(offer(&self.rooms[executor], executor));
            moved |= std::mem::replace(&mut self.bookings[booking].seats[0], executor) != executor;
        }
        moved
    }

    /// What a booking would cost on each of the `open` executors, apart from crowding.
    fn costs(&self, booking: usize, inputs: &[usize], open: &[usize]) -> Vec<u32> {
        let mut parts_on = vec![0; self.rooms.len()];
        for &executor in inputs {
            parts_on[executor] += 1;
        }
        let parts = inputs.len() as u32;
        let mut costs = vec![FORBIDDEN; self.rooms.len()];
        for choice in self.bookings[booking].request.choices.iter() {
            let remote =
                (REMOTE_INPUTS * (parts - parts_on[choice.executor])).div_ceil(parts.max(1));
            costs[choice.executor] = MISSED_LABEL * choice.missed + remote;
        }
        open.iter().map(|&executor| costs[executor]).collect()
    }

    /// The places that these executors have for `each`, up to `most` on any one, by the cost of
    /// their crowding.
    fn tiers(&self, executors: &[usize], each: &Amount, most: usize) -> Vec<Tier> {
        let mut places = BTreeMap::<u32, u64>::new();
        for room in executors.iter().map(|&executor| &self.rooms[executor]) {
            for earlier in 0..room.now.holds(each).min(most as u64) {
                *places.entry(room.crowding(earlier * each.cpu)).or_default() += 1;
            }
        }
        let tiers = places.into_iter();
        tiers.map(|(cost, places)| Tier { cost, places }).collect()
    }
}

impl Room {
    /// The cost of joining this executor once it has `more` cpu in use. It rises by a step whenever
    /// the share in use doubles, so tasks follow their inputs only among executors that are about
    /// as busy.
    pub(super) fn crowding(&self, more: u64) -> u32 {
        let sixty_fourths =
            ((self.capacity.cpu - self.now.cpu + more) * 64).div_ceil(self.capacity.cpu);
        CROWDING_STEP * (u64::BITS - sixty_fourths.leading_zeros())
    }
}

/// Bookings, or executors, that have the same costs.
struct Class {
    costs: Vec<u32>,
    members: Vec<usize>,
}

fn classes(members: impl Iterator<Item = (Vec<u32>, usize)>) -> Vec<Class> {
    let mut by_costs = BTreeMap::<Vec<u32>, Vec<usize>>::new();
    for (costs, member) in members {
        by_costs.entry(costs).or_default().push(member);
    }
    let classes = by_costs.into_iter();
    let mut classes = Vec::from_iter(classes.map(|(costs, members)| Class { costs, members }));
    classes.sort_unstable_by_key(|class| class.members[0]);
    classes
}
