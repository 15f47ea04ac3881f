//! Showing a run as it goes and when it has ended, and what Ctrl-C does meanwhile.

use anyhow::Result;
use millrace_api::Run;
use millrace_client::{Client, Event, Existing, PipelineFile};

use crate::{
    exit::{self, Exit},
    output::{self, events, progress::Progress, summary},
    session::Session,
    signals::Interrupts,
};

#[derive(clap::Args)]
pub(crate) struct Display {
    /// Print the run as JSON
    #[arg(long)]
    pub json: bool,
    /// Show no progress or logs
    #[arg(short, long)]
    pub quiet: bool,
}

/// How a command leaves its run.
pub(crate) enum Left {
    /// It goes on without this command.
    Running(Run),
    /// With how the download of its files went.
    Ended(Run, Result<()>),
}

impl Display {
    pub(crate) fn events(&self) -> impl Fn(Event<'_>) {
        |event| events::show(event, self.quiet)
    }

    /// The first interrupt cancels the run, and the second stops waiting for that.
    pub(crate) async fn follow(
        &self,
        client: &Client,
        run: &Run,
        mut interrupts: Interrupts,
    ) -> Result<Run> {
        let id = run.summary.id.to_string();
        let progress = Progress::new(run, self.quiet);
        let show = |event: Event<'_>| progress.show(event);
        let interrupted_twice = async {
            interrupts.next().await;
            progress.say("cancelling; press Ctrl-C again to stop waiting");
            let cancel = async {
                let request = Client::through_outage(async || client.cancel(&id).await, &|_| {});
                if let Err(error) = request.await {
                    progress.say(&format!("could not cancel: {error}"));
                }
                std::future::pending().await
            };
            tokio::select! {
                () = cancel => {}
                () = interrupts.next() => {}
            }
        };
        tokio::select! {
            run = client.follow(run, !self.quiet, &show) => Ok(run?),
            () = interrupted_twice => Err(Exit::CANCELLED.into()),
        }
    }

    /// Saves what the run's `write` steps left in the store, until an interrupt comes.
    pub(crate) async fn download(
        &self,
        session: &Session,
        file: &PipelineFile,
        run: &Run,
        existing: Existing,
    ) -> Result<()> {
        let mut interrupts = Interrupts::catch()?;
        let objects = session.objects()?;
        let show = self.events();
        tokio::select! {
            saved = objects.download(file, run, existing, &show) => Ok(saved?),
            () = interrupts.next() => {
                output::note("the download was stopped; `millrace export` fetches what is missing");
                Err(Exit::CANCELLED.into())
            }
        }
    }

    /// Prints the run. If it did not succeed, that decides the status, and not a failed download.
    pub(crate) fn conclude(&self, left: Left) -> Result<()> {
        let printed = match &left {
            Left::Running(run) | Left::Ended(run, _) if self.json => output::print_json(run),
            Left::Running(run) => output::print(run.summary.id.to_string()),
            Left::Ended(run, _) => output::print(summary::of(run)),
        };
        let Left::Ended(run, downloaded) = left else {
            return printed;
        };
        summary::explain(&run);
        let status = Exit::unless_succeeded(run.summary.state);
        let concluded = status.map_err(Into::into).and(printed);
        if let (Err(_), Err(error)) = (&concluded, &downloaded) {
            exit::report(error);
        }
        concluded.and(downloaded)
    }
}
