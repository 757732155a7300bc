//! Logs in the shapes that people publish. Each folder of `tests/fixtures/field` has one, and its
//! right reading in `expected.json`.

use std::collections::BTreeMap;
use std::path::Path;

use regex_lite::Regex;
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

/// Each wanted curve must be some metric's, under any name that fits its pattern.
fn faults_of_curves(rows: &[Value], expected: &[Value]) -> Vec<String> {
    let mut curves = BTreeMap::<(&str, &str), Vec<(&Value, &Value)>>::new();
    for row in rows {
        for (name, value) in row["values"].as_object().unwrap() {
            curves
                .entry((row["run"].as_str().unwrap(), name))
                .or_default()
                .push((&row["round"], value));
        }
    }
    let is_found = |wanted: &&Value| {
        let pattern = Regex::new(&format!("(?i){}", wanted["like"].as_str().unwrap())).unwrap();
        let fits = |(at, value): (usize, &Value), points: &[(&Value, &Value)]| {
            points.get(at).is_some_and(|(round, own)| {
                is_close(own, value) && wanted.get("rounds").is_none_or(|all| all[at] == **round)
            })
        };
        let values = || wanted["values"].as_array().unwrap().iter().enumerate();
        curves.iter().any(|((_, name), points)| {
            pattern.is_match(name) && values().all(|own| fits(own, points))
        })
    };
    expected
        .iter()
        .filter(|wanted| !is_found(wanted))
        .map(|wanted| format!("no curve is {wanted} in {curves:?}"))
        .collect()
}

fn faults_of_runs(flags: &[&str], expected: &Value) -> Vec<String> {
    let runs: Vec<Value> =
        serde_json::from_str(&finish(swarmscope(&["runs", "--format=json"]).args(flags)).stdout)
            .unwrap();
    let mut params = expected["params"].as_object().into_iter().flatten();
    let is_right = expected["runs"] == runs.len()
        && params.all(|(name, value)| is_close(&runs[0]["params"][name], value));
    Vec::from_iter((!is_right).then(|| format!("its runs are {runs:?}")))
}

fn faults(case: &Path) -> Vec<String> {
    let expected: Value =
        serde_json::from_slice(&std::fs::read(case.join("expected.json")).unwrap()).unwrap();
    let input = case.join(expected["input"].as_str().unwrap());
    let flags = [expected["flag"].as_str().unwrap(), text(&input)];
    let done = finish(swarmscope(&["rounds", "--format=json"]).args(flags));
    if let Some(word) =
        expected["refuse"].as_str().or(expected["or_refuse"].as_str().filter(|_| done.status != 0))
    {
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
        let mut faults = match expected["curves"].as_array() {
            Some(curves) => faults_of_curves(&rows, curves),
            None => faults_of_run(&Vec::from_iter(&rows), &expected),
        };
        if expected["runs"].is_number() {
            faults.extend(faults_of_runs(&flags, &expected));
        }
        return faults;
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
    assert!(cases.len() >= 47 && failed.is_empty(), "{failed:#?}");
}
