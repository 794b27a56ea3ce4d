//! Credentials in saved results. Release 0.1.0 saved them as they were sent, and a header becomes a
//! credential when a RequestAuthentication names it, so two files may differ in what they mask.

use std::collections::HashSet;

use serde_json::Value;

use super::saved::{Case, Saved};
use crate::model::{Credentials, masked_host};
use crate::plan::{masked_id, masked_names};

/// Masks in both files whatever either of them masks, so that their probes pair up by id.
pub(super) fn mask_ids(old: &mut Saved, new: &mut Saved) -> Credentials {
    let cases = old.runs.iter().chain(&new.runs).flat_map(|run| &run.cases);
    let probes = cases.flat_map(|case| &case.probes);
    let names: HashSet<_> = probes.flat_map(|probe| masked_names(&probe.id)).collect();
    let credentials = names.iter().map(String::as_str).collect();
    mask_file(old, &credentials);
    mask_file(new, &credentials);
    credentials
}

fn mask_file(file: &mut Saved, credentials: &Credentials) {
    for case in file.runs.iter_mut().flat_map(|run| &mut run.cases) {
        mask_case(case, credentials);
    }
}

/// Two secrets may have one mask. The later probe is then numbered, as a run numbers it.
fn mask_case(case: &mut Case, credentials: &Credentials) {
    let masked: Vec<_> =
        case.probes.iter().map(|probe| masked_id(&probe.id, credentials)).collect();
    if masked.iter().all(Option::is_none) {
        return;
    }
    let mut taken = HashSet::new();
    for (probe, masked) in case.probes.iter_mut().zip(masked) {
        let mut id = masked.unwrap_or_else(|| probe.id.clone());
        while !taken.insert(id.clone()) {
            let numbered = id.rsplit_once(" #");
            let numbered =
                numbered.and_then(|(stem, number)| Some((stem, number.parse::<u32>().ok()?)));
            let (stem, number) = numbered.unwrap_or((&id, 1));
            id = format!("{stem} #{}", u64::from(number) + 1);
        }
        probe.id = id;
    }
}

/// The `request` of a saved probe.
pub(super) fn masked_request(mut request: Value, credentials: &Credentials) -> Value {
    if let Some(Value::String(path)) = request.get_mut("path") {
        *path = credentials.masked_path(path).into_owned();
    }
    if let Some(Value::String(host)) = request.get_mut("host") {
        *host = masked_host(host).into_owned();
    }
    let headers = request.get_mut("headers").and_then(Value::as_object_mut);
    for (name, header) in headers.into_iter().flatten() {
        let values = match header {
            Value::Object(repeated) => {
                repeated.values_mut().filter_map(Value::as_array_mut).flatten().collect()
            }
            only => vec![only],
        };
        for value in values {
            if let Value::String(text) = value {
                *text = credentials.masked_value(name, text).into_owned();
            }
        }
    }
    request
}
