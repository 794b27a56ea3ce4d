//! What is discovered in manifests. Envoy cannot check any of it.

use rstest::rstest;

use super::{Mesh, Workload};
use crate::input::load::{CaseFile, Loader, Options};

fn mesh(workloads: &str, objects: &[String]) -> Mesh {
    let case =
        format!("namespace: shop\nworkloads: {{{workloads}}}\nrequests: [{{from: a, to: a}}]");
    let file = CaseFile::in_memory("test", "test.case.yaml", case + &objects.concat());
    Mesh::build(&Loader::new(Options::default()).case(&file).unwrap()).unwrap()
}

/// `kind` is `API-VERSION KIND`.
fn object(kind: &str, metadata: &str, spec: &str) -> String {
    let (version, kind) = kind.split_once(' ').unwrap();
    format!(
        "\n---\n{{apiVersion: {version}, kind: {kind}, metadata: {{{metadata}}}, spec: {{{spec}}}}}"
    )
}

fn template(metadata: &str, spec: &str) -> String {
    format!("template: {{metadata: {{{metadata}}}, spec: {{{spec}}}}}")
}

fn deployment(metadata: &str, spec: &str) -> String {
    object("apps/v1 Deployment", "name: web", &template(metadata, spec))
}

fn service(name: &str, ports: &str) -> String {
    object(
        "v1 Service",
        &format!("name: {name}"),
        &format!("selector: {{app: web}}, ports: [{ports}]"),
    )
}

fn owned(kind: &str, name: &str, owner: &str) -> String {
    let (owner_kind, owner) = owner.split_once(' ').unwrap();
    let owners = format!("ownerReferences: [{{kind: {owner_kind}, name: {owner}}}]");
    object(kind, &format!("name: {name}, labels: {{pod-template-hash: 5d}}, {owners}"), "")
}

fn join(workloads: &[Workload], describe: impl Fn(&Workload) -> String) -> String {
    workloads.iter().map(describe).collect::<Vec<_>>().join(", ")
}

#[rstest]
#[case::each_kind(&[
    object("apps/v1 StatefulSet", "name: a", &template("", "serviceAccountName: one")),
    object("apps/v1 DaemonSet", "name: b", &template("", "serviceAccount: two")),
    object("batch/v1 Job", "name: c", &template("", "serviceAccountName: ''")),
    object("batch/v1 CronJob", "name: d", &format!("jobTemplate: {{spec: {{{}}}}}", template("", "serviceAccountName: four"))),
    object("v1 Pod", "name: e", "serviceAccountName: five"),
], "a one, b two, c default, d four, e five")]
#[case::whole_export(&[
    deployment("", ""), owned("apps/v1 ReplicaSet", "web-5d", "Deployment web"), owned("v1 Pod", "web-5d-x", "ReplicaSet web-5d"),
], "web default")]
#[case::without_replica_sets(&[deployment("", ""), owned("v1 Pod", "web-5d-x", "ReplicaSet web-5d")], "web default")]
#[case::owner_is_absent(&[deployment("", ""), owned("v1 Pod", "api-5d-x", "ReplicaSet api-5d")], "api-5d-x default, web default")]
#[case::foreign_owner(&[
    owned("apps/v1 ReplicaSet", "web-5d", "Rollout web"), owned("v1 Pod", "web-5d-x", "ReplicaSet web-5d"),
], "web-5d-x default")]
#[case::runs_of_a_cron_job(&[
    object("batch/v1 CronJob", "name: a", ""), owned("batch/v1 Job", "a-1", "CronJob a"), owned("v1 Pod", "a-1-x", "Job a-1"),
], "a default")]
#[case::revision_of_a_rollout(&[
    object("argoproj.io/v1alpha1 Rollout", "name: web", &template("", "serviceAccountName: one")),
    owned("apps/v1 ReplicaSet", "web-5d", "Rollout web"), owned("v1 Pod", "web-5d-x", "ReplicaSet web-5d"),
], "web one")]
#[case::rollout_of_a_deployment(&[
    deployment("", ""), object("argoproj.io/v1alpha1 Rollout", "name: a", "workloadRef: {name: web}"),
], "web default")]
#[case::one_name_twice(&[deployment("", ""), object("batch/v1 Job", "name: web", "")], "web default, web-job default")]
#[case::other_group(&[object("apps.example.test/v1 Deployment", "name: a", "")], "")]
fn finds_workloads(#[case] objects: &[String], #[case] expected: &str) {
    let describe = |workload: &Workload| format!("{} {}", workload.name, workload.identity.account);
    assert_eq!(join(&mesh("", objects).workloads, describe), expected);
}

