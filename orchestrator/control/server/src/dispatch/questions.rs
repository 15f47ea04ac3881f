//! Answering the engine's questions about the cache and the model registry. That happens inside the
//! turn, so a model is registered or loaded exactly once.

use std::{collections::HashMap, sync::Arc};

use millrace_api::{Lineage, LineageStep};
use millrace_artifacts::{Allowance, Store};
use millrace_contract::{Digest, Failure, GivenTable, Implementation, Output};
use millrace_db::Turn;
use millrace_engine::{Answer, Engine, Question, Run, TaskAt, TaskRef};
use millrace_pipeline::{
    ids::StoreId,
    server_steps::{ModelRef, Register, Role, Selector},
};
use serde_json::json;
use tokio::task::spawn_blocking;

use crate::error::Result;

/// Few enough that checking their objects never leaves the transaction idle for long.
const KEYS_AT_ONCE: usize = 1000;

pub(super) async fn answer(
    questions: Vec<(TaskRef, Question)>,
    engine: &mut Engine,
    turn: &mut Turn,
    store: &Store,
    to_verify: &mut Allowance,
) -> Result<()> {
    let now = turn.head.now;
    let mut lookups = Vec::new();
    for (task, question) in questions {
        let Some(run) = engine.run(task.run) else {
            continue;
        };
        // A local command with a store of its own may find itself advancing someone else's run.
        let is_our_store = StoreId(store.id()) == run.spec.store;
        let answer = match question {
            Question::Cached(key) if is_our_store => {
                lookups.push((task, key));
                continue;
            }
            Question::Cached(_) => Ok(None),
            Question::Load(model) => load(&model, turn).await?,
            Question::Register(options, model) => {
                if is_our_store && let Err(damaged) = verify(store, &model).await? {
                    Err(damaged)
                } else {
                    Ok(register(&options, &model, run, task.at, turn).await?)
                }
            }
        };
        engine.answer(task, answer, now);
    }

    for lookups in lookups.chunks(KEYS_AT_ONCE) {
        let keys: Vec<Digest> = lookups.iter().map(|(_, key)| *key).collect();
        let mut entries = turn.use_cached(StoreId(store.id()), &keys).await?;
        if !entries.is_empty() {
            let store = store.clone();
            let allowance = *to_verify;
            let checking = spawn_blocking(move || keep_intact(&store, entries, allowance));
            (entries, *to_verify) = checking.await?;
        }
        for (task, key) in lookups {
            match entries.get(key) {
                Some(Some(output)) => engine.answer_from_cache(*task, output.clone(), now),
                Some(None) => engine.postpone(*task),
                None => engine.answer(*task, Ok(None), now),
            }
        }
    }
    Ok(())
}

/// Cache entries by key. `None` is one that is there, but was too much to fetch in this turn.
type Entries = HashMap<Digest, Option<Arc<Output>>>;

/// The entries whose objects are all sound, and what is left of the allowance. Blocks.
fn keep_intact(store: &Store, mut entries: Entries, mut left: Allowance) -> (Entries, Allowance) {
    let outputs = entries.values().flatten();
    let faults = store.faults(outputs.flat_map(|output| output.objects()), &mut left);
    entries.retain(|_, output| {
        let mut objects = output.iter().flat_map(|output| output.objects());
        !objects.any(|object| faults.contains_key(&object))
    });
    (entries, left)
}

async fn verify(store: &Store, model: &Arc<Output>) -> Result<Result<(), Failure>> {
    let store = store.clone();
    let model = model.clone();
    Ok(spawn_blocking(move || check_objects(&store, &model, Allowance::IN_TURN)).await?)
}

/// Checks that an output's objects exist. Readers verify hashes, but what is only exported has no
/// reader to do so in time, so small objects are hashed here too, as far as `to_verify` goes.
/// Blocks.
pub(crate) fn check_objects(
    store: &Store,
    output: &Output,
    mut to_verify: Allowance,
) -> Result<(), Failure> {
    let mut faults = store.faults(output.objects(), &mut to_verify);
    let first = output.objects().find_map(|object| faults.remove(&object));
    first.map_or(Ok(()), Err)
}

