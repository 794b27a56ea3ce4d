//! An istiod that has read one case's objects, and the config that it gives each proxy.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::client::{AdsStream, Client};
use super::instance::{Flags, Instance, Source};
use super::objects::{self, Objects};
use crate::input::kubernetes_state::{KubernetesState, NodeType, RunningPod};
use crate::input::yaml;
use crate::model::proxy_config::{chains, items, named_clusters};
use crate::model::{Fault, ProxyConfig};

const CLUSTERS: &str = "cluster.v3.Cluster";
/// A `connectTimeout` that tells the two mesh configs of a start apart.
const MARKER: &str = "1234s";

pub(crate) struct Session<'a> {
    state: &'a KubernetesState,
    version: &'a str,
    pub(super) instance: Instance,
    client: Client,
    /// The mesh's `defaultConfig`, as istiod took it.
    default_config: Value,
}

impl<'a> Session<'a> {
    pub(super) async fn start(
        source: &Source,
        flags: &Flags,
        version: &'a str,
        state: &'a KubernetesState,
    ) -> Result<Self, Fault> {
        let Objects { mut all, mesh_config } = Objects::of(state)?;
        let mut marked = mesh_config.clone();
        marked["connectTimeout"] = MARKER.into();
        all.push(objects::mesh_config_map(&marked));
        let (instance, client) = Instance::start(source, flags, all).await?;
        let mut session = Self { state, version, instance, client, default_config: Value::Null };
        match session.rebuild(mesh_config).await {
            Ok(()) => Ok(session),
            Err(fault) => Err(session.instance.explain(fault).await),
        }
    }

    /// istiod can be ready with a config that it built while it was still reading: it announces a
    /// Gateway API gateway before it can list it. Any change of the mesh config makes it build
    /// everything again, so it starts on a marked one, and this waits until a proxy gets the real one.
    async fn rebuild(&mut self, mesh_config: Value) -> Result<(), Fault> {
        let mut taken = self.client.json("/debug/mesh", None).await?;
        self.default_config = taken["defaultConfig"].take();
        // In place of an invalid mesh config istiod takes the default. The marker then comes second.
        let was_marked = taken["connectTimeout"] == MARKER;
        let next = if was_marked { mesh_config } else { json!({"connectTimeout": MARKER}) };
        let id = "sidecar~246.0.0.1~watcher.istio-system~istio-system.svc.cluster.local";
        let mut stream =
            self.client.stream(id.into(), &json!({"NAMESPACE": "istio-system"})).await?;
        stream.subscribe(CLUSTERS, Vec::new()).await?;
        self.instance.api.modify(objects::mesh_config_map(&next));
        loop {
            tokio::select! {
                response = stream.next_response() => response?,
                fault = self.instance.rejected_mesh_config() => return Err(fault),
            }
            let dump = self.dump("watcher.istio-system", "cds").await?;
            let clusters = || items(&dump["configs"]);
            if clusters().any(|cluster| cluster["connectTimeout"] == MARKER) != was_marked {
                return Ok(());
            }
        }
    }

    /// The listeners of a pod's proxy that are `wanted`, with their routes, clusters and endpoints.
    /// It has the proxy's other clusters too, and the endpoints of those that are `also_wanted`.
    pub async fn config(
        &self,
        pod: usize,
        wanted: impl Fn(&Value) -> bool,
        also_wanted: impl Fn(&str) -> bool,
    ) -> Result<ProxyConfig, Fault> {
        let (id, mut stream) = self.connect(pod).await?;
        let mut config = ProxyConfig::default();
        stream.subscribe(CLUSTERS, Vec::new()).await?;
        stream.subscribe("listener.v3.Listener", Vec::new()).await?;
        config.add_dump(self.dump(&id, "cds,lds").await?);
        config.listeners.retain(wanted);

        let filters =
            config.listeners.iter().flat_map(chains).flat_map(|chain| items(&chain["filters"]));
        let routes =
            filters.filter_map(|filter| filter["typedConfig"]["rds"]["routeConfigName"].as_str());
        let routes = BTreeSet::from_iter(routes.map(String::from));
        if !routes.is_empty() {
            stream.subscribe("route.v3.RouteConfiguration", Vec::from_iter(routes)).await?;
            config.add_dump(self.dump(&id, "rds").await?);
        }

        let named = named_clusters(config.listeners.iter().chain(&config.routes));
        let by_eds = config.clusters.iter().filter(|cluster| cluster["type"] == "EDS");
        let names = by_eds
            .filter_map(|cluster| cluster["name"].as_str())
            .filter(|name| named.contains(*name) || also_wanted(name));
        let names = Vec::from_iter(names.map(String::from));
        if !names.is_empty() {
            stream.subscribe("endpoint.v3.ClusterLoadAssignment", names).await?;
            config.add_dump(self.dump(&id, "eds").await?);
        }
        // The dump's order is that of a Go map.
        for list in
            [&mut config.listeners, &mut config.routes, &mut config.clusters, &mut config.endpoints]
        {
            list.sort_by_cached_key(|resource| {
                [&resource["name"], &resource["clusterName"]].map(Value::to_string)
            });
        }
        Ok(config)
    }

