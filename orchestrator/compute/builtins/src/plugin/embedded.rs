//! The built-in plugins, which are linked twice.
//!
//! Their WebAssembly is what runs and what models hold. Their crates are linked natively too, so
//! that a server can describe them without running a guest.

use std::{
    borrow::Cow,
    sync::{Arc, OnceLock},
};

use millrace_contract::{Digest, Failure};
use millrace_sandbox::{Plugin, Sandbox};
use millrace_sdk::{Description, Exported};

pub(crate) struct Embedded {
    pub wasm: &'static [u8],
    pub describe: fn() -> Description,
    digest: OnceLock<Digest>,
}

impl Embedded {
    pub(super) fn with_digest(digest: Digest) -> Option<&'static Self> {
        ALL.iter().copied().find(|it| it.digest() == digest)
    }

    pub(crate) fn digest(&self) -> Digest {
        *self.digest.get_or_init(|| Digest::of(self.wasm))
    }

    pub(super) fn load(&self, sandbox: &Sandbox) -> Result<Arc<Plugin>, Failure> {
        sandbox.load(self.digest(), || Ok(Cow::Borrowed(self.wasm)))
    }
}

macro_rules! embed {
    ($($constant:ident = $name:literal, $plugin:ty;)*) => {
        $(pub(crate) static $constant: Embedded = Embedded {
            wasm: include_bytes!(concat!(env!("OUT_DIR"), "/", $name, ".wasm")),
            describe: <$plugin>::description,
            digest: OnceLock::new(),
        };)*

        static ALL: &[&Embedded] = &[$(&$constant),*];
    };
}

embed! {
    COUNT_VECTORIZE = "count_vectorize", millrace_plugin_count_vectorize::CountVectorize;
    DATE_PARTS = "date_parts", millrace_plugin_date_parts::DateParts;
    HASH = "hash", millrace_plugin_hash::Hash;
    IMPUTE = "impute", millrace_plugin_impute::Impute;
    NOOP = "noop", millrace_plugin_noop::Noop;
    ONE_HOT = "one_hot", millrace_plugin_one_hot::OneHot;
    SCALE = "scale", millrace_plugin_scale::Scale;
    TARGET_ENCODE = "target_encode", millrace_plugin_target_encode::TargetEncode;
}
