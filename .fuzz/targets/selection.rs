#![no_main]

libfuzzer_sys::fuzz_target!(|text: &str| cxagent_core::config::fuzz::selection(text));
