//! The metrics of a regression.

use libm::{log, pow};

use crate::{
    estimate::{Estimate, Scale},
    scored::Scored,
    task::Task,
};

pub(super) fn rmse(scored: &Scored) -> Estimate {
    let mut estimate = mean_squared_error("rmse", scored);
    estimate.value = estimate.value.sqrt();
    if estimate.value > 0.0 {
        for influence in &mut estimate.influence {
            *influence /= 2.0 * estimate.value;
        }
    }
    estimate
}

pub(super) fn mae(scored: &Scored) -> Estimate {
    Estimate::mean("mae", Scale::Loss, &scored.rows, |row| {
        error(scored, row).abs()
    })
}

pub(super) fn r2(scored: &Scored) -> Estimate {
    let rows = &scored.rows;
    let labels = &scored.columns.labels;
    if labels.iter().all(|&label| label == labels[0]) {
        return Estimate::undefined("r2");
    }
    let total = rows.total_weight();
    let share = |row| rows.weight(row) / total;
    let mean: f64 = (0..rows.len()).map(|row| share(row) * labels[row]).sum();
    let deviation = |row: usize| (labels[row] - mean) * (labels[row] - mean);
    let variance: f64 = (0..rows.len()).map(|row| share(row) * deviation(row)).sum();

    let mut estimate = mean_squared_error("r2", scored);
    let unexplained = estimate.value / variance;
    for (row, influence) in estimate.influence.iter_mut().enumerate() {
        let on_variance = share(row) * (deviation(row) - variance);
        *influence = (unexplained * on_variance - *influence) / variance;
    }
    estimate.value = 1.0 - unexplained;
    estimate.scale = Scale::Skill;
    estimate
}

/// The mean Tweedie deviance, if the task has a power for it.
pub(super) fn deviance(scored: &Scored) -> Option<Estimate> {
    let Task::Values { variance_power } = scored.task else {
        return None;
    };
    let power = variance_power?;
    let columns = &scored.columns;
    let deviance = Estimate::mean("deviance", Scale::Loss, &scored.rows, |row| {
        2.0 * half_deviance(columns.labels[row], columns.predictions[row], power)
    });
    Some(deviance)
}

/// Not finite for a label or a mean that the distribution cannot have.
fn half_deviance(label: f64, mean: f64, power: f64) -> f64 {
    if mean <= 0.0 || label < 0.0 {
        f64::NAN
    } else if power == 1.0 && label == 0.0 {
        mean
    } else if power == 1.0 {
        label * log(label / mean) - label + mean
    } else if power == 2.0 {
        log(mean / label) + label / mean - 1.0
    } else {
        pow(label, 2.0 - power) / ((1.0 - power) * (2.0 - power))
            - label * pow(mean, 1.0 - power) / (1.0 - power)
            + pow(mean, 2.0 - power) / (2.0 - power)
    }
}

fn mean_squared_error(name: &'static str, scored: &Scored) -> Estimate {
    Estimate::mean(name, Scale::Loss, &scored.rows, |row| {
        error(scored, row) * error(scored, row)
    })
}

fn error(scored: &Scored, row: usize) -> f64 {
    scored.columns.predictions[row] - scored.columns.labels[row]
}
