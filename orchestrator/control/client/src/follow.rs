//! Watching a run until it ends, through any outage.

use std::time::Duration;

use millrace_api::{LogFilter, LogLine, Run};
use tokio::time::sleep;

use crate::{Client, Error, Event, OnEvent};

const REFRESH: Duration = Duration::from_millis(150);
/// Each refresh carries every step, so a large run has fewer. Its end is still seen at once.
const REFRESH_PER_STEP: Duration = Duration::from_millis(1);
const LONGEST_REFRESH: Duration = Duration::from_secs(5);
const OUTAGE_PAUSE: Duration = Duration::from_millis(500);
const LOG_PAGE: u32 = 2000;

impl Client {
    /// Returns the run once it has ended. Unless `live`, updates are few and have no log lines.
    /// Dropping the future leaves the run going.
    pub async fn follow(&self, run: &Run, live: bool, on: OnEvent<'_>) -> Result<Run, Error> {
        let id = run.summary.id.to_string();
        let mut refresh = LONGEST_REFRESH;
        if live {
            refresh = refresh.min(REFRESH + REFRESH_PER_STEP * run.steps.len() as u32);
        }
        let mut log = live.then(|| LogFilter {
            limit: Some(LOG_PAGE),
            ..LogFilter::default()
        });
        let mut is_behind = false;
        loop {
            let wait = if is_behind { Duration::ZERO } else { refresh };
            let look = async || self.look(&id, wait, &mut log).await;
            let (run, lines) = Self::through_outage(look, on).await?;
            is_behind = lines.len() >= LOG_PAGE as usize;
            on(Event::Update {
                run: &run,
                lines: &lines,
                is_behind,
            });
            if run.summary.state.has_ended() && !is_behind {
                return Ok(run);
            }
        }
    }

    /// Repeats `request` for as long as the server or its database is away.
    pub async fn through_outage<T>(
        mut request: impl AsyncFnMut() -> Result<T, Error>,
        on: OnEvent<'_>,
    ) -> Result<T, Error> {
        let mut answer = request().await;
        if let Err(error) = &answer
            && error.is_transient()
        {
            on(Event::Outage(error));
        }
        while answer.as_ref().is_err_and(Error::is_transient) {
            sleep(OUTAGE_PAUSE).await;
            answer = request().await;
        }
        answer
    }

    /// The run once it has ended or `wait` is over, and the next lines of its `log`.
    async fn look(
        &self,
        id: &str,
        wait: Duration,
        log: &mut Option<LogFilter>,
    ) -> Result<(Run, Vec<LogLine>), Error> {
        let run = self.wait(id, wait).await?;
        let Some(filter) = log else {
            return Ok((run, Vec::new()));
        };
        let logs = self.logs(id, filter).await?;
        filter.after = Some(logs.next);
        Ok((run, logs.lines))
    }
}