#[rstest]
#[case::namespace_is_absent(None, "", "", "sidecar")]
#[case::namespace_is_silent(Some(""), "", "", "unmeshed")]
#[case::namespace_enables(Some("istio-injection: enabled"), "", "", "sidecar")]
#[case::namespace_names_a_revision(Some("istio.io/rev: a"), "", "", "sidecar")]
#[case::disabled_outranks_a_revision(
    Some("istio-injection: disabled, istio.io/rev: a"),
    "",
    "",
    "unmeshed"
)]
#[case::label_enables(Some(""), "labels: {sidecar.istio.io/inject: 'true'}", "", "sidecar")]
#[case::pod_names_a_revision(Some(""), "labels: {istio.io/rev: a}", "", "sidecar")]
#[case::annotation_cannot_enable(
    Some(""),
    "annotations: {sidecar.istio.io/inject: 'true'}",
    "",
    "unmeshed"
)]
#[case::label_opts_out(None, "labels: {sidecar.istio.io/inject: 'false'}", "", "unmeshed")]
#[case::annotation_opts_out(
    None,
    "annotations: {sidecar.istio.io/inject: 'false'}",
    "",
    "unmeshed"
)]
#[case::only_false_opts_out(None, "annotations: {sidecar.istio.io/inject: 'no'}", "", "sidecar")]
#[case::host_network(Some("istio-injection: enabled"), "", "hostNetwork: true", "unmeshed")]
#[case::already_injected(Some(""), "", "containers: [{name: a}, {name: istio-proxy}]", "sidecar")]
#[case::native_sidecar(
    Some(""),
    "",
    "containers: [{name: a}], initContainers: [{name: istio-proxy}]",
    "sidecar"
)]
#[case::only_the_proxy(Some(""), "", "containers: [{name: istio-proxy}]", "gateway")]
#[case::gateway_template(
    None,
    "annotations: {inject.istio.io/templates: 'gateway, spire'}",
    "",
    "gateway"
)]
#[case::other_template(None, "annotations: {inject.istio.io/templates: sidecar}", "", "sidecar")]
#[case::ambient_namespace(Some("istio.io/dataplane-mode: ambient"), "", "", "ambient")]
#[case::ambient_pod(None, "labels: {istio.io/dataplane-mode: ambient}", "", "ambient")]
#[case::leaves_ambient(
    Some("istio.io/dataplane-mode: ambient"),
    "labels: {istio.io/dataplane-mode: none}",
    "",
    "unmeshed"
)]
#[case::sidecar_outranks_ambient(
    Some("istio.io/dataplane-mode: ambient, istio-injection: enabled"),
    "",
    "",
    "sidecar"
)]
fn tells_the_proxy(
    #[case] namespace: Option<&str>,
    #[case] metadata: &str,
    #[case] spec: &str,
    #[case] expected: &str,
) {
    let namespace = namespace
        .map(|labels| object("v1 Namespace", &format!("name: shop, labels: {{{labels}}}"), ""));
    let mesh = mesh("", &[namespace.unwrap_or_default(), deployment(metadata, spec)]);
    let describe = |workload: &Workload| {
        workload.unsupported.as_ref().map_or(workload.kind.to_string(), |_| "unsupported".into())
    };
    assert_eq!(join(&mesh.workloads, describe), expected);
}

const APP: &str = "containers: [{name: a}]";
const INJECTED: &str = "containers: [{name: a}, {name: istio-proxy}]";

fn pod_in_phase(metadata: &str, spec: &str, phase: &str) -> String {
    let pod = object("v1 Pod", metadata, spec);
    format!("{}, status: {{phase: {phase}}}}}", pod.strip_suffix('}').unwrap())
}

fn pod_of_web(spec: &str, phase: &str) -> String {
    pod_in_phase("name: p, ownerReferences: [{kind: Deployment, name: web}]", spec, phase)
}

