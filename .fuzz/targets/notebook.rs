#![no_main]

libfuzzer_sys::fuzz_target!(|text: &str| cxagent_daemon::fuzz::notebook(text));
