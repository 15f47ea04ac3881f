//! The built-in plugins, which are linked twice.
//!
//! Their WebAssembly is what runs and what models hold. Their crates are linked natively too, so
//! that a server can describe them without running a guest. A release build also holds the
//! machine code of that WebAssembly, so that a first run compiles nothing.

use std::{
    borrow::Cow,
    path::PathBuf,
    ptr,
    sync::{Arc, OnceLock},
};

use millrace_contract::{Digest, Failure};
use millrace_sandbox::{Plugin, Sandbox};
use millrace_sdk::{Description, Exported};

/// A sandbox that has the built-in plugins' machine code, and keeps that of others in the folder.
pub fn sandbox(cache_folder: PathBuf) -> Sandbox {
    // SAFETY: the build script had `millrace-compiler` make this code.
    unsafe { Sandbox::new(cache_folder).with_precompiled(precompiled) }
}

fn precompiled(plugin: Digest) -> Option<&'static [u8]> {
    Some(Embedded::with_digest(plugin)?.code).filter(|code| !code.is_empty())
}

pub(crate) struct Embedded {
    pub wasm: &'static [u8],
    /// Empty if this build has none.
    code: &'static [u8],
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

    /// As [`FittedPlugin::cellwise`](millrace_table::FittedPlugin::cellwise). Left out are those
    /// whose inputs seldom repeat, which would gain nothing.
    pub(super) fn is_cellwise(&self) -> bool {
        let cellwise = [&IMPUTE, &ONE_HOT, &TARGET_ENCODE];
        cellwise.into_iter().any(|it| ptr::eq(it, self))
    }

    pub(super) fn load(&self, sandbox: &Sandbox) -> Result<Arc<Plugin>, Failure> {
        sandbox.load(self.digest(), || Ok(Cow::Borrowed(self.wasm)))
    }
}

macro_rules! embed {
    ($($constant:ident = $name:literal, $plugin:ty;)*) => {
        $(pub(crate) static $constant: Embedded = Embedded {
            wasm: include_bytes!(concat!(env!("OUT_DIR"), "/", $name, ".wasm")),
            code: include_bytes!(concat!(env!("OUT_DIR"), "/", $name, ".code")),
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
