#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| cxagent_provider::fuzz::stream(bytes));
