#![no_main]

use millrace_fuzzing::MODEL;

libfuzzer_sys::fuzz_target!(init: MODEL.write_seeds(), |input: &[u8]| MODEL.run(input));
