use std::sync::Arc;

use millrace_contract::Failure;
use wasmtime::Store;
use wasmtime_wasi::I32Exit;

use super::is_not;
use crate::{Access, Plugin, Session, instance::Instance, lock, plugin::Code, state::State};

/// Runs a plain WASI command on `input`, and gives its standard output.
pub(super) fn run(
    plugin: &Plugin,
    session: &Arc<Session>,
    access: &Access,
    input: String,
) -> Result<Vec<u8>, Failure> {
    let mut instance = Instance::new(session, access, Some(input))?;
    instance.enter(async |store| match start(&plugin.code, store).await {
        Err(error) if matches!(error.downcast_ref(), Some(I32Exit(0))) => Ok(()),
        ended => ended,
    })?;
    let output = lock(&instance.state().console).captured.take();
    Ok(output.unwrap_or_default())
}

async fn start(code: &Code, store: &mut Store<State>) -> wasmtime::Result<()> {
    match code {
        Code::Command(pre) => {
            let command = pre.instantiate_async(&mut *store).await?;
            let ended = command.wasi_cli_run().call_run(store).await?;
            ended.map_err(|()| I32Exit(1).into())
        }
        Code::CoreCommand(pre) => {
            let module = pre.instantiate_async(&mut *store).await?;
            let start = module.get_typed_func::<(), ()>(&mut *store, "_start")?;
            start.call_async(store, ()).await
        }
        _ => Err(is_not("task").into()),
    }
}
