//! Moving a round's bookings to where they cost least.
//!
//! A flow cannot pack tasks of different sizes, so each size is solved in turn, the largest first, with the
//! others left in their seats. Gangs keep the seats that they were given.

use std::{
    cmp::Reverse,
    collections::{BTreeMap, BinaryHeap},
};

use super::{
    Amount, Board,
    board::Room,
    flow::{FORBIDDEN, Row, Tier, cheapest_flow},
};

/// Each of these outweighs all that those below it can add to one task.
pub(super) const MISSED_LABEL: u32 = 128;
const CROWDING_STEP: u32 = 16;
pub(super) const REMOTE_INPUTS: u32 = 12;

/// Bounds the time and memory of one flow.
const MAX_BATCH: usize = 2_000;

impl Board {
    /// `inputs` gives the executors on which a booking's inputs lie, one for each part of them. Returns whether
    /// any booking moved.
    pub(crate) fn arrange(&mut self, inputs: impl Fn(usize) -> Vec<usize>) -> bool {
        if self.rooms.len() < 2 {
            return false;
        }
        let mut sizes = BTreeMap::<Amount, Vec<(usize, Vec<usize>)>>::new();
        for (index, booking) in self
            .bookings
            .iter()
            .enumerate()
            .filter(|(_, booking)| booking.seats.len() == 1)
        {
            sizes
                .entry(booking.request.each.clone())
                .or_default()
                .push((index, inputs(index)));
        }
        let mut moved = false;
        for (each, tasks) in sizes.iter().rev() {
            for batch in tasks.chunks(MAX_BATCH) {
                let cares = |(index, inputs): &(usize, Vec<usize>)| {
                    !inputs.is_empty()
                        || self.bookings[*index]
                            .request
                            .choices
                            .iter()
                            .any(|choice| choice.missed > 0)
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
        let mut tasks = classes(
            batch
                .iter()
                .map(|(index, inputs)| (self.costs(*index, inputs, &open), *index)),
        );
        let column = |position: usize| tasks.iter().map(|(costs, _)| costs[position]).collect();
        let executors = classes(
            open.iter()
                .enumerate()
                .map(|(position, executor)| (column(position), *executor)),
        );

        let row = |(class, (_, members)): (usize, &(Vec<u32>, Vec<usize>))| Row {
            supply: members.len() as u64,
            costs: executors.iter().map(|(costs, _)| costs[class]).collect(),
        };
        let rows: Vec<Row> = tasks.iter().enumerate().map(row).collect();
        let columns = executors
            .iter()
            .map(|(_, members)| self.tiers(members, each, batch.len()))
            .collect();
        let flow = cheapest_flow(&rows, columns)
            .expect("the seats that they had are one way to place them all");

        let mut moved = false;
        for ((_, members), taken) in executors.iter().zip(flow) {
            let offer = |room: &Room, executor: usize| {
                room.now
                    .covers(each)
                    .then(|| (Reverse(room.crowding(0)), room.now.cpu, Reverse(executor)))
            };
            let mut offers: BinaryHeap<_> = members
                .iter()
                .filter_map(|&executor| offer(&self.rooms[executor], executor))
                .collect();
            for (class, count) in taken {
                for index in tasks[class].1.drain(..count as usize) {
                    let (.., Reverse(executor)) = offers
                        .pop()
                        .expect("a class has the places that it offered");
                    self.occupy(executor, each);
                    offers.extend(offer(&self.rooms[executor], executor));
                    moved |=
                        std::mem::replace(&mut self.bookings[index].seats[0], executor) != executor;
                }
            }
        }
        moved
    }

    /// What a booking would cost on each of the `open` executors, apart from crowding.
    fn costs(&self, booking: usize, inputs: &[usize], open: &[usize]) -> Vec<u32> {
        let mut parts_on = vec![0; self.rooms.len()];
        inputs.iter().for_each(|&executor| parts_on[executor] += 1);
        let parts = inputs.len() as u32;
        let mut costs = vec![FORBIDDEN; self.rooms.len()];
        for choice in self.bookings[booking].request.choices.iter() {
            let remote =
                (REMOTE_INPUTS * (parts - parts_on[choice.executor])).div_ceil(parts.max(1));
            costs[choice.executor] = MISSED_LABEL * choice.missed + remote;
        }
        open.iter().map(|&executor| costs[executor]).collect()
    }

    /// The places that these executors have for `each`, up to `most` on any one, by the cost of their crowding.
    fn tiers(&self, executors: &[usize], each: &Amount, most: usize) -> Vec<Tier> {
        let mut places = BTreeMap::<u32, u64>::new();
        for room in executors.iter().map(|&executor| &self.rooms[executor]) {
            for earlier in 0..room.now.holds(each).min(most as u64) {
                *places.entry(room.crowding(earlier * each.cpu)).or_default() += 1;
            }
        }
        places
            .into_iter()
            .map(|(cost, places)| Tier { cost, places })
            .collect()
    }
}

impl Room {
    /// The cost of joining this executor once it has `more` cpu in use. It rises by a step whenever the share in
    /// use doubles, so tasks follow their inputs only among executors that are about as busy.
    pub(super) fn crowding(&self, more: u64) -> u32 {
        let sixty_fourths =
            ((self.capacity.cpu - self.now.cpu + more) * 64).div_ceil(self.capacity.cpu);
        CROWDING_STEP * (u64::BITS - sixty_fourths.leading_zeros())
    }
}

/// Gathers the members that have the same costs.
fn classes(members: impl Iterator<Item = (Vec<u32>, usize)>) -> Vec<(Vec<u32>, Vec<usize>)> {
    let mut classes = BTreeMap::<Vec<u32>, Vec<usize>>::new();
    for (costs, member) in members {
        classes.entry(costs).or_default().push(member);
    }
    let mut classes: Vec<_> = classes.into_iter().collect();
    classes.sort_unstable_by_key(|(_, members)| members[0]);
    classes
}
