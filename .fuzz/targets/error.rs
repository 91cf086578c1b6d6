#![no_main]

libfuzzer_sys::fuzz_target!(|text: &str| cxagent_provider::fuzz::error(text));
