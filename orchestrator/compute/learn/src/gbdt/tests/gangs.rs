//! A gang must give one worker's result, however the blocks are divided.

use std::sync::atomic::{AtomicUsize, Ordering};

use super::*;
use crate::{
    Channel, Collective, Error, Session,
    testing::{BLOCK_ROWS, Checkpoints, on_threads},
};

const QUANTILE: Objective = Objective::Quantile { alpha: 0.8 };

struct Case {
    table: Table,
    objective: Objective,
    options: Options,
    start: Option<Model>,
}

impl Case {
    /// Four blocks, the last of them short.
    fn new(objective: Objective, written: Value) -> Self {
        let options = Options {
            num_iterations: 4,
            num_leaves: 12,
            ..options(&written)
        };
        Self {
            table: Table::mixed(3 * BLOCK_ROWS + 700, objective),
            objective,
            options,
            start: None,
        }
    }

    fn train_at(
        &self,
        gang: &dyn Collective,
        starts: &[usize],
        session: Session<'_>,
    ) -> Result<Trained, Error> {
        let share = self
            .table
            .blocks(starts[gang.rank()]..starts[gang.rank() + 1], gang);
        train(
            &share.dataset(self.objective),
            &self.options,
            self.start.as_ref(),
            session,
        )
    }

    /// Rank `r` has the blocks from `starts[r]` to `starts[r + 1]`. Returns the result and the
    /// checkpoints.
    fn run(&self, starts: &[usize], checkpoint: Option<&[u8]>) -> (String, Vec<Vec<u8>>) {
        let checkpoints = Checkpoints::default();
        let results = on_threads(starts.len() - 1, |gang| {
            let session = Session {
                checkpoint,
                ..session()
            };
            let session = if gang.rank() == 0 {
                Session {
                    monitor: &checkpoints,
                    ..session
                }
            } else {
                session
            };
            let Trained {
                model,
                history,
                rounds_kept,
                gave_up,
                summary,
                warnings,
            } = self.train_at(gang, starts, session).unwrap();
            assert!(!forest(&model).trees[0].splits.is_empty());
            json!([
                model,
                history,
                rounds_kept,
                gave_up,
                summary.overall,
                summary.by_class,
                warnings
            ])
            .to_string()
        });
        assert!(
            results.iter().all(|result| *result == results[0]),
            "the ranks of {starts:?} disagree"
        );
        (results[0].clone(), checkpoints.0.into_inner().unwrap())
    }

    #[track_caller]
    fn check(&self, divisions: &[&[usize]]) {
        let alone = self.run(&[0, 4], None);
        for starts in divisions {
            assert!(
                self.run(starts, None) == alone,
                "{:?} differs when divided at {starts:?}",
                self.objective
            );
        }
    }
}

#[test]
fn every_objective_gives_one_model_for_any_gang_with_and_without_weights() {
    let others = [
        Objective::Regression,
        Objective::Huber { delta: 0.9 },
        Objective::Poisson,
        Objective::Tweedie { power: 1.5 },
        Objective::Gamma,
        Objective::Lambdarank,
    ];
    for objective in [Objective::Binary, MULTICLASS, QUANTILE]
        .into_iter()
        .chain(others)
    {
        let mut case = Case::new(objective, json!({"is_provide_training_metric": true}));
        case.check(&[&[0, 2, 4], &[0, 1, 3, 4]]);
        case.table.weights = Some(
            (0..case.table.labels.len())
                .map(|row| (noise(40, row) * 3.0) as f32)
                .collect(),
        );
        case.check(&[&[0, 0, 3, 4]]);
    }
}

#[test]
fn sampling_constraints_and_wide_bins_give_one_model_for_any_gang() {
    let cases = [
        json!({"bagging_fraction": 0.6, "bagging_freq": 2, "bin_construct_sample_cnt": 900, "seed": 5}),
        json!({"feature_fraction": 0.5, "feature_fraction_bynode": 0.5, "neg_bagging_fraction": 0.5, "bagging_freq": 1}),
        json!({"max_bin": 2000, "min_data_in_bin": 1, "min_data_per_group": 5, "cat_smooth": 1, "use_missing": false}),
        json!({"extra_trees": true, "extra_seed": 3, "path_smooth": 10, "feature_fraction_bynode": 0.8}),
        json!({"monotone_constraints": {"x0": -1}, "lambda_l1": 0.5, "max_depth": 3, "min_data_in_leaf": 300}),
    ];
    for written in cases {
        Case::new(Objective::Binary, written).check(&[&[0, 3, 4], &[0, 1, 2, 4]]);
    }
}

