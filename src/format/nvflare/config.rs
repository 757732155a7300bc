//! A job's name, plan and hyperparameters.

use serde_json::Value;

use super::{SERVER_APP, exists};
use crate::io::input::InputPath;
use crate::model::runs::{Param, Run};

/// Returns whether the files were there.
pub fn describe(job: &InputPath, run: &mut Run) -> bool {
    let read = |name: &str| {
        let text = Some(job.join(name)).filter(exists)?.read_small().ok()?;
        serde_json::from_str::<Value>(&text).ok()
    };
    let (meta, config) =
        (read("meta.json"), read(&format!("{SERVER_APP}/config/config_fed_server.json")));
    if let Some(name) = meta.as_ref().and_then(|meta| meta["name"].as_str()) {
        run.status.name = name.to_owned();
    }
    let Some(config) = config else { return false };
    // Later workflows only evaluate what the first has trained.
    let workflow = &config["workflows"][0];
    if let Some(class) = workflow["path"].as_str().or(workflow["name"].as_str()) {
        run.add_param("strategy", Param::Text(class.rsplit('.').next().unwrap_or(class).into()));
    }
    run.status.planned_rounds = workflow["args"]["num_rounds"].as_u64();
    for (name, value) in workflow["args"].as_object().into_iter().flatten() {
        let param = match value {
            Value::Bool(is_on) => Param::Switch(*is_on),
            Value::Number(number) => Param::from_text(&number.to_string()),
            Value::String(text) => Param::Text(text.clone()),
            _ => continue,
        };
        run.add_param(name, param);
    }
    meta.is_some()
}
