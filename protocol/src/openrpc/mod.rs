//! The OpenRPC document, generated from the types.

mod errors;
mod plain;

use schemars::generate::SchemaSettings;
use schemars::{JsonSchema, SchemaGenerator};
use serde_json::{Value, json};

use crate::VERSION;
use crate::request::Subscribe;
use crate::session::Unsubscribe;

pub(crate) struct Document {
    types: SchemaGenerator,
    methods: Vec<Value>,
}

impl Document {
    pub(crate) fn new() -> Self {
        let mut settings = SchemaSettings::draft07();
        settings.definitions_path = "/components/schemas".into();
        Self { types: settings.into_generator(), methods: Vec::new() }
    }

    pub(crate) fn finish(mut self) -> Value {
        let schemas = plain::components(self.types.take_definitions(true));
        json!({
            "openrpc": "1.3.2",
            "info": { "title": "cxagent", "version": VERSION.to_string() },
            "methods": self.methods,
            "components": { "schemas": schemas, "errors": errors::all() },
        })
    }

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
        let mut schema = Params::json_schema(&mut self.types).to_value();
        plain::simplify(&mut schema);
        let required = schema["required"].as_array().map(Vec::as_slice).unwrap_or_default();
        let mut params = Vec::new();
        if let Some(properties) = schema["properties"].as_object() {
            for (name, schema) in properties {
                let is_required = required.iter().any(|field| field == name);
                params.push(json!({ "name": name, "required": is_required, "schema": schema }));
            }
        }
        // OpenRPC wants the required parameters first.
        params.sort_by_key(|param| param["required"] != true);
        let mut result = self.types.subschema_for::<Reply>().to_value();
        plain::simplify(&mut result);
        let takes_session = params.iter().any(|param| param["name"] == "sessionId");
        json!({
            "name": name,
            "description": schema["description"],
            "paramStructure": "by-name",
            "params": params,
            // Generators need the one object as a type of its own.
            "x-params": self.types.subschema_for::<Params>(),
            "result": { "name": "result", "schema": result },
            "errors": errors::of_method(name, takes_session),
        })
    }
}
