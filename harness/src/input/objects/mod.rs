//! The syntax of Istio's and Kubernetes' objects, with source spans, and Istio's admission checks.

mod authentication;
mod authorization;
mod chart_values;
mod config;
mod control_plane;
mod envoy_filter;
mod gateway;
mod istiod_env;
mod kubernetes;
pub(crate) mod label_selector;
mod meta;
mod network_policy;
mod networking;
mod object;
mod object_name;
mod pattern;
mod read;
mod route;

pub(crate) use authentication::*;
pub(crate) use authorization::*;
pub(crate) use config::*;
pub(crate) use control_plane::*;
pub(crate) use envoy_filter::is_runnable_patch;
pub(crate) use gateway::*;
pub(crate) use istiod_env::{is_feature_flag, is_harmless as is_harmless_variable};
pub(crate) use kubernetes::*;
pub(crate) use meta::*;
pub(crate) use network_policy::*;
pub(crate) use networking::*;
pub(crate) use object::{Object, Typed};
pub(crate) use object_name::ObjectName;
pub(crate) use pattern::Pattern;
pub(crate) use read::*;
pub(crate) use route::*;
