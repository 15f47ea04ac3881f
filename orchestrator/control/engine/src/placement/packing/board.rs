//! The executors' room during one round, and what has been booked in it.

use std::{
    cmp::Reverse,
    collections::{BinaryHeap, HashSet, VecDeque},
    rc::Rc,
};

use jiff::Timestamp;

use crate::amount::Amount;

/// Executors are named by their position in what it was made from, and bookings by their order.
pub(crate) struct Board {
    pub(super) rooms: Vec<Room>,
    pub(super) bookings: Vec<Booking>,
    pub(super) running: Vec<Running>,
    free_cpu: u64,
}

pub(super) struct Room {
    pub(super) capacity: Amount,
    /// What may be booked.
    pub(super) now: Amount,
    /// What will be left once the tasks that are leaving have gone, and those who wait for that
    /// have come. A task that preempts draws on this, so it neither preempts twice nor idles what
    /// is free already.
    pub(super) soon: Amount,
    /// Positions in [`Board::running`].
    pub(super) running: Vec<usize>,
    /// A task waits for more than it has, so whatever is freed here may be that task's.
    pub(super) reserved: bool,
}

/// A running task.
pub(crate) struct Running {
    pub(crate) each: Amount,
    /// An executor for each rank that still runs.
    pub(crate) seats: Vec<usize>,
    pub(crate) priority: i32,
    pub(crate) since: Timestamp,
    /// It is being stopped already.
    pub(crate) leaving: bool,
}

/// What a task asks for.
#[derive(Clone)]
pub(crate) struct Request {
    pub(crate) each: Amount,
    pub(crate) ranks: usize,
    /// Shared between requests that have the same.
    pub(crate) choices: Rc<[Choice]>,
    pub(crate) priority: i32,
}

/// An executor that a task may use.
#[derive(Clone, Copy)]
pub(crate) struct Choice {
    pub(crate) executor: usize,
    /// How many of the task's preferred labels it lacks.
    pub(crate) missed: u32,
}

pub(super) struct Booking {
    pub(super) request: Request,
    /// An executor for each rank.
    pub(super) seats: Vec<usize>,
}

impl Board {
    /// Takes each executor's capacity, and what is free of it.
    pub(crate) fn new(executors: impl Iterator<Item = (Amount, Amount)>) -> Self {
        let room = |(capacity, now): (Amount, Amount)| Room {
            capacity,
            soon: now.clone(),
            now,
            running: Vec::new(),
            reserved: false,
        };
        let rooms: Vec<Room> = executors.map(room).collect();
        let free_cpu = rooms.iter().map(|room| room.now.cpu).sum();
        Self {
            rooms,
            bookings: Vec::new(),
            running: Vec::new(),
            free_cpu,
        }
    }

    pub(crate) fn is_full(&self) -> bool {
        self.free_cpu == 0
    }

    /// Books every rank or none. A gang is spread over the executors that it likes best.
    pub(crate) fn book(&mut self, request: &Request) -> bool {
        let Some(seats) = self.free_seats(request) else {
            return false;
        };
        for &executor in &seats {
            self.occupy(executor, &request.each);
        }
        let request = request.clone();
        self.bookings.push(Booking { request, seats });
        true
    }

    /// Keeps later requests out of the room that this one is nearest to having, so that it can only
    /// come nearer.
    ///
    /// An executor is reserved for one task at most, which bounds what stands idle on it.
    pub(crate) fn reserve(&mut self, request: &Request) -> bool {
        let each = &request.each;
        let seats = pick_seats(request, |choice, taken| {
            let room = &self.rooms[choice.executor];
            if room.reserved || room.capacity.holds(each) <= taken {
                return None;
            }
            let lack = room.soon.lack(each, taken + 1) - room.soon.lack(each, taken);
            Some((lack, choice.missed, taken))
        });
        for &executor in seats.iter().flatten() {
            self.promise(executor, each);
            self.rooms[executor].reserved = true;
        }
        seats.is_some()
    }

    /// The executors of each booking's ranks.
    pub(crate) fn seats(&self) -> impl Iterator<Item = &[usize]> {
        self.bookings.iter().map(|booking| &booking.seats[..])
    }

