//! Cargo builds a `cdylib` for tests only if its package has one like this.

use std::env;

#[test]
fn the_library_is_built_for_the_tests_in_python() {
    let test = env::current_exe().unwrap();
    assert!(test.with_file_name("libmillrace_native.so").is_file());
}
