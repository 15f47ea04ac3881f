use std::collections::BTreeMap;

/// Resources: what one rank needs, or what an executor has.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Amount {
    pub(crate) cpu: u64,
    pub(crate) memory: u64,
    pub(crate) other: BTreeMap<String, u64>,
    /// Room for tasks that must be kept apart from each other.
    pub(crate) quarantine: u64,
}

impl Amount {
    /// How many of `each` fit in this.
    pub(crate) fn holds(&self, each: &Self) -> u64 {
        let counts = self.beside(each).map(|(has, needed)| has / needed);
        counts.min().unwrap_or(u64::MAX)
    }

    pub(crate) fn covers(&self, each: &Self) -> bool {
        self.beside(each).all(|(has, needed)| has >= needed)
    }

    /// How far this is from holding `count` of `each`, summed over the resources in thousandths of
    /// `each`.
    pub(crate) fn lack(&self, each: &Self, count: u64) -> u64 {
        let mut lack = 0;
        for (has, needed) in self.beside(each) {
            let missing = (u128::from(needed) * u128::from(count)).saturating_sub(has.into());
            lack += (missing * 1000).div_ceil(needed.into()) as u64;
        }
        lack
    }

    pub(crate) fn add(&mut self, more: &Self) {
        self.combine(more, u64::saturating_add);
    }

    /// Stops at nothing left.
    pub(crate) fn remove(&mut self, less: &Self) {
        self.combine(less, u64::saturating_sub);
    }

    /// `most` must name every resource that this has.
    pub(crate) fn limit_to(&mut self, most: &Self) {
        self.combine(most, u64::min);
    }

    /// What this has and what `each` needs, of every resource that it needs.
    fn beside<'a>(&'a self, each: &'a Self) -> impl Iterator<Item = (u64, u64)> + 'a {
        let fixed = [
            (self.cpu, each.cpu),
            (self.memory, each.memory),
            (self.quarantine, each.quarantine),
        ];
        let other = each.other.iter();
        let other = other.map(|(name, needed)| (*self.other.get(name).unwrap_or(&0), *needed));
        let all = fixed.into_iter().chain(other);
        all.filter(|(_, needed)| *needed > 0)
    }

    fn combine(&mut self, with: &Self, operation: fn(u64, u64) -> u64) {
        self.cpu = operation(self.cpu, with.cpu);
        self.memory = operation(self.memory, with.memory);
        self.quarantine = operation(self.quarantine, with.quarantine);
        for (name, count) in &with.other {
            let own = self.other.entry(name.clone()).or_default();
            *own = operation(*own, *count);
        }
    }
}
