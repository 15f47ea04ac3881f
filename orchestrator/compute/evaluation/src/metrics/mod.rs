//! Which metrics each task has.

mod areas;
mod classes;
mod ndcg;
mod values;

use crate::{estimate::Estimate, scored::Scored, task::Task};

/// Works out one metric, or those that share their work. It gives none if they do not apply.
type Kernel = fn(&Scored) -> Vec<Estimate>;

const OF_CLASSES: &[Kernel] = &[
    areas::auc_and_average_precision,
    |scored| vec![classes::logloss(scored)],
    |scored| vec![classes::accuracy(scored)],
    |scored| vec![classes::PRECISION.estimate(scored)],
    |scored| vec![classes::RECALL.estimate(scored)],
    |scored| vec![classes::F1.estimate(scored)],
    |scored| Vec::from_iter(classes::cost(scored)),
];

const OF_VALUES: &[Kernel] = &[
    |scored| vec![values::rmse(scored)],
    |scored| vec![values::mae(scored)],
    |scored| vec![values::r2(scored)],
    |scored| Vec::from_iter(values::deviance(scored)),
];

const OF_RANKINGS: &[Kernel] = &[|scored| Vec::from_iter(ndcg::ndcg(scored))];

/// Each is made when it is asked for, since it holds a number for every row.
pub(crate) fn estimates(scored: &Scored) -> impl Iterator<Item = Estimate> {
    let kernels = match scored.task {
        Task::Binary { .. } | Task::Multiclass { .. } => OF_CLASSES,
        Task::Values { .. } => OF_VALUES,
        Task::Ranking { .. } => OF_RANKINGS,
    };
    kernels.iter().flat_map(move |kernel| kernel(scored))
}
