//! Settings of a proxy, for the whole mesh or for one pod.

use serde_json::Value;

use super::{Cause, Condition, Finder, OtherCallers, Traffic, Unsupported, has_proxy, inbound};
use crate::input::objects::label_selector::has_all;
use crate::input::objects::{Labels, Object, ObjectName};
use crate::input::yaml;
use crate::mesh::proxy_settings::field;
use crate::mesh::{Workload, WorkloadKind};
use crate::model::source::Span;
use crate::model::{FiltersPart, NoteKind, Omission};

const PROXY_CONFIG: &str = "proxy.istio.io/config";
const INTERCEPTION_MODE: &str = "ISTIO_META_INTERCEPTION_MODE";
const DNS_CAPTURE: &str = "ISTIO_META_DNS_CAPTURE";

/// The fields of a ProxyConfig that can change a verdict, by their paths.
const PROXY_SETTINGS: [&[&str]; 12] = [
    &["discoveryAddress"],
    &["proxyMetadata", INTERCEPTION_MODE],
    &["environmentVariables", INTERCEPTION_MODE],
    &["gatewayTopology", "proxyProtocol"],
    &["runtimeValues"],
    &["connectionSettings"],
    &["customConfigFile"],
    &["proxyBootstrapTemplatePath"],
    &["proxyMetadata", DNS_CAPTURE],
    &["proxyMetadata", "DISABLE_ENVOY"],
    &["environmentVariables", DNS_CAPTURE],
    &["environmentVariables", "DISABLE_ENVOY"],
];

impl Finder<'_> {
    pub(super) fn mesh_settings(&mut self) {
        for note in &self.input.notes {
            use Omission::{MeshSetting, UnknownMeshSetting};
            if let (NoteKind::Ignored(MeshSetting(name) | UnknownMeshSetting(name)), Some(span)) =
                (&note.kind, &note.span)
            {
                let config = ObjectName::of_setting("MeshConfig", None);
                let found = Unsupported::new(config, span, Cause::MeshSetting(name.clone()));
                self.add_setting(found, name, OtherCallers::All, |_| true);
            }
        }
    }

    pub(super) fn proxy_config(&mut self, object: &Object) {
        if (object.group(), &*object.kind) != ("networking.istio.io", "ProxyConfig") {
            return;
        }
        let (spec, namespace) = (&object.json()["spec"], object.meta().namespace.as_str());
        let selector = &spec["selector"]["matchLabels"];
        let is_for_all = has_all(selector, &Labels::new());
        let is_mesh_wide = is_for_all && namespace == self.mesh.config.root_namespace;
        let others = match (is_mesh_wide, is_for_all) {
            (true, _) => OtherCallers::All,
            (_, true) => OtherCallers::In(namespace),
            _ => OtherCallers::None,
        };
        for name in settings_in(spec) {
            let found = Unsupported::of(object, Cause::ProxySetting(name.into()));
            self.add_setting(found, name, others, |pod| {
                is_mesh_wide || pod.namespace == namespace && has_all(selector, &pod.labels)
            });
        }
    }

    pub(super) fn pod_settings(&mut self) {
        for workload in &self.mesh.workloads {
            let named =
                |kind| ObjectName::of_setting(kind, Some((&workload.namespace, &workload.name)));
            let is_own = |pod: &Workload| pod.id == workload.id;
            let annotation = |key| workload.annotations.get(key);
            let config = annotation(PROXY_CONFIG).map(|text| yaml::to_json(text));
            let mut names: Vec<_> = config.iter().flatten().flat_map(settings_in).collect();
            names.extend(config.is_some_and(|config| config.is_none()).then_some(PROXY_CONFIG));
            let bootstrap = "sidecar.istio.io/bootstrapOverride";
            names.extend(annotation(bootstrap).map(|_| bootstrap));
            for name in names {
                let found = Unsupported::new(
                    named("ProxyConfig"),
                    &workload.span,
                    Cause::ProxySetting(name.into()),
                );
                self.add_setting(found, name, OtherCallers::None, is_own);
            }
            for (part, span) in workload
                .filters
                .iter()
                .flat_map(|file| file.left_out.iter().map(|part| (part, &file.span)))
            {
                self.add_for(
                    filters_part(named("ConfigDump"), span, part),
                    OtherCallers::None,
                    [workload.id],
                );
            }
        }
    }

    /// Adds a setting for the proxies among `pods` that it has any effect on.
    fn add_setting(
        &mut self,
        found: Unsupported,
        name: &str,
        others: OtherCallers,
        pods: impl Fn(&Workload) -> bool,
    ) {
        let is_gateway = |pod: &Workload| pod.kind == WorkloadKind::Gateway && pods(pod);
        let outbound = Traffic { outbound: true, ..Traffic::default() };
        let found = match name {
            "proxyProtocol" | "proxy_protocol" => {
                // A sidecar sends no PROXY header, so the gateway closes its connections.
                let for_sidecars = inbound(Condition::FromSidecar, found.clone());
                self.add(for_sidecars, OtherCallers::None, is_gateway);
                return self.add(hiding_clients(found, false), OtherCallers::None, is_gateway);
            }
            DNS_CAPTURE => {
                Unsupported { traffic: outbound, condition: Condition::MissedExternalHost, ..found }
            }
            "h2UpgradePolicy" => Unsupported { traffic: outbound, ..found },
            _ => found,
        };
        self.add(found, others, |pod| has_proxy(pod) && pods(pod));
    }
}

pub(super) fn hiding_clients(found: Unsupported, remote_too: bool) -> Unsupported {
    inbound(Condition::ClientAddressDecides { remote_too }, found)
}

fn filters_part(name: ObjectName, span: &Span, part: &FiltersPart) -> Unsupported {
    let http_only = match part {
        FiltersPart::Filter(name) => name.starts_with("envoy.filters.http."),
        FiltersPart::PerRouteAuthorization => true,
    };
    let traffic = Traffic { inbound: true, http_only, ..Traffic::default() };
    Unsupported { traffic, ..Unsupported::new(name, span, Cause::FiltersFile(part.clone())) }
}

/// The names of the [`PROXY_SETTINGS`] that a ProxyConfig changes.
fn settings_in(config: &Value) -> impl Iterator<Item = &'static str> {
    PROXY_SETTINGS.into_iter().filter_map(move |path| {
        let value = path.iter().try_fold(config, |message, name| field(message, name))?;
        let is_default = value == false
            || matches!(
                value.as_str(),
                Some("false" | "REDIRECT" | "istiod.istio-system.svc:15012")
            );
        path.last().copied().filter(|_| !is_default)
    })
}
