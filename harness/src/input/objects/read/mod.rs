//! Objects, read from YAML. The readers of the security objects also apply Istio's admission.

mod admission;
mod api_route;
mod authentication;
mod authorization;
pub(crate) mod chart;
mod config;
mod kinds;
mod kubernetes;
mod mesh_validation;
mod meta;
mod network_policy;
mod networking;
mod provider;
mod route_parts;
mod typed;
mod values;
mod virtual_service;

pub(crate) use admission::DENY_ON_TCP;
#[cfg(test)]
pub(crate) use authorization::{CLAIMS, HEADERS, KEYS, OPERATION, SOURCE};
pub(crate) use config::{MeshSettings, is_harmless_mesh_setting};
pub(crate) use kinds::ObjectKind;
pub(crate) use meta::unchecked as unchecked_meta;
pub(crate) use values::{is_dns_label, is_dns_name};
