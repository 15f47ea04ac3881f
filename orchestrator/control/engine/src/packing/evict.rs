//! Choosing whom to preempt.

use std::{
    cmp::Reverse,
    collections::{BTreeMap, BTreeSet},
};

use jiff::Timestamp;

use super::{Amount, Board, Request};

/// A running task.
pub(crate) struct Tenant {
    pub(crate) each: Amount,
    /// An executor for each rank that still runs.
    pub(crate) seats: Vec<usize>,
    pub(crate) priority: i32,
    pub(crate) since: Timestamp,
    /// It is being stopped already.
    pub(crate) leaving: bool,
}

/// Evictions that have been thought of, but stand only if every rank finds a seat.
#[derive(Default)]
struct Draft {
    victims: BTreeSet<usize>,
    /// What the executors that this touches would have left.
    soon: BTreeMap<usize, Amount>,
}

impl Board {
    /// Tenants are named by the order in which they are added, which must be before any booking.
    pub(crate) fn add_tenant(&mut self, tenant: Tenant) {
        for &executor in &tenant.seats {
            let room = &mut self.rooms[executor];
            if tenant.leaving {
                room.soon.add(&tenant.each);
            }
            if room.tenants.last() != Some(&self.tenants.len()) {
                room.tenants.push(self.tenants.len());
            }
        }
        self.tenants.push(tenant);
    }

    /// Returns the tenants to stop so that every rank will fit, and keeps that room for the request. They are
    /// none if enough is being freed already. If no evictions would make room, nothing changes.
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
                let Tenant { each, seats, .. } = &self.tenants[victim];
                seats
                    .iter()
                    .for_each(|&executor| draft.soon_mut(self, executor).add(each));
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
            let tenant = &mut self.tenants[victim];
            tenant.leaving = true;
            tenant
                .seats
                .iter()
                .for_each(|&executor| self.rooms[executor].soon.add(&tenant.each));
        }
        seats
            .into_iter()
            .for_each(|executor| self.promise(executor, &request.each));
        Some(draft.victims)
    }

    /// Whom one more rank would cost on this executor: of the lowest priorities that will do, as few as a greedy
    /// search finds, and the youngest among equals.
    fn victims_on(&self, executor: usize, request: &Request, draft: &Draft) -> Option<Vec<usize>> {
        let room = &self.rooms[executor];
        let soon = draft.soon.get(&executor).unwrap_or(&room.soon);
        let lack_without = |victims: &[usize]| {
            let mut left = soon.clone();
            for tenant in victims.iter().map(|&victim| &self.tenants[victim]) {
                tenant
                    .seats
                    .iter()
                    .filter(|&&seat| seat == executor)
                    .for_each(|_| left.add(&tenant.each));
            }
            left.lack(&request.each, 1)
        };
        let yields = |index: &usize| {
            let tenant = &self.tenants[*index];
            let is_no_gain = tenant.leaving || room.reserved || draft.victims.contains(index);
            tenant.priority < request.priority && !is_no_gain
        };
        let mut candidates: Vec<usize> = room.tenants.iter().copied().filter(yields).collect();
        candidates.sort_by_key(|&index| self.harm(&[index]));
        if lack_without(&candidates) > 0 {
            return None;
        }
        while let Some(&last) = candidates.last() {
            let highest = self.tenants[last].priority;
            let lower = candidates.partition_point(|&index| self.tenants[index].priority < highest);
            if lack_without(&candidates[..lower]) > 0 {
                break;
            }
            candidates.truncate(lower);
        }

        let mut victims = Vec::new();
        while lack_without(&victims) > 0 {
            let with =
                |position: &usize| lack_without(&[&victims[..], &[candidates[*position]]].concat());
            let best = (0..candidates.len()).min_by_key(with)?;
            victims.push(candidates.remove(best));
        }
        Some(victims)
    }

    fn harm(&self, victims: &[usize]) -> impl Ord + use<> {
        let tenants = || victims.iter().map(|&victim| &self.tenants[victim]);
        let ranks: usize = tenants().map(|tenant| tenant.seats.len()).sum();
        (
            tenants().map(|tenant| tenant.priority).max(),
            ranks,
            Reverse(tenants().map(|tenant| tenant.since).min()),
        )
    }
}

impl Draft {
    fn soon_mut(&mut self, board: &Board, executor: usize) -> &mut Amount {
        self.soon
            .entry(executor)
            .or_insert_with(|| board.rooms[executor].soon.clone())
    }

    /// Lets a victim stay, if there is room for it after all.
    fn reprieve(&mut self, board: &Board, victim: usize) {
        let Tenant { each, seats, .. } = &board.tenants[victim];
        let ranks_on = |executor| seats.iter().filter(|&seat| seat == executor).count() as u64;
        if seats
            .iter()
            .all(|executor| self.soon[executor].holds(each) >= ranks_on(executor))
        {
            seats
                .iter()
                .for_each(|&executor| self.soon_mut(board, executor).remove(each));
            self.victims.remove(&victim);
        }
    }
}