#[rstest]
#[case::runs_without(&[deployment("", APP), pod_of_web(APP, "Running")], "unmeshed")]
#[case::has_ended(&[deployment("", APP), pod_of_web(APP, "Succeeded")], "sidecar")]
#[case::runs_with(&[deployment("", "hostNetwork: true"), pod_of_web(INJECTED, "Running")], "sidecar")]
#[case::has_no_owner(&[pod_in_phase("name: p", APP, "Running")], "unmeshed")]
#[case::is_not_applied_yet(&[object("v1 Pod", "name: p", APP)], "sidecar")]
#[case::is_never_injected(&[object("v1 Pod", "name: p, namespace: kube-system", APP)], "unmeshed")]
fn a_running_pod_shows_its_proxy(#[case] objects: &[String], #[case] expected: &str) {
    assert_eq!(join(&mesh("", objects).workloads, |workload| workload.kind.to_string()), expected);
}

/// `SERVICE-PORT>TARGET` and the protocol or the servers' modes; `-` if it is unsupported.
fn ports(workload: &Workload) -> String {
    let describe = |port: &super::Port| {
        let modes = port.servers.iter().filter_map(|server| Some(format!(" {}", server.tls?)));
        let what = port.unsupported.as_ref().map_or(port.protocol.to_string(), |_| "-".into());
        format!("{}>{} {what}{}", port.number, port.target_port, modes.collect::<String>())
    };
    workload.ports.iter().map(describe).collect::<Vec<_>>().join(", ")
}

#[rstest]
#[case::no_service("", "", "")]
#[case::named_target("", "{name: http, port: 80, targetPort: web}", "80>8080 http")]
#[case::unknown_target("", "{port: 80, targetPort: www}", "")]
#[case::app_protocol_wins("", "{name: http, appProtocol: tcp, port: 80}", "80>80 tcp")]
#[case::udp("", "{port: 53, protocol: UDP}, {name: web, port: 54}", "54>54 auto")]
#[case::excluded("", "{port: 90, targetPort: 9090}", "90>9090 auto")]
#[case::envoys_metrics("", "{name: http-envoy-prom, port: 15090}", "15090>15090 http")]
#[case::the_inbound_listener("", "{name: http, port: 15006}", "15006>15006 -")]
#[case::case_adds("web: {ports: {81: tcp}}", "{name: http, port: 80}", "80>80 http, 81>81 tcp")]
#[case::case_replaces(
    "web: {ports: {80: tcp}}",
    "{name: http, port: 80, targetPort: web}",
    "80>8080 tcp"
)]
#[case::no_default_port("web: {}", "", "")]
fn finds_ports(#[case] workloads: &str, #[case] service_ports: &str, #[case] expected: &str) {
    let metadata = "labels: {app: web}, annotations: {traffic.sidecar.istio.io/excludeInboundPorts: '1, 9090'}";
    let pod =
        deployment(metadata, "containers: [{name: a, ports: [{name: web, containerPort: 8080}]}]");
    let elsewhere = service("web, namespace: other", "{port: 1}");
    let mesh = mesh(workloads, &[pod, service("web", service_ports), elsewhere]);
    assert_eq!(join(&mesh.workloads, ports), expected);
}

#[rstest]
#[case::no_service("", "", "8080>8080 http")]
#[case::service("", "{name: tcp, port: 80, targetPort: 3000}", "80>3000 tcp")]
#[case::case_keeps_the_target("ports: {80: http}", "{port: 80, targetPort: 3000}", "80>3000 http")]
#[case::case_names_the_target(
    "ports: {80: {targetPort: 9}}",
    "{port: 80, targetPort: web}",
    "80>9 http"
)]
#[case::other_labels("labels: {app: api}", "{port: 80}", "8080>8080 http")]
#[case::gateway(
    "kind: gateway",
    "{name: https, port: 443, targetPort: 8443}",
    "443>8443 https SIMPLE"
)]
fn gives_a_declared_workload_ports(
    #[case] keys: &str,
    #[case] service_ports: &str,
    #[case] expected: &str,
) {
    let mesh = mesh(&format!("web: {{{keys}}}"), &[service("web", service_ports)]);
    assert_eq!(join(&mesh.workloads, ports), expected);
}

#[test]
fn gives_a_declared_gateway_the_servers_that_select_it() {
    let spec = "selector: {app: web}, \
                servers: [{port: {number: 443, protocol: HTTPS}, tls: {mode: MUTUAL}}]";
    let mesh =
        mesh("web: {kind: gateway}", &[object("networking.istio.io/v1 Gateway", "name: a", spec)]);
    assert_eq!(join(&mesh.workloads, ports), "443>443 https MUTUAL");
}

