#![no_main]

use millrace_fuzzing::LIBSVM;

libfuzzer_sys::fuzz_target!(init: LIBSVM.sow(), |input: &[u8]| LIBSVM.run(input));
