#![no_main]

libfuzzer_sys::fuzz_target!(|data: &[u8]| swarmscope::fuzz::run("runs_dir", data));
