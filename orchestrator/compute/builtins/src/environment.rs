//! What code that runs outside the sandbox is given through its environment.

use millrace_contract::{Context, Failure};

use crate::job::Job;

/// Refuses a step that the server may have placed without regard to `--allow-exec`.
pub(crate) fn require_leave(job: &Job<'_>) -> Result<(), Failure> {
    if job.invocation.runs_command {
        return Ok(());
    }
    Err(Failure::bad_input(
        "the server did not check that this executor may run commands; upgrade the server",
    ))
}

/// All that millrace sets: [`about_the_attempt`], then [`secrets`].
pub(crate) fn variables(job: &Job<'_>) -> Result<Vec<(String, String)>, Failure> {
    let own = about_the_attempt(&**job.context).into_iter();
    let own = own.map(|(name, value)| (name.to_owned(), value));
    Ok(own.chain(secrets(job)?).collect())
}

/// Its threads, trace, gang and GPUs. For the last two, the names are torchrun's and CUDA's.
pub(crate) fn about_the_attempt(context: &dyn Context) -> Vec<(&'static str, String)> {
    let mut variables = vec![
        // Python would otherwise hold its lines back from the live log.
        ("PYTHONUNBUFFERED", "1".to_owned()),
        ("MILLRACE_THREADS", context.threads().to_string()),
    ];
    variables.extend(context.traceparent().map(|parent| ("TRACEPARENT", parent)));
    if let Some(gang) = context.rendezvous() {
        variables.extend([
            ("MASTER_ADDR", gang.master.ip().to_string()),
            ("MASTER_PORT", gang.master.port().to_string()),
            ("WORLD_SIZE", gang.size.to_string()),
            ("RANK", gang.rank.to_string()),
            ("LOCAL_WORLD_SIZE", gang.local_size.to_string()),
            ("LOCAL_RANK", gang.local_rank.to_string()),
        ]);
        // Each rank would otherwise start a thread for every core of the machine.
        if std::env::var_os("OMP_NUM_THREADS").is_none() {
            variables.push(("OMP_NUM_THREADS", context.threads().to_string()));
        }
    }
    // An empty list hides the GPUs that belong to other steps.
    if let Some(gpus) = context.gpus() {
        variables.push(("CUDA_VISIBLE_DEVICES", gpus.join(",")));
    }
    variables
}

pub(crate) fn secrets(job: &Job<'_>) -> Result<Vec<(String, String)>, Failure> {
    let mut secrets = Vec::new();
    for name in &job.invocation.grants.secrets {
        let Some(value) = job.context.secret(name) else {
            return Err(Failure::error(format!(
                "secret `{name}` is not set; give the executor MILLRACE_SECRET_{name}"
            )));
        };
        secrets.push((name.clone(), value));
    }
    Ok(secrets)
}
