//! The published `openrpc.json` must say what the types say.
//!
//! After a change to the types, write it again with `UPDATE_OPENRPC=1 cargo test --test openrpc`.

use std::{env, fs, io};

use serde_json::Value;

#[test]
fn the_published_document_is_current() -> io::Result<()> {
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/openrpc.json");
    let generated = format!("{:#}\n", cxagent_protocol::openrpc());
    if env::var_os("UPDATE_OPENRPC").is_some() {
        fs::write(path, &generated)?;
    }
    assert!(
        fs::read_to_string(path)? == generated,
        "{path} is out of date; run `UPDATE_OPENRPC=1 cargo test --test openrpc`"
    );
    Ok(())
}

#[test]
fn every_method_is_described_and_every_reference_resolves() {
    fn check_references(value: &Value, document: &Value) {
        if let Some(reference) = value["$ref"].as_str() {
            assert!(document.pointer(&reference[1..]).is_some(), "{reference} leads nowhere");
        }
        let fields = value.as_object().into_iter().flat_map(|fields| fields.values());
        for child in fields.chain(value.as_array().into_iter().flatten()) {
            check_references(child, document);
        }
    }
    let document = cxagent_protocol::openrpc();
    check_references(&document, &document);
    for method in document["methods"].as_array().unwrap() {
        assert!(method["description"].is_string(), "{} needs a doc comment", method["name"]);
    }
}

#[test]
fn the_schemas_have_the_forms_that_generators_need() {
    let document = cxagent_protocol::openrpc();
    let schemas = &document["components"]["schemas"];
    for (name, schema) in schemas.as_object().unwrap() {
        assert_eq!(schema["title"], *name);
        assert_ne!(schema["enum"], serde_json::json!([]), "{name} allows no word");
        for variant in schema["oneOf"].as_array().into_iter().flatten() {
            let variant = document.pointer(&variant["$ref"].as_str().unwrap()[1..]).unwrap();
            assert!(variant["properties"]["type"]["const"].is_string(), "{name} needs a tag");
        }
    }
    let ended = &schemas["TurnEndedEvent"]["properties"];
    assert!(ended["seq"].is_object());
    assert_eq!(ended["output"]["type"].as_array().unwrap().len(), 6);
}
