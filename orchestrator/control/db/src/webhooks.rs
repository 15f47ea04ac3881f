//! The webhook calls that are owed.

use jiff::Timestamp;
use millrace_engine::Event;
use millrace_pipeline::ids::RunId;
use serde::Deserialize;

use crate::{Db, Error, Execute};

#[derive(Clone, Debug, Deserialize)]
pub struct Delivery {
    pub run: RunId,
    /// The end of the run.
    pub event: Event,
    pub url: String,
    /// This one included.
    pub tries: u32,
    pub now: Timestamp,
}

impl Db {
    /// Takes calls that are due. Each comes due again, ever later, until it is
    /// [settled](Db::settle_delivery).
    pub async fn claim_deliveries(&self, limit: u32) -> Result<Vec<Delivery>, Error> {
        self.all(statement!("webhooks/claim", limit)).await
    }

    pub async fn settle_delivery(&self, delivery: &Delivery) -> Result<(), Error> {
        let event = delivery.event.id;
        let statement = statement!("webhooks/delete", run = delivery.run, event);
        self.execute(statement).await
    }
}
