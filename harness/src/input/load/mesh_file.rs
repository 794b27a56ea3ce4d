//! The file that `--mesh` names.

use std::path::Path;

use super::files;
use crate::input::objects::{MeshSettings, chart};
use crate::input::yaml::{self, Cursor, Piece, Reader};
use crate::model::source::{Diagnostic, Diagnostics};

/// Reads MeshConfig itself, or the ConfigMap, operator resource or chart values that hold it.
pub(super) fn read(path: &Path) -> Result<MeshSettings, Diagnostics> {
    let file = files::read(path).map_err(|error| vec![error])?;
    let reader = Reader::new(&file);
    let mut found = None;
    yaml::parse(&file.text, &reader, &mut |node, piece| {
        let document = reader.item(node, "the mesh config");
        let is_list = piece == Piece::Document && document.is_list();
        if !is_list
            && !document.peek("items").is_list()
            && let Some(settings) = settings(document)
            && found.replace(settings).is_some()
        {
            document.report("the file has a second mesh config");
        }
        reader.report_kubectl_differences();
        true
    });
    reader.finish(found)?.ok_or_else(|| {
        let help =
            "give MeshConfig, the `istio` ConfigMap, an IstioOperator, or istiod's chart values";
        vec![Diagnostic::new(format!("there is no mesh config in {}", file.name)).help(help)]
    })
}

fn settings(document: Cursor) -> Option<MeshSettings> {
    let name = document.peek("metadata").peek("name").as_text().unwrap_or_default();
    let data = document.peek("data");
    match document.present()?.peek("kind").as_text() {
        Some("ConfigMap") if name.starts_with("istio-sidecar-injector") => {
            chart::check_injector(data);
            None
        }
        Some("ConfigMap") => data.peek("mesh").present().map(MeshSettings::read_embedded),
        Some("Deployment") if name == "istiod" || name.starts_with("istiod-") => {
            chart::check_istiod(document);
            None
        }
        // `Istio` is the Sail operator's.
        Some("IstioOperator" | "Istio") => Some(chart::read_operator(document.get("spec"))),
        Some(_) => None,
        None if chart::is_values(document) => Some(chart::read_values(document)),
        None => Some(MeshSettings::read(document)),
    }
}
