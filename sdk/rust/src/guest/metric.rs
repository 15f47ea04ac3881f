use self::exports::millrace::plugin::metric::{Guest, Report, Scored};
use super::{Component, not_open, wit, with_session};
use crate::{Exported, Metric, state::parse_options};

world!("metric-plugin", "export_metric");
pub use export_metric as export;

impl<T: Metric + Exported> Guest for Component<T> {
    fn describe() -> wit::About {
        T::description().about.into()
    }

    fn open(options: String, target: wit::Target) -> Result<(), wit::Failure> {
        super::open(T::new(parse_options(&options)?, &target.into()).map(Some))
    }

    fn observe(scored: Scored) -> Result<(), wit::Failure> {
        let scored = crate::Scored {
            labels: scored.labels,
            predictions: scored.predictions,
            weights: scored.weights,
        };
        with_session(|metric: &mut Option<T>| {
            metric.as_mut().ok_or_else(not_open)?.observe(&scored)
        })
    }

    fn finish() -> Result<Report, wit::Failure> {
        let report =
            with_session(|metric: &mut Option<T>| metric.take().ok_or_else(not_open)?.finish())?;
        Ok(Report {
            metrics: report.metrics,
            details: report.details.map(|details| details.to_string()),
        })
    }
}
