//! `translate` against the filters that Istio's own tests expect of istiod.

use std::path::Path;

use libtest_mimic::Trial;
use serde_json::Value;

use crate::support::{Sandbox, yaml};
use crate::{upstream, with_upstream};

const FOLDER: &str = "istio-goldens";

pub fn trials() -> Vec<Trial> {
    let mut trials = vec![with_upstream("goldens::the_index_has_25_entries", |data| {
        assert_eq!(index(&data.join(FOLDER)).len(), 25);
    })];
    for entry in upstream().map(|data| index(&data.join(FOLDER))).unwrap_or_default() {
        let name = format!("goldens::{}", entry["name"].as_str().unwrap());
        trials.push(with_upstream(name, move |data| matches(&data.join(FOLDER), &entry)));
    }
    trials
}

/// Empty without the file, so that the count fails and the other tests still run.
fn index(folder: &Path) -> Vec<Value> {
    let text = std::fs::read_to_string(folder.join("index.yaml")).unwrap_or_default();
    yaml::documents(&text).iter().filter_map(Value::as_array).flatten().cloned().collect()
}

fn matches(folder: &Path, entry: &Value) {
    let read = |name: &Value| std::fs::read_to_string(folder.join(name.as_str().unwrap())).unwrap();
    let sandbox = Sandbox::with("in.yaml", read(&entry["input"]));
    let mut arguments = format!(
        "translate in.yaml --no-validate -n foo --labels app=httpbin,version=v1 --protocol {}",
        entry["protocol"]
    );
    if let Some(mesh) = entry.get("mesh") {
        sandbox.write("mesh.json", mesh.to_string());
        arguments.push_str(" --mesh mesh.json");
    }
    let outputs = entry["outputs"].as_array().unwrap();
    let expected: Value = outputs.iter().flat_map(|name| yaml::documents(&read(name))).collect();
    let printed = sandbox.run(&arguments).exits(0).json();
    assert!(printed == expected, "Istio expects\n{expected}\nand `translate` printed\n{printed}");
}
