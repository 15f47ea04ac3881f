//! The host's side of the WIT.

#![allow(unreachable_pub)]

use millrace_sdk::Batch;

pub(crate) use self::{
    exports::millrace::plugin::{metric, task, trainer, transform},
    millrace::plugin::{host, types as wit},
};

// No plugin is of this world: each exports one of its four interfaces, which are looked up singly.
wasmtime::component::bindgen!({
    path: "../../../sdk/rust/wit",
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

#[cfg(test)]
mod tests {
    /// Version 1.0.0 is released: a change to anything but its comments would break plugins.
    #[test]
    fn the_interface_has_not_changed() {
        let lines = include_str!("../../../../sdk/rust/wit/plugin.wit")
            .lines()
            .map(str::trim);
        let definitions: String = lines.filter(|line| !line.starts_with("//")).collect();
        assert_eq!(
            millrace_contract::Digest::of(definitions.as_bytes()).short(),
            "2913144f24ea"
        );
    }
}
