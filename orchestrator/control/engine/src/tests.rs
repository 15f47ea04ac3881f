//! What one turn may do, and how large a run may be.

use std::{collections::BTreeSet, sync::Arc};

use expect_test::expect;
use jiff::Timestamp;
use millrace_contract::{Digest, Options, Output, implied};
use millrace_pipeline::{
    ids::{AttemptId, ExecutorId, RunId, StoreId},
    plan::Files,
    run_limits::MAX_RUN_BYTES,
};
use serde_json::{Value, json};
use uuid::Uuid;

use super::{budget::ROW, *};

const NOW: Timestamp = Timestamp::UNIX_EPOCH;

/// About ten small tasks.
const BUDGET: usize = 20 * ROW;

/// Each step is its keys as a plan has them, and is named `s0`, `s1` and so on.
fn run(id: u128, steps: &[Value]) -> Run {
    let work = json!({"implementation": {"builtin": "noop"}, "version": "1", "cache": "by_inputs"});
    let step = |(index, keys): (usize, &Value)| {
        let mut step = json!({"name": format!("s{index}"), "uses": "", "action": {"worker": work}});
        step.as_object_mut()
            .unwrap()
            .extend(keys.as_object().unwrap().clone());
        step
    };
    let plan = json!({"name": "test", "params": {}, "steps": Vec::from_iter(steps.iter().enumerate().map(step))});
    let spec = RunSpec {
        id: RunId(Uuid::from_u128(id)),
        plan: serde_json::from_value(plan).unwrap(),
        store: StoreId(Uuid::nil()),
        files: Arc::new(Files::Local {
            base: String::new(),
        }),
        no_cache: false,
        fresh: BTreeSet::new(),
        queue: None,
        created_at: NOW,
        scheduled_for: NOW,
        trace: None,
    };
    Run::new(spec, None)
}

fn sweep(tasks: usize) -> Value {
    json!({"sweep": [{"option": "n", "values": {"list": Vec::from_iter(0..tasks)}}]})
}

fn engine_with(run: Run) -> Engine {
    let mut engine = Engine::default().with_budget(BUDGET);
    engine.admit(run);
    engine
}

/// Every task finds `cached` in the cache.
fn turn(engine: &mut Engine, cached: Option<&Output>) -> Changes {
    loop {
        let questions = engine.advance(NOW);
        if questions.is_empty() {
            return engine.take_changes();
        }
        for (task, _) in questions {
            match cached {
                Some(output) => engine.answer_from_cache(task, Arc::new(output.clone()), NOW),
                None => engine.answer(task, Ok(None), NOW),
            }
        }
    }
}

/// Takes turns until nothing is left to do.
fn turns(engine: &mut Engine, cached: Option<&Output>) -> Vec<RunChanges> {
    let mut all = turn(engine, cached).runs;
    while engine.has_backlog() {
        all.extend(turn(engine, cached).runs);
    }
    all
}

fn with_json(json: Value) -> Output {
    Output {
        json: Some(json),
        ..Output::default()
    }
}

#[test]
fn a_small_run_is_served_in_its_first_turn_while_a_large_one_goes_on() {
    let mut engine = engine_with(run(1, &[sweep(1000)]));
    turn(&mut engine, None);
    engine.admit(run(2, &[json!({})]));
    turn(&mut engine, None);
    let ready: Vec<usize> = engine.runs().map(|run| run.ready().count()).collect();
    assert!(matches!(ready[..], [1..=10, 1]), "{ready:?}");
}

#[test]
fn no_turn_stores_more_than_its_budget_of_a_wide_sweep_many_steps_or_their_cancel() {
    for steps in [vec![sweep(200)], vec![json!({}); 200]] {
        let mut engine = engine_with(run(1, &steps));
        let mut stored = turns(&mut engine, None);
        assert_eq!(engine.runs().next().unwrap().ready().count(), 200);
        engine.cancel(stored[0].spec.id, NOW);
        stored.extend(turns(&mut engine, None));

        assert_eq!(stored.last().unwrap().status.state, RunState::Cancelled);
        assert!(
            stored
                .iter()
                .all(|turn| turn.tasks.len() + turn.verdicts.len() <= 20)
        );
    }
}

#[test]
fn large_options_and_large_cached_results_go_one_to_a_turn() {
    let text = "x".repeat(BUDGET);
    let mut heavy = sweep(5);
    heavy["options"] = json!({"text": text});
    for (step, cached) in [
        (heavy, with_json(json!(1))),
        (sweep(5), with_json(json!(text))),
    ] {
        let stored = turns(&mut engine_with(run(1, &[step])), Some(&cached));
        assert_eq!(stored.last().unwrap().status.state, RunState::Succeeded);
        let results = |turn: &RunChanges| turn.tasks.iter().filter(|(_, task)| task.cached).count();
        assert_eq!(stored.iter().map(results).max(), Some(1));
    }
}

