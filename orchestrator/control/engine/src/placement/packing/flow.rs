//! Min-cost flow from rows, which supply tasks, to columns, which have places at rising prices.
//!
//! The method is successive shortest paths with potentials, from one row at a time as in Jonker and
//! Volgenant's assignment algorithm. A search stops at the nearest free place, so most look at only
//! a few rows.

/// The cost of a pair that may not be made.
pub(super) const FORBIDDEN: u32 = u32::MAX;

const UNREACHED: i64 = i64::MAX / 4;

pub(super) struct Row {
    pub(super) supply: u64,
    /// Of one task, in each column.
    pub(super) costs: Vec<u32>,
}

/// Places in a column that cost the same, on top of the row's own cost.
#[derive(Clone, Copy, Debug)]
pub(super) struct Tier {
    pub(super) cost: u32,
    pub(super) places: u64,
}

/// For each column, its rows and how many tasks it takes of each. `None` if not all the supply can
/// be placed.
pub(super) fn cheapest_flow(
    rows: &[Row],
    columns: Vec<Vec<Tier>>,
) -> Option<Vec<Vec<(usize, u64)>>> {
    let mut network = Network {
        rows,
        columns: columns.into_iter().map(Column::new).collect(),
    };
    for (source, row) in rows.iter().enumerate() {
        let mut supply = row.supply;
        while supply > 0 {
            let path = network.shortest_path(source)?;
            supply -= network.augment(&path, supply);
        }
    }
    Some(network.columns.into_iter().map(|it| it.taken).collect())
}

struct Network<'a> {
    rows: &'a [Row],
    columns: Vec<Column>,
}

struct Column {
    /// Those with places left, the cheapest last.
    tiers: Vec<Tier>,
    taken: Vec<(usize, u64)>,
    /// The potential. Every task is in a column where its cost plus this is least.
    price: i64,
}

/// Tasks of `row` go to the column `to`, and leave `from` unless they are new.
#[derive(Clone, Copy)]
struct Move {
    row: usize,
    from: Option<usize>,
    to: usize,
}

impl Network<'_> {
    /// Dijkstra's search over reduced costs, which then raises the prices so that none of those is
    /// negative. The path's first move is the one that takes a free place.
    fn shortest_path(&mut self, source: usize) -> Option<Vec<Move>> {
        let count = self.columns.len();
        let prices: Vec<i64> = self.columns.iter().map(|column| column.price).collect();
        let mut distances = vec![UNREACHED; count];
        let mut reached_by = vec![(source, None); count];
        let mut open: Vec<usize> = (0..count).collect();
        let mut settled = Vec::new();
        let mut is_scanned = vec![false; self.rows.len()];
        is_scanned[source] = true;
        let mut to_scan = vec![(source, None, 0)];
        let mut shortest = UNREACHED;
        let mut end = None;
        loop {
            for (row, from, base) in to_scan.drain(..) {
                let costs = &self.rows[row].costs;
                for &to in &open {
                    let distance = base + i64::from(costs[to]) + prices[to];
                    if distance < distances[to] && costs[to] != FORBIDDEN {
                        distances[to] = distance;
                        reached_by[to] = (row, from);
                        let whole = distance + self.columns[to].next_cost() - prices[to];
                        if whole < shortest && !self.columns[to].tiers.is_empty() {
                            shortest = whole;
                            end = Some(to);
                        }
                    }
                }
            }
            let nearest = (0..open.len()).min_by_key(|&position| distances[open[position]]);
            let Some(nearest) = nearest.filter(|&position| distances[open[position]] < shortest)
            else {
                break;
            };
            let column = open.swap_remove(nearest);
            settled.push(column);
            for &(row, _) in &self.columns[column].taken {
                if !std::mem::replace(&mut is_scanned[row], true) {
                    let cost = i64::from(self.rows[row].costs[column]) + prices[column];
                    to_scan.push((row, Some(column), distances[column] - cost));
                }
            }
        }
        let step_to = |to: usize| {
            let (row, from) = reached_by[to];
            Move { row, from, to }
        };
        let path =
            std::iter::successors(Some(step_to(end?)), |step| step.from.map(step_to)).collect();
        for column in settled {
            self.columns[column].price += shortest - distances[column];
        }
        Some(path)
    }

    /// Sends as much of `supply` along the path as it can carry, and returns how much that is.
    fn augment(&mut self, path: &[Move], supply: u64) -> u64 {
        let movable = path
            .iter()
            .filter_map(|step| Some(*self.columns[step.from?].tasks_of(step.row)));
        let wanted = movable.fold(supply, u64::min);
        let tiers = &mut self.columns[path[0].to].tiers;
        let tier = tiers.last_mut().expect("a path ends at a free place");
        let sent = wanted.min(tier.places);
        tier.places -= sent;
        tiers.pop_if(|tier| tier.places == 0);
        for &Move { row, from, to } in path {
            *self.columns[to].tasks_of(row) += sent;
            if let Some(from) = from {
                *self.columns[from].tasks_of(row) -= sent;
                self.columns[from].taken.retain(|(_, tasks)| *tasks > 0);
            }
        }
        sent
    }
}

impl Column {
    fn new(mut tiers: Vec<Tier>) -> Self {
        tiers.retain(|tier| tier.places > 0);
        tiers.sort_by_key(|tier| std::cmp::Reverse(tier.cost));
        Self {
            price: tiers.last().map_or(0, |tier| tier.cost.into()),
            tiers,
            taken: Vec::new(),
        }
    }

    fn next_cost(&self) -> i64 {
        self.tiers.last().map_or(0, |tier| tier.cost.into())
    }

    fn tasks_of(&mut self, row: usize) -> &mut u64 {
        match self.taken.iter().position(|(taken, _)| *taken == row) {
            Some(position) => &mut self.taken[position].1,
            None => &mut self.taken.push_mut((row, 0)).1,
        }
    }
}
