//! Runs Istio authorization policies on a real Envoy and checks every verdict and counter.

mod case;
mod envoy;
mod files;
mod istio;
mod load;
mod mesh;
mod model;
mod plan;
mod source;
