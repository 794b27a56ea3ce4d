//! MeshConfig, one layer at a time.

use std::collections::BTreeMap;

use super::mesh_validation::validate;
use super::meta::{identifier, owned};
use super::networking::outbound_mode;
use super::provider::{HTTP_PROVIDER, PROVIDER, PROVIDER_KINDS, provider};
use crate::input::objects::{
    ClientCertDetails, ExtensionProvider, MeshConfig, OutboundTrafficPolicy, PathNormalization,
};
use crate::input::yaml::Cursor;
use crate::model::source::{Span, is_slip, quoted};
use crate::model::{Note, Omission};

const MODELLED: &[&str] = &[
    "trustDomain",
    "trustDomainAliases",
    "caCertificates",
    "rootNamespace",
    "pathNormalization",
    "extensionProviders",
    "outboundTrafficPolicy",
    "enableAutoMtls",
    "defaultServiceExportTo",
    "defaultDestinationRuleExportTo",
    "defaultVirtualServiceExportTo",
    "discoverySelectors",
    "defaultConfig",
];

/// These can change a verdict.
const NOT_MODELLED: &[&str] = &["h2UpgradePolicy", "configSources"];

/// A probe always speaks first and never calls a proxy's own port, and both ends of a connection
/// get the same TLS settings.
const HARMLESS: &[&str] = &[
    "accessLogEncoding",
    "accessLogFile",
    "accessLogFormat",
    "ca",
    "certificates",
    "connectTimeout",
    "defaultHttpRetryPolicy",
    "defaultProviders",
    "disableEnvoyListenerLog",
    "dnsRefreshRate",
    "enableEnvoyAccessLogService",
    "enablePrometheusMerge",
    "enableTracing",
    "hboneIdleTimeout",
    "inboundClusterStatName",
    "inboundTrafficPolicy",
    "ingressClass",
    "ingressControllerMode",
    "ingressSelector",
    "ingressService",
    "localityLbSetting",
    "meshMTLS",
    "outboundClusterStatName",
    "protocolDetectionTimeout",
    "proxyHttpPort",
    "proxyInboundListenPort",
    "proxyListenPort",
    "serviceScopeConfigs",
    "serviceSettings",
    "tcpKeepalive",
    "tlsDefaults",
    "verifyCertificateAtClient",
];

/// What one source says of MeshConfig.
#[derive(Clone, Debug, Default)]
pub(crate) struct MeshSettings {
    pub trust_domain: Option<String>,
    aliases: Option<Vec<String>>,
    ca_trust_domains: Option<Vec<String>>,
    pub(super) root_namespace: Option<String>,
    normalization: Option<PathNormalization>,
    /// By name, in written order. Absent for a provider of another kind than ext_authz.
    providers: Vec<(String, Option<ExtensionProvider>)>,
    outbound: Option<OutboundTrafficPolicy>,
    auto_mtls: Option<bool>,
    service_export_to: Option<Vec<String>>,
    rule_export_to: Option<Vec<String>>,
    route_export_to: Option<Vec<String>>,
    discovery_selectors: Option<Vec<serde_json::Value>>,
    trusted_proxies: Option<u32>,
    gateway_client_cert: Option<ClientCertDetails>,
    sidecar_client_cert: Option<ClientCertDetails>,
    interception_is_off: Option<bool>,
    /// Where `discoverySelectors` stands.
    pub discovery_span: Option<Span>,
    /// Each setting that istiod validates, and the place of its invalid value if it has one.
    validated: Vec<(&'static str, Option<Span>)>,
    /// One for each setting that can change a verdict and is not modelled.
    ignored: Vec<Note>,
    /// All of the settings as written. They may hold secrets.
    pub json: serde_json::Value,
}

/// Who wrote the settings, which decides what an unknown key is.
#[derive(Clone, Copy, PartialEq)]
enum Origin {
    /// A mistake.
    User,
    /// Perhaps a field of another Istio release.
    Cluster,
}

impl MeshSettings {
    /// Reads a case's `mesh`, or a file of MeshConfig.
    pub fn read(mesh: Cursor) -> Self {
        Self::read_from(mesh, Origin::User)
    }

    /// Reads the text under a ConfigMap's `mesh` key.
    pub fn read_embedded(text: Cursor) -> Self {
        let mut settings = None;
        text.embedded(|mesh| {
            _ = settings.get_or_insert_with(|| Self::read_from(mesh, Origin::Cluster))
        });
        settings.unwrap_or_default()
    }

