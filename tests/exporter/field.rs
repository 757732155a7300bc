//! Logs in the shapes that people publish. Each folder of `tests/fixtures/field` has one, and its
//! right reading in `expected.json`.

use std::path::Path;

use serde_json::Value;

use crate::support::exporter::{finish, swarmscope};
use crate::support::{fixture, text};

fn is_close(found: &Value, expected: &Value) -> bool {
    found
        .as_f64()
        .zip(expected.as_f64())
        .is_some_and(|(a, b)| (a - b).abs() <= 1e-9 * b.abs().max(1.0))
}

fn faults_of_run(rows: &[&Value], expected: &Value) -> Vec<String> {
    let mut faults = Vec::new();
    if expected["count"] != rows.len() {
        faults.push(format!("{} rounds, not {}", rows.len(), expected["count"]));
    }
    for (round, values) in expected["rounds"].as_object().unwrap() {
        let row = rows.iter().find(|row| row["round"].as_i64() == round.parse().ok());
        for (name, value) in values.as_object().unwrap() {
            let found = row.map_or(&Value::Null, |row| &row["values"][name]);
            if !is_close(found, value) {
                faults.push(format!("{name} in round {round} is {found}, not {value}"));
            }
        }
    }
    for name in expected["absent"].as_array().unwrap() {
        if rows.iter().any(|row| row["values"].get(name.as_str().unwrap()).is_some()) {
            faults.push(format!("{name} is taken for a metric"));
        }
    }
    faults
}

fn faults(case: &Path) -> Vec<String> {
    let expected: Value =
        serde_json::from_slice(&std::fs::read(case.join("expected.json")).unwrap()).unwrap();
    let (flag, input) = (expected["flag"].as_str().unwrap(), expected["input"].as_str().unwrap());
    let done = finish(&mut swarmscope(&["rounds", "--format=json", flag, text(&case.join(input))]));
    if let Some(word) = expected["refuse"].as_str() {
        // The path and the flags' names have such words in them too.
        let message = done.stderr.replace(text(case), "").replace("rounds", "");
        let is_refused = done.status == 1 && message.contains(word);
        return Vec::from_iter(
            (!is_refused).then(|| format!("no refusal names `{word}`: {}", done.stderr)),
        );
    }
    if done.status != 0 {
        return vec![done.stderr];
    }
    let rows: Vec<Value> = serde_json::from_str(&done.stdout).unwrap();
    let Some(runs) = expected["runs"].as_object() else {
        return faults_of_run(&Vec::from_iter(&rows), &expected);
    };
    let of_run = |(id, expected): (&String, _)| {
        faults_of_run(&Vec::from_iter(rows.iter().filter(|row| row["run"] == *id)), expected)
    };
    runs.iter().flat_map(of_run).collect()
}

#[test]
fn every_log_is_read_right_or_refused() {
    let cases: Vec<_> =
        fixture("field").read_dir().unwrap().map(|entry| entry.unwrap().path()).collect();
    let failed: Vec<_> =
        cases.iter().map(|case| (case, faults(case))).filter(|(_, all)| !all.is_empty()).collect();
    assert!(cases.len() >= 22 && failed.is_empty(), "{failed:#?}");
}
