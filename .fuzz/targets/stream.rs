#![no_main]

libfuzzer_sys::fuzz_target!(|body: &[u8]| cxagent_daemon::fuzz::stream(body));
