//! Fitted plugins at work. Training shares this code with scoring, so both get the same values.
//!
//! Nothing here gives a guest any grant, since it will have none where its model is served.

mod fields;
mod pool;
mod trainer;
mod transform;

use std::{borrow::Cow, sync::Arc, time::Duration};

use millrace_contract::{Blobs, Digest, Failure};
use millrace_sandbox::{Plugin, Sandbox};

pub use self::fields::{guest_field, guest_target};
pub use self::pool::Pool;
pub use self::trainer::{PluginPredictor, TrainerSetup};
pub use self::transform::{Applier, TransformSetup};

/// How long a guest may take over one batch while a model scores rows, which no step's timeout
/// may cover.
pub(crate) const SCORING_CALL_LIMIT: Duration = Duration::from_secs(60);

/// A plugin from the store, which is read only if it has not been compiled before.
pub fn load_stored(
    sandbox: &Sandbox,
    blobs: &dyn Blobs,
    plugin: Digest,
) -> Result<Arc<Plugin>, Failure> {
    sandbox.load(plugin, || blobs.get(plugin).map(Cow::Owned))
}