#[test]
fn an_empty_or_one_class_partition_changes_nothing() {
    for objective in [Objective::Binary, MULTICLASS] {
        let mut case = Case::new(objective, json!({"metric": ["auc", "pr_auc", "error"]}));
        case.table.labels[..BLOCK_ROWS].fill(1.0);
        case.check(&[&[0, 1, 4], &[0, 0, 4], &[0, 1, 1, 4], &[0, 4, 4, 4]]);
    }
}

#[test]
fn a_huge_gradient_at_one_rank_sets_the_same_units_at_all() {
    let mut case = Case::new(Objective::Regression, json!({}));
    case.table.labels[2 * BLOCK_ROWS + 1] = 1e12;
    case.table.valid_every = 0;
    case.check(&[&[0, 2, 4], &[0, 1, 2, 4]]);
}

#[test]
fn ranks_may_disagree_about_which_child_is_smaller() {
    let mut case = Case::new(Objective::Regression, json!({}));
    let place = |row: usize| row as f64 / BLOCK_ROWS as f64;
    case.table = Table::new(4 * BLOCK_ROWS, |row| {
        (2.0 * place(row)).sin() + noise(0, row)
    })
    .number(place)
    .number(|row| noise(0, row));
    case.check(&[&[0, 2, 4], &[0, 1, 3, 4]]);
}

#[test]
fn a_gang_may_have_more_ranks_than_features() {
    let mut case = Case::new(Objective::Regression, json!({}));
    case.table = Table::new(4 * BLOCK_ROWS, |row| noise(0, row)).number(|row| noise(0, row));
    case.check(&[&[0, 1, 2, 3, 4]]);
}

#[test]
fn a_gang_resumes_with_fewer_ranks_and_stops_early_where_one_worker_does() {
    let written =
        json!({"learning_rate": 1.0, "early_stopping_round": 3, "metric": ["auc", "logloss"]});
    let case = Case {
        options: options(&written),
        ..Case::new(Objective::Binary, json!({}))
    };
    let (alone, _) = case.run(&[0, 4], None);
    let (whole, checkpoints) = case.run(&[0, 1, 2, 4], None);
    assert!(whole == alone && checkpoints.len() < case.options.num_iterations);
    for (starts, done) in [
        (&[0, 2, 4][..], 2),
        (&[0, 2, 4], checkpoints.len() - 1),
        (&[0, 4], 1),
    ] {
        let (resumed, later) = case.run(starts, Some(&checkpoints[done - 1]));
        assert!(
            resumed == alone,
            "resuming at {starts:?} after {done} rounds gives another model"
        );
        assert_eq!(later.len(), checkpoints.len() - done);
    }
}

#[test]
fn a_gang_continues_from_a_model_as_one_worker_does() {
    let mut case = Case::new(MULTICLASS, json!({}));
    case.start = Some(fit(&case.table, MULTICLASS, json!({"num_iterations": 2})).model);
    case.check(&[&[0, 2, 2, 4]]);
}

/// Drops the last byte of one of the messages that a rank receives.
struct Truncating<'a> {
    gang: &'a dyn Collective,
    message: usize,
    received: AtomicUsize,
}

impl Collective for Truncating<'_> {
    fn rank(&self) -> usize {
        self.gang.rank()
    }

    fn size(&self) -> usize {
        self.gang.size()
    }

    fn send(&self, to: usize, channel: Channel, message: Vec<u8>) -> Result<(), Error> {
        self.gang.send(to, channel, message)
    }

    fn receive(&self, from: usize, channel: Channel) -> Result<Vec<u8>, Error> {
        let mut message = self.gang.receive(from, channel)?;
        if self.received.fetch_add(1, Ordering::Relaxed) == self.message {
            message.pop();
        }
        Ok(message)
    }

    fn receive_any(&self, channel: Channel) -> Result<(usize, Vec<u8>), Error> {
        self.gang.receive_any(channel)
    }
}

#[test]
fn whichever_message_is_cut_short_its_sender_is_named() {
    let written = json!({"num_iterations": 1, "num_leaves": 3, "metric": "auc"});
    let case = Case {
        options: options(&written),
        ..Case::new(Objective::Binary, json!({}))
    };
    // The first two join the subsets, which the test's table does not let fail.
    for message in 2.. {
        let mut results = on_threads(2, |gang| {
            let gang = Truncating {
                gang,
                message: if gang.rank() == 0 {
                    message
                } else {
                    usize::MAX
                },
                received: 0.into(),
            };
            (
                case.train_at(&gang, &[0, 2, 4], session()),
                gang.received.into_inner(),
            )
        });
        match results.remove(0) {
            (Err(Error::Malformed { rank: 1 }), _) => {}
            (Ok(_), received) if received == message => return assert!(received > 20),
            (other, _) => panic!("message {message} gave {:?}", other.err()),
        }
    }
}