#[test]
fn a_result_that_would_take_a_run_past_its_limit_fails_its_task() {
    let mut nearly_full = run(1, &[json!({})]);
    nearly_full.status.bytes = MAX_RUN_BYTES - 2000;
    let stored = turns(
        &mut engine_with(nearly_full),
        Some(&with_json(json!("x".repeat(2000)))),
    );
    assert!(
        stored
            .last()
            .unwrap()
            .status
            .error
            .as_ref()
            .unwrap()
            .contains("more than 1 GiB")
    );
}

#[test]
fn a_sweep_over_an_output_is_refused_before_it_is_multiplied_out() {
    let axes = json!([
        {"option": "text", "values": {"from": 0}},
        {"option": "n", "values": {"list": Vec::from_iter(0..20_000)}},
    ]);
    let mut engine = engine_with(run(1, &[json!({}), json!({"sweep": axes})]));
    let stored = turns(&mut engine, Some(&with_json(json!(["x".repeat(10_000)]))));
    assert!(
        stored
            .last()
            .unwrap()
            .status
            .error
            .as_ref()
            .unwrap()
            .contains("more than 128 MiB")
    );
}

#[test]
fn long_json_is_asked_for_only_by_a_condition_that_reads_it_and_again_after_a_restart() {
    let when = |expression: &str| json!({"condition": {"expression": expression, "steps": [0]}});
    let steps = [
        json!({}),
        when("steps.s0.state == 'succeeded'"),
        when("steps.s0.output == 7"),
    ];
    let object = Digest::of(b"7");
    let cached = Output {
        long_json: Some(object),
        ..Output::default()
    };
    let mut engine = engine_with(run(1, &steps));
    turns(&mut engine, Some(&cached));
    let [request] = &engine.take_json_requests()[..] else {
        panic!("expected one request")
    };
    assert_eq!(request.step, 2);

    let mut runs = engine.into_runs();
    runs.values_mut().for_each(Run::reindex);
    let mut engine = Engine::restore(runs.into_values(), []);
    assert!(
        turn(&mut engine, Some(&cached)).is_empty(),
        "asking changes nothing"
    );
    assert_eq!(engine.take_json_requests(), std::slice::from_ref(request));

    engine.supply_json(request, Ok(Arc::new([(object, json!(7))].into())));
    let ended = turn(&mut engine, Some(&cached)).runs.remove(0);
    assert_eq!(
        (ended.status.state, ended.verdicts.len()),
        (RunState::Succeeded, 0)
    );
}

/// A step whose SQL is in `query` or `file`, in a run with these parameters.
fn query_step(mut options: Value, values: Value) -> Value {
    options[implied::BINDINGS] =
        json!({"params": {"values": values}, "query_options": ["query"], "query_files": ["file"]});
    json!({"options": options})
}

/// The run once it has found `output` in the cache for each task.
fn ended(run: Run, output: &Output) -> Run {
    let mut engine = engine_with(run);
    let mut last = None;
    while let questions @ [_, ..] = &engine.advance(NOW)[..] {
        for (task, _) in questions {
            engine.answer_from_cache(*task, Arc::new(output.clone()), NOW);
        }
        last = engine.runs().next().cloned();
    }
    last.unwrap()
}

#[test]
fn a_key_covers_just_the_values_that_a_query_binds() {
    let key = |at: &str, other: u8| {
        let options = json!({"query": "select ${at | %F}"});
        let step = query_step(options, json!({"at": at, "other": other}));
        ended(run(1, &[step]), &Output::default()).tasks(0)[0]
            .key
            .unwrap()
    };
    let first = key("2027-01-01T03:00:00Z", 1);
    assert_eq!(first, key("2027-01-01T09:00:00Z", 2));
    assert_ne!(first, key("2027-01-02T03:00:00Z", 1));
}

#[test]
fn a_fork_keeps_a_query_unless_a_value_that_it_bound_has_changed() {
    let in_file = Output {
        bound: vec!["$n".to_owned()],
        ..Output::default()
    };
    for (options, output) in [
        (json!({"query": "select $n"}), Output::default()),
        (json!({"file": "rows.sql"}), in_file),
    ] {
        let with = |id: u128, n: u8| {
            let values = json!({"n": n, "run_id": id.to_string()});
            run(id, &[query_step(options.clone(), values)])
        };
        let old = ended(with(1, 7), &output);
        let is_kept = |n| {
            let fork = old.fork(RunSpec::clone(&with(2, n).spec), &Redo::default(), None);
            fork.step_state(0) == StepState::Succeeded
        };
        assert_eq!([is_kept(7), is_kept(8)], [true, false], "{options}");
    }
}

/// A search for the least `loss` over `x`.
fn search(trials: usize, input: Option<usize>) -> Value {
    let interval = json!({"low": 0, "high": 1, "log": false, "whole": false});
    let goal = json!({"metric": "loss", "maximize": false});
    json!({
        "sweep": [{"option": "x", "values": {"interval": interval}}],
        "search": {"trials": trials, "goal": goal, "seed": 0, "wave": 2, "stops_early": true},
        "inputs": Vec::from_iter(input.map(|from| json!({"port": "data", "from": from}))),
    })
}

