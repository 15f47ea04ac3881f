use std::time::Duration;

use anyhow::{Result, bail};
use bytesize::ByteSize;
use millrace_api::{ExecutorId, ExecutorStatus, Relabel};
use millrace_client::Client;
use millrace_contract::nearest;
use millrace_pipeline::file::check_label;

use crate::{
    exit::Invalid,
    output::{self, Format, format, table::Table},
    session::Session,
};

const DRAIN_POLL: Duration = Duration::from_millis(250);

/// A shorter start of an id could be a slip in a name.
const SHORT_ID: usize = 8;

/// List a server's executors, or relabel, cordon or drain one while it works
///
/// A change lasts until that executor stops. To start one, see `millrace executor`.
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  millrace executors\n  millrace executors drain gpu-3")]
pub(crate) struct Args {
    #[command(subcommand)]
    command: Option<Command>,
    /// Print JSON
    #[arg(long, global = true)]
    json: bool,
}

#[derive(clap::Subcommand)]
enum Command {
    /// List the executors, with their resources and labels. This is the default
    #[command(after_help = "Example:\n  millrace executors list --json")]
    List,
    /// Set or remove labels. Tasks that are running stay where they are
    #[command(after_help = "Example:\n  millrace executors label gpu-3 zone=b ssd-")]
    Label {
        #[command(flatten)]
        target: Target,
        /// KEY=VALUE sets a label, and KEY- removes it
        #[arg(required = true, value_name = "KEY=VALUE|KEY-", value_parser = label_change)]
        changes: Vec<(String, Option<String>)>,
    },
    /// Give an executor no more tasks, and let those that it has finish
    #[command(after_help = "Example:\n  millrace executors cordon gpu-3")]
    Cordon(Target),
    /// Let a cordoned or drained executor take tasks again
    #[command(after_help = "Example:\n  millrace executors uncordon gpu-3")]
    Uncordon(Target),
    /// Cordon an executor, have its tasks checkpoint and move, and wait until they have left
    #[command(after_help = "Example:\n  millrace executors drain gpu-3")]
    Drain {
        #[command(flatten)]
        target: Target,
        /// Return without waiting
        #[arg(long)]
        no_wait: bool,
    },
}

#[derive(clap::Args)]
struct Target {
    /// The executor's name or id
    executor: String,
}

pub(super) async fn run(args: Args) -> Result<()> {
    let format = Format { json: args.json };
    Session::with(async |Session { client, .. }| {
        let changed = match args.command.unwrap_or(Command::List) {
            Command::List => return format.print(&client.executors().await?, |all| table(all)),
            Command::Label { target, changes } => {
                let id = target.find(client).await?;
                client.relabel(id, &relabel(changes)).await?
            }
            Command::Cordon(target) => client.cordon(target.find(client).await?, true).await?,
            Command::Uncordon(target) => client.cordon(target.find(client).await?, false).await?,
            Command::Drain { target, no_wait } => {
                let draining = client.drain(target.find(client).await?).await?;
                if no_wait {
                    draining
                } else {
                    emptied(client, draining).await?
                }
            }
        };
        format.print(&changed, |changed| table(std::slice::from_ref(changed)))
    })
    .await
}

impl Target {
    async fn find(&self, client: &Client) -> Result<ExecutorId> {
        let wanted = self.executor.as_str();
        let all = client.executors().await?;
        let matching = all.iter().filter(|it| {
            let has_id = wanted.len() >= SHORT_ID && it.id.to_string().starts_with(wanted);
            it.spec.name == wanted || has_id
        });
        let problem = match Vec::from_iter(matching)[..] {
            [only] => return Ok(only.id),
            [] => match nearest(wanted, all.iter().map(|it| it.spec.name.as_str())) {
                Some(name) => format!("there is no executor `{wanted}`; did you mean `{name}`?"),
                None => format!("there is no executor `{wanted}`; `millrace executors` lists them"),
            },
            ref several => format!(
                "{} executors are called `{wanted}`; use an id from `millrace executors`",
                several.len()
            ),
        };
        bail!(Invalid(problem))
    }
}

async fn emptied(client: &Client, mut executor: ExecutorStatus) -> Result<ExecutorStatus> {
    if !executor.work.is_empty() {
        let tasks = format::counted(executor.work.len(), "task");
        let name = &executor.spec.name;
        output::note_line(format!("waiting for {tasks} to leave {name}"));
    }
    while !executor.work.is_empty() {
        tokio::time::sleep(DRAIN_POLL).await;
        let all = client.executors().await?;
        match all.into_iter().find(|listed| listed.id == executor.id) {
            Some(listed) if !listed.cordoned => {
                bail!("{} was uncordoned meanwhile", listed.spec.name)
            }
            Some(listed) => executor = listed,
            None => executor.work.clear(),
        }
    }
    Ok(executor)
}

fn label_change(text: &str) -> Result<(String, Option<String>), String> {
    match (text.split_once('='), text.strip_suffix('-')) {
        (Some((key, value)), _) => {
            check_label(key, value).map(|()| (key.to_owned(), Some(value.to_owned())))
        }
        (None, Some(key)) => Ok((key.to_owned(), None)),
        (None, None) => Err("write KEY=VALUE to set a label, or KEY- to remove it".to_owned()),
    }
}

/// The last word on a label stands.
fn relabel(changes: Vec<(String, Option<String>)>) -> Relabel {
    let mut relabel = Relabel::default();
    for (key, value) in changes {
        relabel.set.remove(&key);
        match value {
            Some(value) => relabel.set.extend([(key, value)]),
            None => relabel.remove.push(key),
        }
    }
    relabel
}

fn table(executors: &[ExecutorStatus]) -> String {
    let heading = [
        "NAME",
        "ID",
        "STATE",
        "TASKS",
        "RESOURCES",
        "LABELS",
        "TAINTS",
    ];
    let table = Table::new(heading, executors.iter().map(row));
    table.optional("TAINTS").render()
}

fn row(executor: &ExecutorStatus) -> [String; 7] {
    let spec = &executor.spec;
    let capacity = &spec.capacity;
    let state = match executor {
        ExecutorStatus { draining: true, .. } => "stopping",
        ExecutorStatus { cordoned: true, .. } => "cordoned",
        _ if spec.private => "private",
        _ if spec.dedicated => "dedicated",
        _ => "open",
    };
    let mut resources = vec![format!("{} cpu", capacity.cpu.unwrap_or(1))];
    resources.extend(capacity.memory.map(|bytes| ByteSize(bytes).to_string()));
    for (name, count) in &capacity.other {
        resources.push(format!("{count} {name}"));
    }
    let labels = spec.labels.iter();
    let labels = Vec::from_iter(labels.map(|(key, value)| format!("{key}={value}")));
    [
        spec.name.clone(),
        executor.id.to_string()[..SHORT_ID].to_owned(),
        state.to_owned(),
        executor.work.len().to_string(),
        resources.join(", "),
        labels.join(" "),
        Vec::from_iter(spec.taints.iter().cloned()).join(" "),
    ]
}
