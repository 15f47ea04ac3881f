//! Starting runs for the ticks that have come due.

use jiff::{SignedDuration, Timestamp};
use millrace_db::SavedPipeline;
use millrace_pipeline::cron::{Catchup, Schedule};

use crate::{
    app::App,
    compile::Draft,
    dispatch::{Command, Ticks},
    error::Result,
};

/// With `catchup: all`, a long backlog is started this many at a time.
const TICKS_AT_ONCE: usize = 100;

/// With `catchup: none`, a tick that is older than this was missed.
const LATENESS_ALLOWED: SignedDuration = SignedDuration::from_secs(60);

pub(super) async fn tick(app: App) -> Result<()> {
    for scheduled in app.db.scheduled().await? {
        let ticks = scheduled.schedule.ticks_after(scheduled.fired_until);
        let next = ticks.ok().and_then(|mut ticks| ticks.next());
        if next.is_some_and(|next| next <= scheduled.now)
            && let Some(pipeline) = app.db.pipelines(Some(&scheduled.name)).await?.pop()
        {
            match fire(&app, pipeline).await {
                Err(error) if !error.is_outage() => {
                    tracing::error!(pipeline = scheduled.name, %error, "could not fire")
                }
                other => other?,
            }
        }
    }
    Ok(())
}

async fn fire(app: &App, pipeline: SavedPipeline) -> Result<()> {
    let Some(schedule) = pipeline.schedule.clone() else {
        return Ok(());
    };
    let SavedPipeline {
        fired_until, now, ..
    } = pipeline;
    let found = app.blocking(move |_| due(&schedule, fired_until, now));
    let Some(Due { ticks, until }) = found.await? else {
        return Ok(());
    };

    let mut skip = None;
    if ticks.is_empty() {
        skip = Some(format!("{until}: no server was up, and `catchup` is none"));
    }
    let mut runs = Vec::new();
    for instant in ticks {
        let draft = Draft::saved(pipeline.request.clone());
        match draft.compile(app, Some(instant)).await {
            Ok(prepared) => runs.push(prepared),
            Err(error) if error.is_outage() => return Err(error),
            Err(error) => {
                let pipeline = &pipeline.name;
                tracing::error!(pipeline, %instant, %error, "a tick could not start its run");
                skip = Some(format!("{instant}: {error}"));
            }
        }
    }
    let ticks = Box::new(Ticks {
        pipeline,
        runs,
        submitted_by: "schedule".to_owned(),
        fired: Some((until, skip)),
    });
    app.dispatcher.execute(Command::Ticks(ticks)).await?;
    Ok(())
}

#[derive(Debug, PartialEq)]
struct Due {
    /// The ones to run.
    ticks: Vec<Timestamp>,
    /// The last one that this deals with.
    until: Timestamp,
}

fn due(schedule: &Schedule, after: Timestamp, now: Timestamp) -> Option<Due> {
    let upcoming = schedule.ticks_after(after).ok()?;
    let passed = upcoming.take_while(|tick| *tick <= now);
    let mut ticks: Vec<Timestamp> = match schedule.catchup {
        Catchup::All => passed.take(TICKS_AT_ONCE).collect(),
        Catchup::Latest | Catchup::None => passed.last().into_iter().collect(),
    };
    let until = *ticks.last()?;
    if schedule.catchup == Catchup::None && now.duration_since(until) > LATENESS_ALLOWED {
        ticks.clear();
    }
    Some(Due { ticks, until })
}

#[cfg(test)]
mod tests {
    use millrace_pipeline::cron::Overlap;

    use super::*;

    #[test]
    fn catchup_decides_which_missed_ticks_run() {
        let at = |time: &str| format!("2027-01-01T{time}Z").parse::<Timestamp>().unwrap();
        let ticks = |catchup, now| {
            let hourly = Schedule {
                cron: "0 * * * *".into(),
                timezone: "UTC".into(),
                overlap: Overlap::Skip,
                catchup,
            };
            due(&hourly, at("00:00:00"), at(now)).map(|due| due.ticks)
        };
        assert_eq!(ticks(Catchup::All, "00:59:59"), None);
        assert_eq!(
            ticks(Catchup::All, "02:30:00"),
            Some(vec![at("01:00:00"), at("02:00:00")])
        );
        assert_eq!(
            ticks(Catchup::Latest, "02:30:00"),
            Some(vec![at("02:00:00")])
        );
        assert_eq!(ticks(Catchup::None, "02:30:00"), Some(vec![]));
        assert_eq!(ticks(Catchup::None, "02:00:05"), Some(vec![at("02:00:00")]));
    }
}
