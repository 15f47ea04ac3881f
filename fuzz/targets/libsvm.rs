#![no_main]

use millrace_fuzzing::LIBSVM;

libfuzzer_sys::fuzz_target!(init: LIBSVM.write_seeds(), |input: &[u8]| LIBSVM.run(input));
