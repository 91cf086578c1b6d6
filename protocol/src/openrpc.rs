//! The OpenRPC document, generated from the types.

use schemars::generate::SchemaSettings;
use schemars::{JsonSchema, SchemaGenerator};
use serde_json::{Value, json};

use crate::{Subscribe, Unsubscribe, VERSION};

/// Describes every method and type of the protocol. `rpc.discover` returns this.
pub fn openrpc() -> Value {
    let settings = SchemaSettings::draft07()
        .with(|settings| settings.definitions_path = "/components/schemas".into());
    let mut document = Document { types: settings.into_generator(), methods: Vec::new() };
    crate::method::describe_all(&mut document);
    json!({
        "openrpc": "1.3.2",
        "info": { "title": "cxagent", "version": VERSION.to_string() },
        "methods": document.methods,
        "components": { "schemas": document.types.take_definitions(true) },
    })
}

pub(crate) struct Document {
    types: SchemaGenerator,
    methods: Vec<Value>,
}

impl Document {
    pub(crate) fn call<Params: JsonSchema, Reply: JsonSchema>(&mut self, name: &str) {
        let method = self.method::<Params, Reply>(name);
        self.methods.push(method);
    }

    /// OpenRPC has no notion of subscriptions, so an extension names the notification.
    pub(crate) fn subscription<Params: Subscribe + JsonSchema, Item: JsonSchema>(&mut self) {
        let mut method = self.method::<Params, u64>(Params::METHOD);
        let schema = self.types.subschema_for::<Item>();
        method["x-notification"] = json!({ "method": Params::NOTIFICATION, "schema": schema });
        self.methods.push(method);
        self.call::<Unsubscribe, bool>(Params::UNSUBSCRIBE);
    }

    fn method<Params: JsonSchema, Reply: JsonSchema>(&mut self, name: &str) -> Value {
        let schema = Params::json_schema(&mut self.types).to_value();
        let required = schema["required"].as_array().map(Vec::as_slice).unwrap_or_default();
        let mut params: Vec<Value> = (schema["properties"].as_object().into_iter().flatten())
            .map(|(name, schema)| {
                let required = required.iter().any(|field| field == name);
                json!({ "name": name, "required": required, "schema": schema })
            })
            .collect();
        // OpenRPC wants the required parameters first.
        params.sort_by_key(|param| param["required"] != true);
        json!({
            "name": name,
            "description": schema["description"],
            "paramStructure": "by-name",
            "params": params,
            "result": { "name": "result", "schema": self.types.subschema_for::<Reply>() },
        })
    }
}
