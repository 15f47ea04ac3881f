#![no_main]

use millrace_fuzzing::MODEL;

libfuzzer_sys::fuzz_target!(init: MODEL.sow(), |input: &[u8]| MODEL.run(input));