    fn read_from(mesh: Cursor, origin: Origin) -> Self {
        let mut ignored = Vec::new();
        let mut check = |map: Cursor, known: &[&str]| {
            for entry in
                map.unique().entries().filter(|entry| !known.contains(&&*entry.field_name()))
            {
                if origin == Origin::User || known.iter().any(|key| is_slip(entry.name, key)) {
                    entry.unknown(known);
                } else {
                    ignored.push(Note::at(
                        Omission::UnknownMeshSetting(entry.name.into()),
                        entry.key_span(),
                    ));
                }
            }
        };
        check(mesh, &[MODELLED, NOT_MODELLED, HARMLESS].concat());
        let mut providers = Vec::new();
        for entry in mesh.field("extensionProviders").list() {
            check(entry, PROVIDER_KINDS);
            check(entry.field("envoyExtAuthzGrpc"), PROVIDER);
            check(entry.field("envoyExtAuthzHttp"), &[PROVIDER, HTTP_PROVIDER].concat());
            let name = identifier(entry.get("name").required()).unwrap_or_default();
            providers.push((name.into(), provider(name, entry)));
        }

        let proxy = mesh.field("defaultConfig").spelt(&["gatewayTopology", "gateway_topology"]);
        let topology = proxy.field("gatewayTopology");
        check(topology, &["numTrustedProxies", "forwardClientCertDetails", "proxyProtocol"]);
        let in_proxy = ["connectionSettings", "runtimeValues"].map(|key| proxy.field(key));
        let others = [
            topology.field("proxyProtocol"),
            proxy.field("proxyMetadata").get("ISTIO_META_DNS_CAPTURE"),
            proxy.field("proxyMetadata").get("ISTIO_META_INTERCEPTION_MODE"),
            proxy.field("proxyMetadata").get("DISABLE_ENVOY"),
            proxy.field("customConfigFile"),
            proxy.field("proxyBootstrapTemplatePath"),
        ];
        let unmodelled =
            NOT_MODELLED.iter().map(|key| mesh.field(key)).chain(in_proxy).chain(others);
        for setting in unmodelled.filter(|setting| setting.is_present() && !is_default(*setting)) {
            ignored.push(Note::at(Omission::MeshSetting(setting.name.into()), setting.key_span()));
        }

        let certificate = |certificate: Cursor| {
            certificate.only_fields(&["pem", "spiffeBundleUrl", "certSigners", "trustDomains"]);
            trust_domains(certificate.field("trustDomains"))
        };
        let normalization =
            mesh.field("pathNormalization").only_fields(&["normalization"]).present();
        let outbound = mesh.field("outboundTrafficPolicy").only_fields(&["mode"]);
        Self {
            trust_domain: trust_domain(mesh.field("trustDomain")),
            aliases: mesh.field("trustDomainAliases").present().map(trust_domains),
            ca_trust_domains: mesh
                .field("caCertificates")
                .present()
                .map(|list| list.list().flat_map(certificate).collect()),
            root_namespace: owned(mesh.field("rootNamespace")),
            normalization: normalization.map(|setting| {
                setting
                    .get("normalization")
                    .word_or(&["DEFAULT"])
                    .unwrap_or(PathNormalization::Base)
            }),
            providers,
            outbound: outbound_mode(outbound),
            service_export_to: mesh.field("defaultServiceExportTo").present().map(Cursor::texts),
            rule_export_to: mesh
                .field("defaultDestinationRuleExportTo")
                .present()
                .map(Cursor::texts),
            route_export_to: mesh
                .field("defaultVirtualServiceExportTo")
                .present()
                .map(Cursor::texts),
            discovery_selectors: (mesh.field("discoverySelectors").present())
                .map(|list| list.list().map(Cursor::json).collect()),
            auto_mtls: mesh.field("enableAutoMtls").boolean(),
            trusted_proxies: topology.field("numTrustedProxies").number(0..=u32::MAX),
            gateway_client_cert: topology.field("forwardClientCertDetails").word_or(&["UNDEFINED"]),
            sidecar_client_cert: (proxy.field("proxyHeaders").field("forwardedClientCert"))
                .word_or(&["UNDEFINED"]),
            interception_is_off: proxy
                .field("interceptionMode")
                .rendered()
                .map(|mode| mode == "NONE"),
            discovery_span: mesh.field("discoverySelectors").present().map(Cursor::key_span),
            validated: validate(mesh),
            ignored,
            json: serde_json::from_str(&mesh.kubectl_json()).unwrap_or_default(),
        }
    }

