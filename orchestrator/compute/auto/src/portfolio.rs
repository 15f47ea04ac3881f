//! The members that are tried at each effort, the most useful first.
//!
//! They were chosen on the development tables of the `quality` benchmark, for how well they blend.

use crate::{
    effort::Effort,
    member::{
        linear,
        trees::{self, Categories, Growth},
    },
};

pub(crate) struct Entry {
    pub name: &'static str,
    pub recipe: Recipe,
}

pub(crate) enum Recipe {
    Trees(trees::Recipe),
    Linear(linear::Recipe),
}

/// The first entry is the pilot, whose cost guides the rest. The second is linear. The errors of both
/// show the interactions.
pub(crate) fn portfolio(effort: Effort) -> Vec<Entry> {
    let line = linear("linear", 0, 1.0);
    let curves = linear("additive curves", 10, 1.0);
    match effort {
        Effort::Quick => vec![
            trees(
                "random trees",
                trees::Recipe {
                    growth: Growth::Random { leaves: 24 },
                    ..PILOT
                },
            ),
            line,
            trees("symmetric trees", SYMMETRIC.at_rate(0.2)),
        ],
        Effort::Normal => vec![
            trees("small random trees", PILOT),
            line,
            trees("large random trees", LARGE_RANDOM),
            trees("symmetric trees", SYMMETRIC),
            curves,
            trees("trees on top of curves", ON_CURVES),
            trees("shallow symmetric trees", SHALLOW),
            trees("greedy trees", GREEDY.at_rate(0.08)),
        ],
        Effort::Best => vec![
            trees("small random trees", PILOT),
            line,
            trees("large random trees", LARGE_RANDOM.at_rate(0.07)),
            trees("symmetric trees", SYMMETRIC.at_rate(0.07)),
            curves,
            trees("trees on top of curves", ON_CURVES),
            trees("shallow symmetric trees", SHALLOW.at_rate(0.1)),
            trees("greedy trees", GREEDY),
            linear("fine additive curves", 24, 0.5),
            trees("random trees on top of curves", RANDOM_ON_CURVES),
        ],
    }
}

const PILOT: trees::Recipe = trees::Recipe {
    growth: Growth::Random { leaves: 16 },
    categories: Categories::Both,
    on_linear: false,
    rate: 0.2,
    least_rows: 5,
    feature_share: 1.0,
    l2: 1.0,
    bins: 63,
};

const LARGE_RANDOM: trees::Recipe = trees::Recipe {
    growth: Growth::Random { leaves: 64 },
    categories: Categories::Sets,
    rate: 0.1,
    least_rows: 2,
    feature_share: 0.33,
    ..PILOT
};

const SYMMETRIC: trees::Recipe = trees::Recipe {
    growth: Growth::Symmetric { depth: 6 },
    rate: 0.1,
    feature_share: 0.4,
    ..PILOT
};

const SHALLOW: trees::Recipe = trees::Recipe {
    growth: Growth::Symmetric { depth: 4 },
    categories: Categories::Statistics,
    rate: 0.12,
    feature_share: 0.8,
    l2: 3.0,
    bins: 200,
    ..PILOT
};

const ON_CURVES: trees::Recipe = trees::Recipe {
    growth: Growth::Greedy { leaves: 16 },
    categories: Categories::Sets,
    on_linear: true,
    rate: 0.05,
    least_rows: 10,
    feature_share: 0.3,
    ..PILOT
};

const GREEDY: trees::Recipe = trees::Recipe {
    growth: Growth::Greedy { leaves: 31 },
    categories: Categories::Sets,
    rate: 0.05,
    least_rows: 10,
    feature_share: 0.25,
    bins: 200,
    ..PILOT
};

const RANDOM_ON_CURVES: trees::Recipe = trees::Recipe {
    on_linear: true,
    rate: 0.08,
    ..PILOT
};

fn trees(name: &'static str, recipe: trees::Recipe) -> Entry {
    let recipe = Recipe::Trees(recipe);
    Entry { name, recipe }
}

fn linear(name: &'static str, knots: usize, suppleness: f32) -> Entry {
    let recipe = Recipe::Linear(linear::Recipe { knots, suppleness });
    Entry { name, recipe }
}
