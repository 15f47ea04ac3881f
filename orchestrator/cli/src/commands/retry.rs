use std::{collections::BTreeMap, env};

use anyhow::{Result, ensure};
use millrace_api::{Retry, Run};

use crate::{
    exit::Invalid,
    follow::{Display, follow},
    local_run,
    machine::Capacity,
    output::format,
    pipeline_file::{ParamArgs, PipelineFile},
    session::Session,
    signals::Interrupts,
    transfer::{Existing, Inputs, download},
};

/// Go on with a run that failed, or run part of one again
///
/// Alone, it reopens the same run and keeps the steps that succeeded. With --from or -p it starts a new run,
/// which takes over the results that are not affected; that works on a run that succeeded too.
///
/// A relative path given with -p starts at the working directory, or at the server's data root if the run was
/// scheduled or submitted with --server-paths. With --wait, the pipeline's own relative paths are downloaded
/// into the working directory, where they replace no file.
#[derive(clap::Args)]
#[command(
    mut_arg("pairs", |arg| arg.help("Set a parameter")),
    after_help = "Examples:\n  millrace retry last\n  millrace retry 3f2a --from train -p num_leaves=63"
)]
pub(crate) struct Args {
    /// An id, a unique prefix of one, or `last`
    run: String,
    /// Run this step and all that follows it again, whatever the cache holds
    #[arg(long, value_name = "STEP")]
    from: Option<String>,
    #[command(flatten)]
    params: ParamArgs,
    /// Follow a submitted run to its end, as a local one always is
    #[arg(long)]
    wait: bool,
    #[command(flatten)]
    display: Display,
    #[command(flatten)]
    capacity: Capacity,
}

pub(super) async fn run(args: Args) -> Result<()> {
    match Session::with(async |session| retry(session, &args).await).await? {
        (run, Some(downloaded)) => args.display.conclude_after(&run, downloaded),
        (run, None) => args.display.hand_over(&run),
    }
}

/// With a run that was followed to its end comes how its download went.
async fn retry(session: &Session, args: &Args) -> Result<(Run, Option<Result<()>>)> {
    let client = &session.client;
    let original = client.run(&args.run).await?.summary.id;
    let (id, name) = (
        original.to_string(),
        format!("run {}", format::short(original)),
    );
    let stored = client.source(&id).await?;
    let mut file = PipelineFile::new(name, stored.source, env::current_dir()?, &args.params)?;
    let retry = Retry {
        from: args.from.clone(),
        ..Retry::default()
    };

    if stored.base.is_some() {
        let advice =
            "it reads files on the machine that ran it, so retry it there, without MILLRACE_SERVER";
        ensure!(
            session.inside.is_some(),
            Invalid(format!("{} is a local run: {advice}", file.name))
        );
        let adopt = async |executor| {
            let retry = Retry {
                params: file.params.clone(),
                executor: Some(executor),
                ..retry
            };
            client
                .retry(&id, &retry)
                .await
                .map_err(|error| file.explain(error))
        };
        return Ok((
            local_run::own(session, &args.capacity, &args.display, adopt).await?,
            Some(Ok(())),
        ));
    }

    let before = file.outline.mentions(&stored.params).inputs;
    for (name, value) in stored.params {
        file.params.entry(name).or_insert(value);
    }
    let uploads = if stored.download {
        // The run keeps the files that it was given. Only those that the new values name are sent.
        let given: Vec<String> = file
            .given_paths()
            .into_iter()
            .map(|(path, _)| path.clone())
            .collect();
        let is_named =
            |path: &str| !before.contains(path) || given.iter().any(|it| path.starts_with(it));
        Inputs::find(&mut file, is_named)?
            .upload(client, args.display.quiet)
            .await?
    } else {
        file.use_server_paths();
        BTreeMap::new()
    };
    let params = file
        .params
        .clone()
        .into_iter()
        .filter(|(name, _)| file.typed_params.contains_key(name))
        .collect();
    let run = client
        .retry(
            &id,
            &Retry {
                params,
                uploads,
                ..retry
            },
        )
        .await
        .map_err(|error| file.explain(error))?;
    if !args.wait {
        return Ok((run, None));
    }
    let run = follow(client, run, &args.display, Interrupts::catch()?).await?;
    let downloaded = download(session, &file, &run, Existing::Keep).await;
    Ok((run, Some(downloaded)))
}
