//! Profiles and stack dumps.

use reqwest::Method;

use super::{Client, Error, REQUEST_TIMEOUT};
use crate::*;

impl Client {
    pub async fn profile(&self, run: &str, query: &ProfileQuery) -> Result<String, Error> {
        let fill = |request: reqwest::RequestBuilder| request.query(query).timeout(REQUEST_TIMEOUT);
        let response = self
            .send(Method::GET, &["runs", run, "profile"], fill)
            .await?;
        response
            .text()
            .await
            .map_err(|error| self.unreachable(&error))
    }

    /// Fails with 409 if the step is not running.
    pub async fn stacks(
        &self,
        run: &str,
        step: &str,
        query: &StackQuery,
    ) -> Result<Vec<StackDump>, Error> {
        self.get(&["runs", run, "steps", step, "stacks"], query)
            .await
    }

    /// The executor's attempts whose stacks someone is waiting for.
    pub async fn stacks_wanted(&self, id: ExecutorId) -> Result<Vec<AttemptId>, Error> {
        self.get(&["executors", &id.to_string(), "stack-requests"], &())
            .await
    }
}