    pub(super) fn occupy(&mut self, executor: usize, each: &Amount) {
        let room = &mut self.rooms[executor];
        room.now.remove(each);
        room.soon.remove(each);
        self.free_cpu -= each.cpu;
    }

    pub(super) fn vacate(&mut self, executor: usize, each: &Amount) {
        let room = &mut self.rooms[executor];
        room.now.add(each);
        room.soon.add(each);
        self.free_cpu += each.cpu;
    }

    /// Sets room aside for a task that cannot start yet, taking first from what is being freed.
    pub(super) fn promise(&mut self, executor: usize, each: &Amount) {
        let room = &mut self.rooms[executor];
        let before = room.now.cpu;
        room.soon.remove(each);
        room.now.limit_to(&room.soon);
        self.free_cpu -= before - room.now.cpu;
    }

    fn free_seats(&mut self, request: &Request) -> Option<Vec<usize>> {
        let each = &request.each;
        if request.ranks > 1 {
            return pick_seats(request, |choice, taken| {
                let now = &self.rooms[choice.executor].now;
                (now.holds(each) > taken).then_some((choice.missed, taken, Reverse(now.cpu)))
            });
        }
        let free = |choice: &Choice| &self.rooms[choice.executor].now;
        let open = request.choices.iter().filter(|it| free(it).covers(each));
        match open.min_by_key(|it| (it.missed, Reverse(free(it).cpu))) {
            Some(best) => Some(vec![best.executor]),
            None => Some(vec![self.make_way(request)?]),
        }
    }

    /// Frees a seat by moving earlier bookings of the same size along to other executors that they
    /// may use: an augmenting path, found breadth first. So a choosy task is not refused a seat
    /// that an easy one took.
    fn make_way(&mut self, request: &Request) -> Option<usize> {
        let each = &request.each;
        if self.bookings.is_empty() || !self.rooms.iter().any(|room| room.now.covers(each)) {
            return None;
        }
        let mut movable = vec![Vec::new(); self.rooms.len()];
        for (index, booking) in self.bookings.iter().enumerate() {
            if booking.request.ranks == 1 && booking.request.each == *each {
                movable[booking.seats[0]].push(index);
            }
        }
        // For each executor reached, the booking that would move to it; none for the request's own.
        let mut arrivals: Vec<Option<Option<usize>>> = vec![None; self.rooms.len()];
        let mut followed = HashSet::new();
        let mut movers = VecDeque::from([None]);
        let mut free = 'search: loop {
            let mover: Option<usize> = movers.pop_front()?;
            let choices = match mover {
                Some(index) => &self.bookings[index].request.choices,
                None => &request.choices,
            };
            if !followed.insert(choices.as_ptr()) {
                continue;
            }
            for &Choice { executor, .. } in choices.iter() {
                if arrivals[executor].is_none() {
                    arrivals[executor] = Some(mover);
                    if self.rooms[executor].now.covers(each) {
                        break 'search executor;
                    }
                    movers.extend(movable[executor].iter().copied().map(Some));
                }
            }
        };
        while let Some(index) = arrivals[free].flatten() {
            self.occupy(free, each);
            free = std::mem::replace(&mut self.bookings[index].seats[0], free);
            self.vacate(free, each);
        }
        Some(free)
    }
}

/// Gives one rank after another the executor with the least `rating`, which is told how many ranks
/// that executor has been given, and is `None` once it can take no more. An executor's ranks are
/// consecutive.
fn pick_seats<R: Ord>(
    request: &Request,
    rating: impl Fn(Choice, u64) -> Option<R>,
) -> Option<Vec<usize>> {
    let offer = |index: usize, taken| {
        let rating = rating(request.choices[index], taken)?;
        Some(Reverse((rating, index, taken)))
    };
    let choices = 0..request.choices.len();
    let mut offers: BinaryHeap<_> = choices.filter_map(|index| offer(index, 0)).collect();
    let mut seats = Vec::new();
    while seats.len() < request.ranks {
        let Reverse((_, index, taken)) = offers.pop()?;
        seats.push(request.choices[index].executor);
        offers.extend(offer(index, taken + 1));
    }
    seats.sort_unstable();
    Some(seats)
}
