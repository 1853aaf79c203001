use schemars::SchemaGenerator;
use schemars::generate::SchemaSettings;
use serde_json::{Value, json};

use crate::method::{self, Method, Visitor};
use crate::{ERROR_CODE, EVENT_METHOD, Error, Logged, VERSION};

/// The OpenRPC document of the socket API, with its keys sorted.
pub fn openrpc() -> Value {
    let settings = SchemaSettings::draft07().with(|settings| settings.definitions_path = "/components/schemas".into());
    let mut document = Document { schemas: settings.into_generator(), methods: Vec::new() };
    method::visit_all(&mut document);
    let Document { mut schemas, methods } = document;
    let (event, error) = (schemas.subschema_for::<Logged>(), schemas.subschema_for::<Error>());
    let mut document = json!({
        "openrpc": "1.3.2",
        "info": {"title": "pxd", "version": VERSION},
        "methods": methods,
        "x-notifications": [{"name": EVENT_METHOD, "params": event}],
        "x-error": {"code": ERROR_CODE, "data": error},
        "components": {"schemas": schemas.take_definitions(true)},
    });
    document.sort_all_objects();
    document
}

struct Document {
    schemas: SchemaGenerator,
    methods: Vec<Value>,
}

impl Visitor for Document {
    fn visit<M: Method>(&mut self) {
        let schema = <M::Params as schemars::JsonSchema>::json_schema(&mut self.schemas).to_value();
        let required = |name: &str| schema["required"].as_array().is_some_and(|names| names.contains(&name.into()));
        let mut fields: Vec<_> = schema["properties"].as_object().into_iter().flatten().collect();
        fields.sort_by_key(|(name, _)| (!required(name), *name));
        let params: Vec<_> = fields
            .into_iter()
            .map(|(name, schema)| json!({"name": name, "required": required(name), "schema": schema}))
            .collect();
        self.methods.push(json!({
            "name": M::NAME,
            "summary": M::SUMMARY,
            "paramStructure": "by-name",
            "params": params,
            "result": {"name": "result", "schema": self.schemas.subschema_for::<M::Output>()},
        }));
    }
}
