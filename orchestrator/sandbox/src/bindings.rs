//! The host's side of the WIT.

#![allow(unreachable_pub)]

use millrace_sdk::Batch;

pub(crate) use self::{
    exports::millrace::plugin::{metric, task, trainer, transform},
    millrace::plugin::{host, types as wit},
};

// No plugin is of this world: each exports one of its four interfaces, which are looked up singly.
wasmtime::component::bindgen!({
    path: "../../sdk/rust/wit",
    inline: "
        package millrace:sandbox;
        world any-plugin {
            include millrace:plugin/transform-plugin@1.0.0;
            include millrace:plugin/trainer-plugin@1.0.0;
            include millrace:plugin/metric-plugin@1.0.0;
            include millrace:plugin/task-plugin@1.0.0;
        }
    ",
    world: "millrace:sandbox/any-plugin",
    imports: { default: trappable },
    exports: { default: async },
});

millrace_sdk::wire_conversions!();

impl From<Batch> for wit::Batch {
    fn from(batch: Batch) -> Self {
        Self {
            rows: batch.rows as u32,
            columns: batch.columns.into_iter().map(Into::into).collect(),
            positions: batch.positions,
            label: batch.label.map(Into::into),
            weights: batch.weights,
            keys: batch.keys,
        }
    }
}