    /// The workloads, services and policies that ztunnel is told of.
    pub async fn ambient_index(&self) -> Result<Value, Fault> {
        self.client.json("/debug/ambientz", None).await
    }

    /// Opens the stream that the pod's agent would. Returns the proxy's id too.
    async fn connect(&self, index: usize) -> Result<(String, AdsStream), Fault> {
        let pod = &self.state.pods[index];
        let RunningPod { namespace, address, labels, account, .. } = pod;
        let id = format!("{}.{namespace}", objects::pod_name(pod, index));
        let config = self.proxy_config(pod);
        let variables = config["proxyMetadata"].as_object().into_iter().flatten();
        let mut metadata: Value = variables
            .filter_map(|(name, value)| Some((name.strip_prefix("ISTIO_META_")?, value.clone())))
            .collect();
        let mode = pod.annotations.get("sidecar.istio.io/interceptionMode").map(|mode| json!(mode));
        let mode = mode.or_else(|| config.get("interceptionMode").cloned());
        let mut labels = labels.clone();
        labels.extend([objects::own_label(index)]);
        let own = json!({
            "ISTIO_VERSION": self.version,
            "NAMESPACE": namespace,
            "LABELS": labels,
            "ANNOTATIONS": objects::annotations(&pod.annotations),
            "SERVICE_ACCOUNT": account,
            "CLUSTER_ID": "Kubernetes",
            "INTERCEPTION_MODE": mode.filter(|_| pod.proxy == Some(NodeType::Sidecar)).unwrap_or("REDIRECT".into()),
            "ENVOY_STATUS_PORT": 15021,
            "ENVOY_PROMETHEUS_PORT": 15090,
            "PROXY_CONFIG": config,
        });
        objects::merge(&mut metadata, &own, 0);
        if self.state.is_ambient {
            // The injector derives the label from this setting.
            metadata["ENABLE_HBONE"] = pod
                .labels
                .get("networking.istio.io/tunnel")
                .is_some_and(|kind| kind == "http")
                .to_string()
                .into();
        }
        let kind = match pod.proxy {
            Some(NodeType::Router) => "router",
            Some(NodeType::Waypoint) => "waypoint",
            _ => "sidecar",
        };
        let node = format!("{kind}~{address}~{id}~{namespace}.svc.cluster.local");
        Ok((id, self.client.stream(node, &metadata).await?))
    }

    /// The pod's annotation over the mesh's `defaultConfig`. Two of its fields are merged, and the
    /// others replaced. See `MergeProxyConfig` in istio/pkg/config/mesh/mesh.go.
    fn proxy_config(&self, pod: &RunningPod) -> Value {
        let mut config = self.default_config.clone();
        let own = pod.annotations.get("proxy.istio.io/config").and_then(|text| yaml::to_json(text));
        let own = objects::in_camel_case(&own.unwrap_or_default());
        for (name, value) in own.as_object().into_iter().flatten() {
            let is_merged = matches!(name.as_str(), "proxyMetadata" | "proxyHeaders");
            match is_merged {
                true => objects::merge(&mut config[name], value, 0),
                false => config[name] = value.clone(),
            }
        }
        if let Some(count) = pod.trusted_proxies {
            objects::merge(
                &mut config,
                &json!({"gatewayTopology": {"numTrustedProxies": count}}),
                1,
            );
        }
        config
    }

    /// `proxyID` picks any connection whose name contains it, and a name goes on with `-NUMBER`.
    async fn dump(&self, id: &str, types: &str) -> Result<Value, Fault> {
        let mut query = form_urlencoded::Serializer::new(String::new());
        let query =
            query.append_pair("proxyID", &format!("{id}-")).append_pair("types", types).finish();
        self.client.json(&format!("/debug/config_dump?{query}"), None).await
    }
}
