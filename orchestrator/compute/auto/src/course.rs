//! Trains the portfolio's members in order, for as long as the budget lasts.

use millrace_learn::Error;
use serde::{Deserialize, Serialize};

use crate::{
    effort::{Effort, Size},
    interactions,
    member::{Member, linear, trees},
    portfolio::{Entry, Recipe, portfolio},
    study::Study,
};

/// The first byte of a checkpoint.
const CHECKPOINT_VERSION: u8 = 1;
/// The shares of the budget that the pilot, other trees and a linear member may take.
const PILOT_SHARE: f64 = 0.2;
const TREES_SHARE: f64 = 0.4;
const LINEAR_SHARE: f64 = 0.25;
/// Trees that cannot be afforded at their own rate learn up to so much faster.
const MAX_HASTE: f64 = 2.0;

/// For each entry of the portfolio so far, its member, unless it could not be afforded. A checkpoint
/// holds this.
#[derive(Default, Serialize, Deserialize)]
struct Progress(Vec<Option<Member>>);

struct Course<'a> {
    effort: Effort,
    size: Size,
    seed: i64,
    members: &'a [Option<Member>],
}

/// Returns each entry's name, with its member if it was trained.
pub(crate) fn train_members(
    study: &mut Study<'_>,
    effort: Effort,
    size: Size,
    seed: i64,
) -> Result<Vec<(&'static str, Option<Member>)>, Error> {
    let entries = portfolio(effort);
    let monitor = study.session.monitor;
    let mut progress = Progress::resume(study);
    for (index, entry) in entries.iter().enumerate() {
        if index == progress.0.len() {
            let course = Course {
                effort,
                size,
                seed,
                members: &progress.0,
            };
            let member = course.train(study, entry)?;
            monitor.note(&describe(study, entry, member.as_ref()));
            progress.0.push(member);
            if monitor.checkpoint_due() {
                let bytes = postcard::to_extend(&progress, vec![CHECKPOINT_VERSION]);
                monitor.save_checkpoint(index + 1, bytes.expect("members are plain data"))?;
            }
        }
        if let [Some(pilot), linear] = &progress.0[..=index]
            && effort != Effort::Quick
        {
            let keys = interactions::find(study, pilot, linear.as_ref());
            study.add_tallies(&keys);
        }
    }
    Ok(entries.iter().map(|it| it.name).zip(progress.0).collect())
}

impl Progress {
    /// Starting afresh gives the same model, so a checkpoint that cannot be read is passed over.
    fn resume(study: &Study<'_>) -> Self {
        let Some([CHECKPOINT_VERSION, bytes @ ..]) = study.session.checkpoint else {
            return Self::default();
        };
        let progress: Self = postcard::from_bytes(bytes).unwrap_or_default();
        let note = format!(
            "resuming from the checkpoint at member {}",
            progress.0.len()
        );
        study.session.monitor.note(&note);
        progress
    }
}

impl Course<'_> {
    fn train(&self, study: &Study<'_>, entry: &Entry) -> Result<Option<Member>, Error> {
        let budget = self.effort.budget(self.size);
        let spent: f64 = self.members.iter().flatten().map(|it| it.work).sum();
        let left = budget - spent;
        match entry.recipe {
            Recipe::Linear(recipe) => {
                let expected = recipe.expected_work(study, self.size);
                let is_affordable = expected <= left.min(LINEAR_SHARE * budget)
                    && recipe.fits_in_memory(study, self.size);
                is_affordable
                    .then(|| linear::train(study, recipe, self.size))
                    .transpose()
            }
            Recipe::Trees(recipe) => {
                let lesson = self.lesson(recipe, budget, left);
                lesson.map(|it| trees::train(study, &it)).transpose()
            }
        }
    }

    /// `None` if the trees would be cut short before they had learnt much.
    fn lesson(&self, recipe: trees::Recipe, budget: f64, left: f64) -> Option<trees::Lesson<'_>> {
        let mut lesson = trees::Lesson {
            recipe,
            start: None,
            seed: self
                .seed
                .wrapping_mul(100)
                .wrapping_add(self.members.len() as i64),
            budget: left.min(TREES_SHARE * budget),
        };
        let Some(Some(pilot)) = self.members.first() else {
            let is_quick = self.effort == Effort::Quick;
            lesson.budget = if is_quick {
                budget
            } else {
                PILOT_SHARE * budget
            };
            return Some(lesson);
        };
        if self.effort == Effort::Quick {
            lesson.budget = left;
        }
        // Larger trees need fewer rounds, so the cost goes mostly by the rate.
        let expected = pilot.work * (0.18 / recipe.rate).clamp(1.0, 2.5);
        let haste = (expected / lesson.budget).max(1.0);
        if lesson.budget <= 0.0 || haste > MAX_HASTE {
            return None;
        }
        lesson.recipe.rate *= haste;
        if recipe.on_linear {
            let mut members = self.members.iter().enumerate().rev();
            lesson.start = members.find_map(|(index, member)| {
                Some((index, member.as_ref().filter(|it| !it.by_turn.is_empty())?))
            });
        }
        Some(lesson)
    }
}

fn describe(study: &Study<'_>, entry: &Entry, member: Option<&Member>) -> String {
    let name = entry.name;
    let Some(member) = member else {
        return format!("{name}: not tried, since this effort does not allow for it");
    };
    let target = &study.held_out;
    let loss = target.shown_loss(&target.above_prior(&member.held_out));
    format!("{name}: out-of-fold loss {loss:.6}")
}
