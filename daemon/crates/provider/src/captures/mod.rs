//! Responses recorded from llama.cpp (build 9222) and Ollama 0.24, with their bodies de-chunked.

/// The status and the body of `NAME.http`.
pub fn response(name: &str) -> (u16, String) {
    let path = format!("{}/src/captures/{name}.http", env!("CARGO_MANIFEST_DIR"));
    let text = std::fs::read_to_string(path).unwrap();
    let (head, body) = text.split_once("\r\n\r\n").unwrap();
    (head.split(' ').nth(1).unwrap().parse().unwrap(), body.into())
}

pub fn body(name: &str) -> String {
    response(name).1
}
