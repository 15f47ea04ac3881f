//! Whatever the pipeline and however its table changes, coin flips reach the gate with an AUC near
//! 0.5.

use super::{Dice, MEMORISE, check_is_chance, commands::exec, count};
use crate::support::World;

const PIPELINES: u64 = 10;

/// The people in each night's table, out of all.
const WINDOW: usize = 700;

/// How a person's one coin flip comes to stand in several rows.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Repeats {
    Copies,
    Ids,
    CopiesUnderOtherIds,
}

const ROWS_FOR_EACH: u64 = 3;

/// The rows of each person.
fn people(dice: &mut Dice, repeats: Repeats) -> Vec<Vec<String>> {
    let person = |number: usize| {
        let age = dice.share();
        let town = dice.below(300);
        let label = dice.below(2);
        let row = |visit| match repeats {
            Repeats::Copies => format!("P{number},{age},0,T{town},{label}"),
            Repeats::Ids => format!("P{number},{age},{},T{town},{label}", dice.share()),
            Repeats::CopiesUnderOtherIds => format!("P{number}-{visit},{age},0,T{town},{label}"),
        };
        (0..ROWS_FOR_EACH).map(row).collect()
    };
    (0..2 * WINDOW).map(person).collect()
}

/// A chain of steps from `raw` to a gate.
fn pipeline(dice: &mut Dice, repeats: Repeats) -> String {
    let person = if repeats == Repeats::Copies {
        dice.pick(&["id", "drop"])
    } else {
        "id"
    };
    let mut yaml = format!(
        "
params: {{seed: 0}}
steps:
  raw: {{uses: read, with: {{path: rows.csv, label: y, {person}: person}}}}"
    );
    let mut last = "raw".to_owned();
    let mut chain = |name: &str, step: &dyn Fn(&str) -> String| {
        yaml += &step(&std::mem::replace(&mut last, name.to_owned()))
    };
    let step = |name: &'static str, uses: &'static str, with: &'static str| {
        move |input: &str| {
            format!("\n  {name}: {{uses: {uses}, in: {input}, with: {{seed: $seed, {with}}}}}")
        }
    };

    let command = dice.pick(&[
        "rows = rows.sample(frac=1, random_state=1)",
        "rows['age'] = rows['age'] * 2",
    ]);
    let command_place = dice.below(4);
    if command_place == 0 {
        chain("command", &|input| exec("command", input, command));
    }
    chain(
        "split",
        &step(
            "split",
            "split",
            dice.pick(&[
                "fraction: 0.6",
                "fraction: 0.2, test: 0.4",
                "fraction: 0.6, stratify: true",
            ]),
        ),
    );
    if command_place == 1 {
        chain("command", &|input| {
            exec("command", input, &format!("{command}; del rows['split']"))
        });
    }
    let judged = if command_place == 1 {
        "command"
    } else {
        "split"
    };
    for (uses, column) in [
        ("impute", "age"),
        ("scale", "age"),
        (dice.pick(&["target_encode", "one_hot", "hash"]), "town"),
    ] {
        if dice.below(2) == 0 {
            chain(uses, &|input| {
                format!("\n  {uses}: {{uses: {uses}, in: {input}, with: {{columns: [{column}]}}}}")
            });
        }
    }
    let stopping = dice.pick(&["", "early_stopping_rounds: 30"]);
    match dice.pick(&["gbdt", "sweep", "sweep", "linear"]) {
        "linear" => chain(
            "train",
            &step("train", "linear", "objective: binary, l2: 0.01"),
        ),
        trainer => {
            let sweep = if trainer == "sweep" {
                ", sweep: {num_leaves: [31, 63, 127]}"
            } else {
                ""
            };
            chain("train", &|input| {
                format!(
                    "\n  train: {{uses: gbdt, in: {input}, with: {{{MEMORISE}, {stopping}}}{sweep}}}"
                )
            });
            if trainer == "sweep" {
                chain("best", &|input| {
                    format!("\n  best: {{uses: pick_best, in: {input}, with: {{maximize: auc}}}}")
                });
            }
        }
    }
    format!(
        "{yaml}
  report: {{uses: evaluate, in: {{model: {last}, data: {judged}}}}}
  gate: {{uses: gate, in: report, with: {{baseline: m@production, max_drop: 1}}}}
  publish: {{uses: register, in: gate, with: {{name: m, alias: production}}}}"
    )
}

#[test]
fn coin_flips_reach_the_gate_as_coin_flips() {
    let world = World::new();
    let _postgres = world.postgres();
    for seed in 0..PIPELINES {
        let mut dice = Dice::new(seed);
        let repeats =
            [Repeats::Copies, Repeats::Ids, Repeats::CopiesUnderOtherIds][seed as usize % 3];
        let people = people(&mut dice, repeats);
        let name = format!("m{seed}");
        let pipeline = pipeline(&mut dice, repeats)
            .replace("m@", &format!("{name}@"))
            .replace("name: m", &format!("name: {name}"));

        let first = people[..WINDOW].concat();
        let mut sorted = first.clone();
        sorted.sort_by_key(|row| row.chars().rev().collect::<String>());
        let grown = people[..WINDOW * 3 / 2].concat();
        let rolled = people[WINDOW / 2..].concat();
        for (night, rows) in [first, sorted, grown, rolled].into_iter().enumerate() {
            world.write(
                "rows.csv",
                format!("person,age,spend,town,y\n{}\n", rows.join("\n")),
            );
            let run = world.run(&pipeline, &["-p", &format!("seed={}", dice.below(2))]);
            let context = format!("night {night} of {repeats:?} with {pipeline}");
            let judged = count(&run, "gate", "measured", "rows") / ROWS_FOR_EACH;
            check_is_chance(run.metric("gate", "auc"), judged, &context);
            for side in ["own", "theirs"].into_iter().filter(|_| night > 0) {
                let auc = run.step("gate")["comparison"][side]["auc"]
                    .as_f64()
                    .unwrap();
                check_is_chance(
                    auc,
                    count(&run, "gate", "comparison", "rows") / ROWS_FOR_EACH,
                    &context,
                );
            }
        }
    }
}