/// Runs to the end, one task in each turn. `pick` chooses among so many that are waiting, and
/// `metrics` gives a task's by its labels.
fn searched(steps: &[Value], pick: fn(usize) -> usize, metrics: fn(&Options) -> Value) -> Run {
    let mut engine = Engine::default().with_budget(usize::MAX);
    engine.admit(run(1, steps));
    let mut waiting = Vec::new();
    loop {
        waiting.extend(engine.advance(NOW).into_iter().map(|(task, _)| task));
        let run = engine.runs().next().unwrap();
        if waiting.is_empty() {
            return run.clone();
        }
        let task = waiting.remove(pick(waiting.len()));
        let output = json!({"metrics": metrics(&run.labels(task.at))});
        let output: Output = serde_json::from_value(output).unwrap();
        engine.answer(task, Ok(Some(output.into())), NOW);
    }
}

/// The best `x` is the `seed` or the `aim`.
fn distance(labels: &Options) -> Value {
    let number = |name| labels.get(name).and_then(Value::as_f64);
    let gap = number("x").unwrap_or(0.0) - number("seed").or(number("aim")).unwrap_or(0.3);
    json!({"loss": gap * gap})
}

#[test]
fn trials_depend_neither_on_the_order_in_which_they_end_nor_on_how_many_follow() {
    let keys = |trials, pick| {
        let run = searched(&[search(trials, None)], pick, distance);
        Vec::from_iter(run.tasks(0).iter().map(|task| task.key.unwrap()))
    };
    let in_order = keys(14, |_| 0);
    assert_eq!(in_order, keys(14, |waiting| waiting - 1));
    assert_eq!(in_order[..11], keys(11, |_| 0));
}

#[test]
fn the_seeds_of_a_split_share_one_search_and_other_tasks_have_their_own() {
    let best_by_pairing = |option: &str| {
        let axis = json!({"option": option, "values": {"list": [0.2, 0.8]}});
        let steps = [
            json!({"splits": true, "sweep": [axis]}),
            search(16, Some(0)),
        ];
        let run = searched(&steps, |waiting| waiting - 1, distance);
        let last_trials = [15, 31].map(|item| run.tasks(1)[item].swept.clone());
        let scores = run.scores(1).into_iter().flatten();
        let least = scores.map(|it| it.value).fold(f64::INFINITY, f64::min);
        (last_trials[0] == last_trials[1], format!("{least:.2}"))
    };
    assert_eq!(best_by_pairing("seed"), (true, "0.09".to_owned()));
    assert_eq!(best_by_pairing("aim"), (false, "0.00".to_owned()));
}

#[test]
fn a_search_outlives_failed_trials_unless_its_whole_first_wave_fails() {
    let half_fail = searched(
        &[search(12, None)],
        |_| 0,
        |labels| match labels["x"].as_f64() > Some(0.5) {
            true => json!({}),
            false => distance(labels),
        },
    );
    assert_eq!(half_fail.status.state, RunState::Succeeded);
    assert!(half_fail.tasks(0).iter().all(|task| task.key.is_some()));

    let misspelt = searched(&[search(12, None)], |_| 0, |_| json!({"losss": 1}));
    expect!["step `s0` failed: the trial has no metric `loss`; did you mean `losss`?"]
        .assert_eq(misspelt.status.error.as_ref().unwrap());
    assert_eq!(misspelt.tasks(0)[8].key, None);
}

#[test]
fn a_trial_that_dies_with_its_command_runs_again_on_retry() {
    let owner = ExecutorId(Uuid::from_u128(9));
    let mut spec = ExecutorSpec::default();
    spec.capacity.cpu = Some(2);
    let executor = Executor::new(owner, spec, StoreId(Uuid::nil()), false);
    let mut engine = Engine::restore([], [executor]).with_budget(usize::MAX);
    let mut owned = run(1, &[search(2, None)]);
    owned.status.owner = Some(owner);
    engine.admit(owned);
    let tasks = engine.advance(NOW);
    let scored: Output = serde_json::from_value(json!({"metrics": {"loss": 1}})).unwrap();
    engine.answer(tasks[0].0, Ok(Some(scored.into())), NOW);
    engine.answer(tasks[1].0, Ok(None), NOW);
    engine.place(NOW, || AttemptId(Uuid::nil()));
    assert_eq!(engine.runs().next().unwrap().running_tasks(), 1);

    engine.revoke(owner, "died", NOW);
    engine.advance(NOW);
    let mut run = engine.runs().next().unwrap().clone();
    run.retry(None, NOW).unwrap();
    let mut engine = engine_with(run);
    assert_eq!(engine.advance(NOW).len(), 1);
}
