//! Files read into raw and typed objects, and checked as Kubernetes and Istio would admit them.

pub(crate) mod access_log;
pub(crate) mod case;
pub(crate) mod kubernetes_state;
pub(crate) mod load;
pub(crate) mod objects;
pub(crate) mod yaml;
