use std::{borrow::Cow, sync::LazyLock};

use millrace_contract::Digest;
use millrace_sandbox::Sandbox;

use crate::plugin::embedded::NOOP;

/// Whether `noop` has to be compiled by a new sandbox that looks for its code with `find`.
fn compiles(find: fn(Digest) -> Option<&'static [u8]>) -> bool {
    let home = tempfile::tempdir().unwrap();
    // SAFETY: the tests give the compiler's own code, or bytes that are refused at their header.
    let sandbox = unsafe { Sandbox::new(home.path().join("compiled")).with_precompiled(find) };
    let mut was_asked = false;
    let plugin = sandbox.load(NOOP.digest(), || {
        was_asked = true;
        Ok(Cow::Borrowed(NOOP.wasm))
    });
    assert_eq!(plugin.unwrap().describe().unwrap().about.name, "noop");
    was_asked
}

#[test]
fn a_precompiled_plugin_is_not_compiled() {
    static CODE: LazyLock<Vec<u8>> =
        LazyLock::new(|| millrace_compiler::precompile(NOOP.wasm).unwrap());
    assert!(!compiles(|_| Some(&CODE)));
}

#[test]
fn code_that_cannot_be_loaded_is_passed_over() {
    assert!(compiles(|_| Some(b"for another processor")));
}