    /// The config that results from these layers, the lowest first, and what it leaves out.
    ///
    /// For one invalid value istiod drops all of it and starts with its defaults. See
    /// `NewCollection` in istio/pkg/config/mesh/meshwatcher/collection.go.
    pub fn resolve(layers: &[&Self]) -> (MeshConfig, Vec<Note>) {
        let mut config = MeshConfig::default();
        let validated = layers.iter().flat_map(|layer| layer.validated.clone());
        let rejections: Vec<_> = (BTreeMap::from_iter(validated).into_iter())
            .filter_map(|(setting, span)| {
                Some(Note::at(Omission::InvalidMeshConfig(setting), span?))
            })
            .collect();
        if !rejections.is_empty() {
            return (config, rejections);
        }
        layers.iter().for_each(|layer| layer.apply(&mut config));
        (config, layers.iter().flat_map(|layer| layer.ignored.clone()).collect())
    }

    /// Lays these settings over `config`: each replaces its field, and providers go by name.
    fn apply(&self, config: &mut MeshConfig) {
        fn set<T: Clone>(field: &mut T, value: &Option<T>) {
            if let Some(value) = value {
                field.clone_from(value);
            }
        }
        set(&mut config.trust_domain, &self.trust_domain);
        set(&mut config.trust_domain_aliases, &self.aliases);
        config.trust_domain_aliases.sort();
        config.trust_domain_aliases.dedup();
        set(&mut config.ca_trust_domains, &self.ca_trust_domains);
        set(&mut config.root_namespace, &self.root_namespace);
        set(&mut config.normalization, &self.normalization);
        set(&mut config.outbound, &self.outbound);
        set(&mut config.auto_mtls, &self.auto_mtls);
        set(&mut config.service_export_to, &self.service_export_to);
        set(&mut config.rule_export_to, &self.rule_export_to);
        set(&mut config.route_export_to, &self.route_export_to);
        set(&mut config.discovery_selectors, &self.discovery_selectors);
        set(&mut config.trusted_proxies, &self.trusted_proxies);
        set(&mut config.client_cert_header.at_gateway, &self.gateway_client_cert);
        set(&mut config.client_cert_header.at_sidecar, &self.sidecar_client_cert);
        set(&mut config.interception_is_off, &self.interception_is_off);
        for (name, provider) in &self.providers {
            match provider {
                Some(provider) => config.providers.insert(name.clone(), provider.clone()),
                None => config.providers.remove(name),
            };
        }
    }
}

/// Whether a field of MeshConfig leaves every verdict as it is with no mesh config at all.
pub(crate) fn is_harmless_mesh_setting(name: &str, value: &serde_json::Value) -> bool {
    let names_any = |words: &[&str]| words.iter().any(|word| value.to_string().contains(word));
    match name {
        "trustDomain" => value == "cluster.local",
        "rootNamespace" => value == "istio-system",
        "enableAutoMtls" => value == true,
        "outboundTrafficPolicy" => names_any(&["ALLOW_ANY"]),
        "defaultServiceExportTo"
        | "defaultDestinationRuleExportTo"
        | "defaultVirtualServiceExportTo" => names_any(&["*"]),
        "extensionProviders" => !names_any(&["envoyExtAuthz"]),
        "defaultConfig" => !names_any(&[
            "gatewayTopology",
            "runtimeValues",
            "interceptionMode",
            "forwardedClientCert",
            "DNS_CAPTURE",
            "INTERCEPTION_MODE",
            "DISABLE_ENVOY",
        ]),
        _ => HARMLESS.contains(&name),
    }
}

/// Whether a setting that is not modelled only spells out what Istio does anyway.
fn is_default(setting: Cursor) -> bool {
    let mut values = setting.one_or_many().map(Cursor::as_text);
    values.all(|value| matches!(value, Some("*" | "0" | "0s" | "false" | "DO_NOT_UPGRADE")))
}

fn trust_domain(item: Cursor) -> Option<String> {
    let text = owned(item)?;
    if !text.chars().all(|c| c.is_ascii_alphanumeric() || "-._*".contains(c)) {
        let help = "write the bare name, such as `cluster.local`";
        item.report_with(format!("{} is not a trust domain", quoted(&text)), help);
    }
    Some(text)
}

fn trust_domains(list: Cursor) -> Vec<String> {
    list.list().filter_map(|item| trust_domain(item.required())).collect()
}
