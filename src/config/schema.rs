//! The JSON Schema of a config.

use schemars::SchemaGenerator;
use serde_json::{Value, json};

use super::{Config, Settings, StudySettings};
use crate::model::MODELS;

impl Config {
    /// A JSON Schema with which an editor can check and complete a config.
    pub fn schema() -> Value {
        let mut generator = SchemaGenerator::default();
        let model = |entry: &crate::model::Entry| {
            let mut schema = (entry.schema)(&mut generator).to_value();
            schema["properties"]["kind"] = json!({ "const": entry.kind });
            schema["required"] =
                schema["required"].as_array().into_iter().flatten().cloned().chain(["kind".into()]).collect();
            schema
        };
        let models: Vec<_> = MODELS.iter().map(model).collect();
        let study = generator.subschema_for::<StudySettings>().to_value();
        let mut schema = generator.into_root_schema_for::<Settings>().to_value();
        schema["title"] = "gibbsbench config".into();
        schema["required"] = json!(["model"]);
        schema["properties"]["model"] = json!({ "description": "The target.", "oneOf": models });
        schema["properties"]["study"] = study;
        schema
    }
}
