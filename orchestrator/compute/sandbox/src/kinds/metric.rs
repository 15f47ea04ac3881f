use std::sync::Arc;

use millrace_contract::Failure;
use millrace_sdk::{Scored, Target};
use serde_json::{Map, Value};

use super::is_not;
use crate::{
    Access, Plugin, Session, bindings::metric, explain::malformed, instance::Instance, plugin::Code,
};

const MAX_DETAILS_BYTES: usize = 16 << 20;

/// An instance of a metric. The WIT says what each call means.
pub struct Metric {
    instance: Instance,
    guest: metric::Guest,
}

impl Metric {
    pub fn open(
        plugin: &Plugin,
        session: &Arc<Session>,
        access: &Access,
        options: &str,
        target: &Target,
    ) -> Result<Self, Failure> {
        let Code::Metric(pre, exports) = &plugin.code else {
            return Err(is_not("metric"));
        };
        let (mut instance, guest) = Instance::start(pre, session, access, |store, made| {
            exports.load(store, made)
        })?;
        let options = options.to_owned();
        let target = target.clone().into();
        instance.call(async |store| guest.call_open(store, &options, &target).await)?;
        Ok(Self { instance, guest })
    }

    pub fn observe(&mut self, scored: Scored) -> Result<(), Failure> {
        let Self { instance, guest } = self;
        let scored = metric::Scored {
            labels: scored.labels,
            predictions: scored.predictions,
            weights: scored.weights,
        };
        instance.call(async |store| guest.call_observe(store, &scored).await)
    }

    /// Records the metrics in the session, and gives the details.
    pub fn finish(mut self) -> Result<Option<Map<String, Value>>, Failure> {
        let Self { instance, guest } = &mut self;
        let report = instance.call(async |store| guest.call_finish(store).await)?;
        let session = &instance.state().session;
        for (name, value) in report.metrics {
            session.record_metric(name, value).map_err(malformed)?;
        }
        report.details.as_deref().map(parse_details).transpose()
    }
}

fn parse_details(json: &str) -> Result<Map<String, Value>, Failure> {
    if json.len() > MAX_DETAILS_BYTES {
        let limit = MAX_DETAILS_BYTES >> 20;
        return Err(malformed(format!("gave over {limit} MiB of details")));
    }
    serde_json::from_str(json)
        .map_err(|error| malformed(format!("gave details that are not a JSON object: {error}")))
}
