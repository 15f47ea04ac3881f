use std::sync::Arc;

use millrace_contract::Failure;
use millrace_sdk::{Description, Kind, Scored, Target};
use serde_json::{Map, Value};

use super::is_not;
use crate::{
    Access, Plugin, Session,
    bindings::metric,
    explain::malformed,
    instance::Instance,
    plugin::{Code, instantiate},
};

const MAX_DETAILS_BYTES: usize = 16 << 20;

/// An instance of a metric. The WIT says what each call means.
pub struct Metric {
    instance: Instance,
    guest: metric::Guest,
}

impl Metric {
    pub(crate) fn start(
        plugin: &Plugin,
        session: &Arc<Session>,
        access: &Access,
    ) -> Result<Self, Failure> {
        let Code::Metric(pre, indices) = &plugin.code else {
            return Err(is_not("metric"));
        };
        let (instance, guest) = instantiate(pre, session, access, |store, found| {
            indices.load(store, found)
        })?;
        Ok(Self { instance, guest })
    }

    pub(crate) fn describe(&mut self) -> Result<Description, Failure> {
        let about = self
            .instance
            .enter(async |store| self.guest.call_describe(store).await)?;
        Ok(Description {
            about: about.into(),
            kind: Kind::Metric,
        })
    }

    pub fn open(
        plugin: &Plugin,
        session: &Arc<Session>,
        access: &Access,
        options: &str,
        target: &Target,
    ) -> Result<Self, Failure> {
        let mut this = Self::start(plugin, session, access)?;
        let (options, target) = (options.to_owned(), target.clone().into());
        this.instance
            .call(async |store| this.guest.call_open(store, &options, &target).await)?;
        Ok(this)
    }

    pub fn observe(
        &mut self,
        Scored {
            labels,
            predictions,
            weights,
        }: Scored,
    ) -> Result<(), Failure> {
        let scored = metric::Scored {
            labels,
            predictions,
            weights,
        };
        self.instance
            .call(async |store| self.guest.call_observe(store, &scored).await)
    }

    /// Records the metrics in the session, and gives the details.
    pub fn finish(mut self) -> Result<Option<Map<String, Value>>, Failure> {
        let report = self
            .instance
            .call(async |store| self.guest.call_finish(store).await)?;
        for (name, value) in report.metrics {
            self.instance
                .state()
                .session
                .record_metric(name, value)
                .map_err(malformed)?;
        }
        let parse = |details: String| {
            if details.len() > MAX_DETAILS_BYTES {
                return Err(malformed(format_args!(
                    "gave over {} MiB of details",
                    MAX_DETAILS_BYTES >> 20
                )));
            }
            serde_json::from_str(&details).map_err(|error| {
                malformed(format_args!(
                    "gave details that are not a JSON object: {error}"
                ))
            })
        };
        report.details.map(parse).transpose()
    }
}
