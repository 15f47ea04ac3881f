//! Answering the engine's questions, inside its transaction: the cache and the model registry.

use std::sync::Arc;

use millrace_api::{Lineage, LineageStep};
use millrace_artifacts::{Allowance, Store};
use millrace_core::{
    engine::{Answer, Engine, Question, Run, TaskAt, TaskRef},
    ids::StoreId,
    plan::Action,
    server_steps::{Register, ServerStep},
};
use millrace_db::Turn;
use millrace_step::{Digest, Failure, Implementation, Output};
use serde_json::json;

use crate::error::ApiError;

/// Few enough that checking their objects never leaves the transaction idle for long.
const KEYS_AT_ONCE: usize = 1000;

pub(super) async fn answer(
    questions: Vec<(TaskRef, Question)>,
    engine: &mut Engine,
    turn: &mut Turn,
    store: &Store,
    to_verify: &mut Allowance,
) -> Result<(), ApiError> {
    let now = turn.head.now;
    let mut lookups = Vec::new();
    for (task, question) in questions {
        let Some(run) = engine.run(task.run) else { continue };
        // A local command with a store of its own may find itself advancing someone else's run.
        let store = Some(store).filter(|store| StoreId(store.id()) == run.spec.store);
        let answer = match question {
            Question::Cached(key) if store.is_some() => {
                lookups.push((task, key));
                continue;
            }
            Question::Cached(_) => Ok(None),
            Question::Load(model) => Ok(turn
                .model(&model)
                .await?
                .map(|(version, output)| registered(&model.name, version, &output))),
            Question::Register(options, model) => {
                register(&options, &model, lineage(run, task.at), turn, store).await?
            }
        };
        engine.answer(task, answer, now);
    }

    for lookups in lookups.chunks(KEYS_AT_ONCE) {
        let keys: Vec<Digest> = lookups.iter().map(|(_, key)| *key).collect();
        let mut entries = turn.use_cached(StoreId(store.id()), &keys).await?;
        if !entries.is_empty() {
            let (store, mut budget) = (store.clone(), *to_verify);
            let keep_intact = move || {
                let faults = store.faults(entries.values().flat_map(|output| output.objects()), &mut budget);
                entries.retain(|_, output| !output.objects().any(|object| faults.contains_key(&object)));
                (entries, budget)
            };
            (entries, *to_verify) =
                tokio::task::spawn_blocking(keep_intact).await.map_err(ApiError::internal)?;
        }
        for (task, key) in lookups {
            engine.answer(*task, Ok(entries.get(key).cloned()), now);
        }
    }
    Ok(())
}

/// Checks that an output's objects exist. Readers verify hashes, but what is only exported has no reader to do so
/// in time, so small objects are hashed here too, as far as `to_verify` goes. Blocks.
pub(crate) fn is_intact(store: &Store, output: &Output, mut to_verify: Allowance) -> Result<(), Failure> {
    let mut faults = store.faults(output.objects(), &mut to_verify);
    output.objects().find_map(|object| faults.remove(&object)).map_or(Ok(()), Err)
}

/// The output of `register` and `load_model`.
pub(crate) fn registered(name: &str, version: i32, model: &Output) -> Arc<Output> {
    Arc::new(Output {
        json: Some(json!({"name": name, "version": version})),
        warnings: Vec::new(),
        ..model.clone()
    })
}

async fn register(
    options: &Register,
    model: &Arc<Output>,
    lineage: Lineage,
    turn: &mut Turn,
    store: Option<&Store>,
) -> Result<Answer, ApiError> {
    if let Some(store) = store.cloned() {
        let model = model.clone();
        let checked = tokio::task::spawn_blocking(move || is_intact(&store, &model, Allowance::IN_TURN));
        if let Err(damaged) = checked.await.map_err(ApiError::internal)? {
            return Ok(Err(damaged));
        }
    }
    let Some(artifact) = &model.artifact else { return Ok(Ok(None)) };
    let version = turn.register(&options.name, artifact.digest, model, &lineage).await?;
    if let Some(alias) = &options.alias {
        turn.promote(&options.name, version, alias).await?;
    }
    Ok(Ok(Some(registered(&options.name, version, model))))
}

fn lineage(run: &Run, register: TaskAt) -> Lineage {
    let plan = &run.spec.plan;
    let digest = |at: TaskAt| run.task(at).output.as_ref().and_then(|output| output.digest());
    let found = run.ancestors(register, |at, sources| match plan.steps[at.step].action {
        // Of a sweep's trials, only the chosen one led here.
        Action::Server(ServerStep::PickBest) => {
            sources.into_iter().filter(|&source| digest(source) == digest(at)).take(1).collect()
        }
        _ => sources,
    });
    let describe = |at: TaskAt| {
        let step = &plan.steps[at.step];
        let (version, plugin) = match step.work().map(|work| (&work.implementation, &work.version)) {
            Some((Implementation::Builtin(_), version)) => (Some(version.clone()), None),
            Some((Implementation::Plugin(plugin), _)) => (None, Some(*plugin)),
            None => (None, None),
        };
        LineageStep {
            name: step.name.clone(),
            uses: step.uses.clone(),
            version,
            plugin,
            options: run.options(at),
            digest: digest(at),
        }
    };
    let steps = found.into_iter().map(describe).collect();
    Lineage { run: run.spec.id, pipeline: plan.name.clone(), params: plan.params.clone(), steps }
}
