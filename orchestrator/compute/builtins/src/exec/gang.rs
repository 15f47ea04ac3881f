//! What a command is told of its gang and its GPUs.

use millrace_contract::Context;

/// The names and meanings are torchrun's and CUDA's.
pub(super) fn variables(context: &dyn Context) -> Vec<(&'static str, String)> {
    let mut variables = Vec::new();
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
    variables.extend(
        context
            .gpus()
            .map(|gpus| ("CUDA_VISIBLE_DEVICES", gpus.join(","))),
    );
    variables
}
