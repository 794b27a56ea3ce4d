//! The file that `--mesh` names.

use std::path::Path;

use super::files;
use crate::input::objects::MeshSettings;
use crate::input::yaml::{self, Cursor, Reader};
use crate::model::source::{Diagnostic, Diagnostics};

/// Reads MeshConfig itself, or the ConfigMap, IstioOperator or chart values that hold it.
pub(super) fn read(path: &Path) -> Result<MeshSettings, Diagnostics> {
    let file = files::read(path).map_err(|error| vec![error])?;
    let reader = Reader::new(&file);
    let mut found = None;
    yaml::parse(&file.text, &reader, &mut |node, _| {
        let document = reader.item(node, "the mesh config");
        if document.peek("items").is_list() {
            return true;
        }
        if let Some(settings) = settings(document)
            && found.replace(settings).is_some()
        {
            document.report("the file holds a second mesh config");
        }
        true
    });
    reader.finish(found)?.ok_or_else(|| {
        let help = "give MeshConfig, the `istio` ConfigMap, or an IstioOperator with `meshConfig`";
        vec![Diagnostic::new(format!("there is no mesh config in {}", file.name)).help(help)]
    })
}

fn settings(document: Cursor) -> Option<MeshSettings> {
    match document.present()?.peek("kind").as_text() {
        Some("ConfigMap") => {
            document.peek("data").peek("mesh").present().map(MeshSettings::read_embedded)
        }
        Some("IstioOperator") => {
            let spec = document.get("spec");
            spec.get("meshConfig")
                .or(spec.get("values").get("meshConfig"))
                .present()
                .map(MeshSettings::read)
        }
        Some(_) => None,
        None => Some(MeshSettings::read(document.peek("meshConfig").present().unwrap_or(document))),
    }
}