#[rstest]
#[case::http("{port: {number: 443, protocol: HTTP}}", "443>8443 http")]
#[case::by_target_port(
    "{port: {number: 8443, protocol: HTTPS}, tls: {mode: MUTUAL}}",
    "443>8443 https MUTUAL"
)]
#[case::in_no_service("{port: {number: 9, protocol: TCP}}", "9>9 tcp, 443>8443 -")]
#[case::by_name(
    "{port: {number: 443, protocol: HTTPS}, hosts: [a], tls: {mode: SIMPLE}}, {port: {number: 443, protocol: TLS}, hosts: [b], tls: {}}",
    "443>8443 https SIMPLE PASSTHROUGH"
)]
#[case::redirect_only(
    "{port: {number: 443, protocol: HTTP}, tls: {httpsRedirect: true}}",
    "443>8443 http"
)]
#[case::auto_passthrough(
    "{port: {number: 443, protocol: TLS}, tls: {mode: AUTO_PASSTHROUGH}}",
    "443>8443 -"
)]
fn binds_servers(#[case] servers: &str, #[case] expected: &str) {
    let spec = format!("selector: {{app: web}}, servers: [{servers}]");
    let objects = [
        deployment("labels: {app: web}", "containers: [{name: istio-proxy}]"),
        service("web", "{name: tcp, port: 443, targetPort: 8443}"),
        object("networking.istio.io/v1 Gateway", "name: a, namespace: other", &spec),
    ];
    assert_eq!(join(&mesh("", &objects).workloads, ports), expected);
}

#[rstest]
#[case::terminates(
    "istio",
    "protocol: HTTPS, tls: {mode: Terminate}",
    "edge-istio: 443>443 https SIMPLE"
)]
#[case::passes(
    "istio",
    "protocol: TLS, tls: {mode: Passthrough}",
    "edge-istio: 443>443 tls PASSTHROUGH"
)]
#[case::other_class("nginx", "protocol: HTTP", "")]
fn assumes_a_deployment(#[case] class: &str, #[case] listener: &str, #[case] expected: &str) {
    let spec =
        format!("gatewayClassName: {class}, listeners: [{{name: a, port: 443, {listener}}}]");
    let mesh = mesh("", &[object("gateway.networking.k8s.io/v1 Gateway", "name: edge", &spec)]);
    assert_eq!(
        join(&mesh.workloads, |gateway| format!("{}: {}", gateway.name, ports(gateway))),
        expected
    );
}

#[rstest]
#[case::default_revision(&["istio"], "istio")]
#[case::other_revision(&["istio-canary"], "istio-canary")]
#[case::default_wins(&["istio-canary", "istio"], "istio")]
#[case::other_name(&["istiod", "my-istio"], "cluster.local")]
fn finds_the_mesh_config(#[case] names: &[&str], #[case] trust_domain: &str) {
    let map = |name| {
        format!(
            "\n---\n{{apiVersion: v1, kind: ConfigMap, metadata: {{name: {name}}}, data: {{mesh: 'trustDomain: {name}'}}}}"
        )
    };
    let objects: Vec<_> = names.iter().map(map).collect();
    assert_eq!(mesh("", &objects).config.trust_domain, trust_domain);
}

#[rstest]
#[case::envoy_filter(
    "networking.istio.io/v1alpha3 EnvoyFilter",
    "",
    "EnvoyFilter is not modelled: shop/a"
)]
#[case::rollout("argoproj.io/v1alpha1 Rollout", "", "Rollout is not modelled: shop/a")]
#[case::unattached_policy(
    "security.istio.io/v1 AuthorizationPolicy",
    "selector: {matchLabels: {app: wbe}}",
    "AuthorizationPolicy that selects no workload: shop/a"
)]
#[case::busy_policy(
    "security.istio.io/v1 AuthorizationPolicy",
    "selector: {matchLabels: {app: web}}",
    ""
)]
#[case::harmless("autoscaling/v2 HorizontalPodAutoscaler", "", "")]
fn says_what_it_ignores(#[case] kind: &str, #[case] spec: &str, #[case] expected: &str) {
    let notes = mesh("web: {}", &[object(kind, "name: a", spec)]).notes;
    let ignored = notes.iter().filter(|note| !note.is_assumption()).map(ToString::to_string);
    assert_eq!(ignored.collect::<Vec<_>>().join("; "), expected);
}
