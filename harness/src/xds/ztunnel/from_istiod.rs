//! What a real istiod tells ztunnel, as its `/debug/ambientz` lists it.

use std::collections::HashMap;
use std::net::{IpAddr, SocketAddr};

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use ipnet::IpNet;
use serde_json::Value;

use super::{POD, enforcing, leading_to};
use crate::mesh::Workload;
use crate::model::proxy_config::{items, outbound_cluster_name};
use crate::model::{Fault, FaultKind, ProxyConfig};
use crate::xds::builtin::parts::{direct_endpoint, tunnel_endpoint};

#[derive(Default)]
pub(in crate::xds) struct AmbientIndex {
    policies: Vec<Value>,
    services: HashMap<IpAddr, Value>,
    /// The services that have address blocks.
    blocks: Vec<(IpNet, Value)>,
    workloads: HashMap<IpAddr, Value>,
    /// The workloads behind each `NAMESPACE/HOST`.
    endpoints: HashMap<String, Vec<Value>>,
}

impl AmbientIndex {
    pub fn new(dump: &Value) -> Self {
        let mut index =
            Self { policies: items(&dump["policies"]).cloned().collect(), ..Self::default() };
        for service in items(&dump["services"]) {
            for entry in items(&service["addresses"]) {
                let Some(address) = address(&entry["address"]) else { continue };
                match entry["length"]
                    .as_u64()
                    .and_then(|length| IpNet::new(address, length as u8).ok())
                {
                    Some(block) => index.blocks.push((block, service.clone())),
                    None => _ = index.services.insert(address, service.clone()),
                }
            }
        }
        let mut workloads = Vec::from_iter(items(&dump["workloads"]));
        workloads.sort_by_key(|workload| text(&workload["uid"]));
        for workload in workloads {
            index.workloads.extend(
                items(&workload["addresses"])
                    .filter_map(address)
                    .map(|address| (address, workload.clone())),
            );
            for service in
                workload["services"].as_object().into_iter().flat_map(|services| services.keys())
            {
                index.endpoints.entry(service.clone()).or_default().push(workload.clone());
            }
        }
        index
    }

    /// The way from an ambient caller to `dialled`.
    pub fn caller_config(&self, dialled: SocketAddr) -> ProxyConfig {
        let by_block = || {
            let around = self.blocks.iter().filter(|(block, _)| block.contains(&dialled.ip()));
            around.max_by_key(|(block, _)| block.prefix_len()).map(|(_, service)| service)
        };
        let service = (self.services.get(&dialled.ip()).or_else(by_block))
            .filter(|service| service["loadBalancing"]["mode"] != "PASSTHROUGH");
        let to_service = service.map(|service| {
            let key = key(service);
            let target = |ports: &Value| {
                let entry =
                    items(&ports["ports"]).find(|entry| entry["servicePort"] == dialled.port())?;
                u16::try_from(entry["targetPort"].as_u64()?).ok()
            };
            let straight = |pod: &Value| {
                straight(pod, target(&pod["services"][&key]).or_else(|| target(service))?)
            };
            let endpoints = self
                .by_waypoint(service, dialled)
                .unwrap_or_else(|| self.behind(&key).filter_map(straight).collect());
            (outbound_cluster_name(text(&service["hostname"]), dialled.port()), endpoints)
        });
        let to_pod = || {
            let pod = self.workloads.get(&dialled.ip())?;
            Some((
                POD.into(),
                self.by_waypoint(pod, dialled)
                    .unwrap_or_else(|| Vec::from_iter(straight(pod, dialled.port()))),
            ))
        };
        leading_to(to_service.or_else(to_pod))
    }

    /// `owner` is a service or a workload.
    fn by_waypoint(&self, owner: &Value, dialled: SocketAddr) -> Option<Vec<Value>> {
        let pods = self.behind(&key(&owner.get("waypoint")?["hostname"]));
        Some(
            pods.filter_map(|pod| address(&pod["addresses"][0]))
                .map(|waypoint| tunnel_endpoint(dialled, Some(waypoint)))
                .collect(),
        )
    }

    fn behind(&self, service: &str) -> impl Iterator<Item = &Value> + use<'_> {
        self.endpoints.get(service).into_iter().flatten()
    }

    /// A pod has the mesh's policies, its namespace's, and those that are listed for it.
    pub fn server_config(&self, pod: &Workload) -> Result<ProxyConfig, Fault> {
        let unknown = || {
            Fault::new(
                FaultKind::Istiod,
                format!("istiod does not tell ztunnel of the pod {}", pod.short_name),
            )
        };
        let listed =
            &self.workloads.get(&pod.address()).ok_or_else(unknown)?["authorizationPolicies"];
        let applies = |policy: &&Value| match policy["scope"].as_str() {
            None | Some("GLOBAL") => true,
            Some("NAMESPACE") => policy["namespace"] == *pod.namespace,
            Some(_) => items(listed).any(|id| {
                *id == format!("{}/{}", text(&policy["namespace"]), text(&policy["name"]))
            }),
        };
        Ok(enforcing(pod, &Vec::from_iter(self.policies.iter().filter(applies).cloned())))
    }
}

fn straight(workload: &Value, port: u16) -> Option<Value> {
    Some(match address(&workload["addresses"][0]) {
        Some(pod) if workload["tunnelProtocol"] == "HBONE" => {
            tunnel_endpoint((pod, port).into(), None)
        }
        Some(host) => direct_endpoint(host, port),
        None => direct_endpoint(workload["hostname"].as_str()?, port),
    })
}

fn key(service: &Value) -> String {
    format!("{}/{}", text(&service["namespace"]), text(&service["hostname"]))
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

/// The page has the base64 of an address's text.
fn address(value: &Value) -> Option<IpAddr> {
    String::from_utf8(BASE64_STANDARD.decode(value.as_str()?).ok()?).ok()?.parse().ok()
}