/// The output of `register` and `load_model`.
pub(crate) fn registered(name: &str, version: i32, model: &Output) -> Arc<Output> {
    Arc::new(Output {
        json: Some(json!({"name": name, "version": version})),
        comparison: None,
        long_json: None,
        warnings: Vec::new(),
        ..model.clone()
    })
}

/// Gives nothing only for a name without versions, so that a misspelt alias never looks like a
/// first release.
async fn load(model: &ModelRef, turn: &mut Turn) -> Result<Answer> {
    let ModelRef { name, selector } = model;
    if let Some(found) = turn.model(model).await? {
        return Ok(Ok(Some(registered(name, found.version, &found.output))));
    }
    let Some((newest, aliases)) = turn.selectors(name).await? else {
        return Ok(Ok(None));
    };
    let problem = match selector {
        Selector::Alias(alias) if aliases.is_empty() => {
            format!("no alias `{alias}`, nor any other; `millrace model promote` sets one")
        }
        Selector::Alias(alias) => format!("no alias `{alias}`, only `{}`", aliases.join("`, `")),
        Selector::Version(version) => format!("no version {version}; its newest is {newest}"),
        Selector::Latest => return Ok(Ok(None)),
    };
    let message = format!("the registry has no {model}: `{name}` has {problem}");
    Ok(Err(Failure::bad_input(message)))
}

async fn register(
    Register { name, alias, .. }: &Register,
    model: &Output,
    run: &Run,
    at: TaskAt,
    turn: &mut Turn,
) -> Result<Option<Arc<Output>>> {
    let Some(artifact) = &model.artifact else {
        return Ok(None);
    };
    let lineage = lineage(run, at);
    let version = turn
        .register(name, artifact.digest, model, &lineage)
        .await?;
    let mut output = registered(name, version, model);
    if let Some(alias) = alias {
        let date = run.spec.scheduled_for;
        let current = turn.promote(name, version, alias, date).await?;
        if current != version {
            Arc::make_mut(&mut output).warnings.push(format!(
                "{name}@{alias} stays at version {current}, which was set for a later date than \
                 this run's"
            ));
        }
    }
    Ok(Some(output))
}

/// Of the model that the task `last` gives.
pub(crate) fn lineage(run: &Run, last: TaskAt) -> Lineage {
    let plan = &run.spec.plan;
    let mut ancestors = run.ancestors(last, |at, mut sources| {
        // Of a sweep's trials, only the chosen one led here.
        if matches!(plan.steps[at.step].role(), Some(Role::Chooses)) {
            sources.retain(|&source| digest_of(run, source) == digest_of(run, at));
            sources.truncate(1);
        }
        sources
    });
    if plan.steps[last.step].role() != Some(Role::Publishes) {
        ancestors.insert(last);
    }
    Lineage {
        run: run.spec.id,
        pipeline: plan.name.clone(),
        params: plan.params.clone(),
        steps: ancestors.into_iter().map(|at| describe(run, at)).collect(),
    }
}

fn describe(run: &Run, at: TaskAt) -> LineageStep {
    let step = &run.spec.plan.steps[at.step];
    let (version, plugin) = match step.work() {
        Some(work) => match work.implementation {
            Implementation::Builtin(_) => (Some(work.version.clone()), None),
            Implementation::Plugin(plugin) => (None, Some(plugin)),
        },
        None => (None, None),
    };
    LineageStep {
        name: step.name.clone(),
        uses: step.uses.clone(),
        version,
        plugin,
        options: GivenTable::left_out_of(&run.options(at)),
        digest: digest_of(run, at),
    }
}

fn digest_of(run: &Run, at: TaskAt) -> Option<Digest> {
    run.task(at).output.as_ref()?.digest()
}
