#![no_main]

use millrace_fuzzing::CSV;

libfuzzer_sys::fuzz_target!(init: CSV.write_seeds(), |input: &[u8]| CSV.run(input));
