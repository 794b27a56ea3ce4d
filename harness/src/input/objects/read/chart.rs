//! What the values of istiod's Helm chart say of the mesh, alone or inside an operator's resource.
//! A value that can change a verdict is either read or refused.

use serde_json::Value as Json;

use super::MeshSettings;
use super::meta::owned;
use crate::input::objects::MeshConfig;
use crate::input::objects::chart_values::{self, UnmodelledSetting};
use crate::input::yaml::{Cursor, overlay};
use crate::model::source::quoted;

/// The top-level values that bear on the mesh. MeshConfig has none of these fields.
const VALUES: &[&str] = &[
    "meshConfig",
    "global",
    "pilot",
    "profile",
    "compatibilityVersion",
    "sidecarInjectorWebhook",
    "env",
    "envVarFrom",
    "extraContainerArgs",
    "configMap",
];

const OPERATOR: &[&str] = &["meshConfig", "values", "components", "profile", "namespace"];

pub(crate) fn is_values(document: Cursor) -> bool {
    VALUES.iter().any(|key| document.peek(key).is_present())
}

pub(crate) fn read_values(values: Cursor) -> MeshSettings {
    refuse(values, chart_values::in_values);
    read(values, None)
}

/// The `spec` of an IstioOperator, or of the Sail operator's Istio.
pub(crate) fn read_operator(spec: Cursor) -> MeshSettings {
    refuse(spec.unique().spelt(OPERATOR), chart_values::in_operator);
    read(spec.get("values"), Some(spec))
}

fn read(values: Cursor, operator: Option<Cursor>) -> MeshSettings {
    let reader = values.reader;
    for entry in values.unique().spelt(VALUES).entries().filter(|entry| entry.name != "pilot") {
        if ["meshConfig", "global", "pilot"].iter().any(|key| entry.peek(key).is_map()) {
            entry.report_with(
                format!(
                    "the values under {} are not where istiod's chart reads them",
                    quoted(entry.name)
                ),
                "give a file that has them at its top level",
            );
        }
    }
    // The chart lays `pilot` over the top level (zzy_descope_legacy.yaml). Before that, istioctl
    // lays `spec.meshConfig` over `spec.values.meshConfig`: see `translateIstioOperatorToHelm` in
    // istio/operator/pkg/render/manifest.go.
    let pilot = values.get("pilot");
    let of_operator = |key| operator.map(|spec| spec.get(key));
    let layers =
        [Some(values.get("meshConfig")), of_operator("meshConfig"), Some(pilot.get("meshConfig"))];
    let mesh = overlay(layers.into_iter().flatten());
    let mut settings = (mesh.as_ref())
        .map(|mesh| MeshSettings::read(reader.item(mesh, "meshConfig")))
        .unwrap_or_default();

    let of_global = |key| {
        let [top, under_pilot] = [values, pilot]
            .map(|layer| layer.get("global").spelt(&["istioNamespace", "proxy"]).get(key));
        under_pilot.or(top)
    };
    settings.root_namespace = settings.root_namespace.or(owned(of_global("istioNamespace")));

    // Whether these two count depends on the release and on the installer.
    let defaults = MeshConfig::default();
    let domain = of_global("trustDomain");
    if settings.trust_domain.is_none()
        && owned(domain).is_some_and(|text| text != defaults.trust_domain)
    {
        domain.report_with(
            "istiod's chart does not take the trust domain from `global.trustDomain`",
            "set `meshConfig.trustDomain` to the one that the mesh has",
        );
    }
    if let Some(namespace) = of_operator("namespace")
        && settings.root_namespace.is_none()
        && owned(namespace).is_some_and(|text| text != defaults.root_namespace)
    {
        namespace.report_with(
            "`namespace` leaves open which namespace is the mesh's root",
            "set `values.global.istioNamespace` too",
        );
    }
    settings
}

/// The `data` of the injector's ConfigMap in a rendered chart, which repeats the chart's values.
pub(crate) fn check_injector(data: Cursor) {
    data.get("values").embedded(|values| refuse(values, chart_values::in_values));
}

/// istiod's Deployment in a rendered chart.
pub(crate) fn check_istiod(deployment: Cursor) {
    for container in deployment.get("spec").get("template").get("spec").get("containers").list() {
        if container.get("name").as_text() == Some("discovery") {
            refuse(container, chart_values::in_container);
        }
    }
}

/// Reports each setting that `find` finds in `root`, at its line.
fn refuse(root: Cursor, find: fn(&Json) -> Vec<UnmodelledSetting>) {
    let json = serde_json::from_str(&root.kubectl_json()).unwrap_or_default();
    for UnmodelledSetting { name, pointer } in find(&json) {
        let setting = pointer.split('/').skip(1).fold(root, |parent, step| {
            let child = match step.parse() {
                Ok(index) if parent.is_list() => parent.list().nth(index),
                _ => parent.entries().filter(|entry| entry.name == step).last(),
            };
            child.unwrap_or(parent)
        });
        setting.report_with(
            format!("this setting of {} can change verdicts, and is not modelled", quoted(&name)),
            "if it does not bear on your requests, give `--mesh` a copy of the file without it",
        );
    }
}
