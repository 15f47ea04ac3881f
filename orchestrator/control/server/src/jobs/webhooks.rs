//! Calling a pipeline's webhook when its run ends: at least once, signed, and only where the
//! operator allows.

use std::time::Duration;

use futures_util::future::join_all;
use hmac::{Hmac, KeyInit, Mac};
use millrace_db::Delivery;
use serde_json::json;
use sha2::Sha256;

use crate::{
    app::App,
    error::{ApiError, Result},
};

const AT_ONCE: u32 = 32;
/// Shorter than the first wait between tries, so that two are never in flight.
const TIMEOUT: Duration = Duration::from_secs(10);
/// With waits that double from 15 seconds up to an hour, this keeps trying for a day.
const MAX_TRIES: u32 = 32;

pub(super) async fn tick(app: App) -> Result<()> {
    let deliveries = app.db.claim_deliveries(AT_ONCE).await?;
    if deliveries.is_empty() {
        return Ok(());
    }
    millrace_artifacts::install_crypto();
    // A redirect could lead to a host that is not allowed.
    let client = reqwest::Client::builder()
        .redirect(reqwest::redirect::Policy::none())
        .no_proxy()
        .timeout(TIMEOUT);
    let client = client.build().map_err(ApiError::internal)?;
    let calls = deliveries.iter().map(|call| deliver(&app, &client, call));
    join_all(calls).await.into_iter().collect()
}

async fn deliver(app: &App, client: &reqwest::Client, delivery: &Delivery) -> Result<()> {
    let Some(shared) = &app.shared else {
        return Ok(());
    };
    let run = app.db.run_header(delivery.run).await?;
    let (Some(run), Ok(url)) = (run, shared.allowed_webhook(&delivery.url)) else {
        tracing::warn!(run = %delivery.run, "dropping a webhook call that is no longer allowed");
        return Ok(app.db.settle_delivery(delivery).await?);
    };
    // The event's own state and time, since the run may have been retried meanwhile.
    let event = &delivery.event;
    let body = json!({
        "event": "run_ended",
        "run": run.id,
        "pipeline": run.pipeline,
        "state": event.state,
        "error": event.message,
        "finished_at": event.at,
        "scheduled_for": run.scheduled_for,
    })
    .to_string();
    let secret = shared.webhook_secret.as_deref().unwrap_or_default();
    let signature = signature(secret, delivery.now.as_second(), &body);
    let request = client
        .post(url)
        .header("Content-Type", "application/json")
        .header("Millrace-Delivery", format!("{}-{}", run.id, event.id))
        .header("Millrace-Signature", signature);

    let problem = match request.body(body).send().await {
        Ok(response) if response.status().is_success() => {
            return Ok(app.db.settle_delivery(delivery).await?);
        }
        Ok(response) => response.status().to_string(),
        Err(error) => error.without_url().to_string(),
    };
    tracing::warn!(run = %delivery.run, tries = delivery.tries, problem, "a webhook call failed");
    if delivery.tries >= MAX_TRIES {
        tracing::error!(run = %delivery.run, "giving up on a webhook");
        app.db.settle_delivery(delivery).await?;
    }
    Ok(())
}

fn signature(secret: &str, time: i64, body: &str) -> String {
    let mut mac =
        Hmac::<Sha256>::new_from_slice(secret.as_bytes()).expect("HMAC takes a key of any length");
    mac.update(format!("{time}.{body}").as_bytes());
    format!("t={time},v1={}", hex::encode(mac.finalize().into_bytes()))
}
