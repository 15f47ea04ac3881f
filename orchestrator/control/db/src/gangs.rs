//! Where the ranks of a gang can be reached. They may each talk to another server, so it goes through here.

use std::net::SocketAddr;

use millrace_pipeline::ids::AttemptId;

use crate::{Db, Error};

impl Db {
    pub async fn announce_rank(
        &self,
        attempt: AttemptId,
        address: SocketAddr,
    ) -> Result<(), Error> {
        self.execute(statement!("gangs/announce", attempt.0, address.to_string()))
            .await
    }

    /// By rank, for the gang that `attempt` is one of.
    pub async fn gang_addresses(
        &self,
        attempt: AttemptId,
    ) -> Result<Vec<Option<SocketAddr>>, Error> {
        self.all(statement!("gangs/addresses", attempt.0)).await
    }
}
