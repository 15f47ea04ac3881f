#![no_main]

use millrace_fuzzing::GANG;

libfuzzer_sys::fuzz_target!(init: GANG.write_seeds(), |input: &[u8]| GANG.run(input));
