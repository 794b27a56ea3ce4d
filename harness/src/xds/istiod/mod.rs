//! Each proxy's config from a stock istiod, with no Kubernetes.
//!
//! Every case gets a fresh istiod, which reads the case's objects from a small API on loopback. One
//! more istiod, with no objects, tells the version and answers as the validating webhook.

mod client;
mod install;
mod instance;
mod kube_api;
mod objects;
mod session;
mod version;

use std::net::SocketAddr;

pub(crate) use install::{ISTIOD, install, list};
pub(crate) use instance::Flags;
pub(crate) use objects::ASSUMED_SERVICE;
use serde_json::json;
pub(crate) use session::Session;
use tokio::runtime::Runtime;

use self::client::Client;
use self::install::failed;
use self::instance::{ENVIRONMENT, Instance, Source, readable};
use self::objects::Objects;
use crate::input::kubernetes_state::KubernetesState;
use crate::input::objects::{
    Object, ObjectName, is_feature_flag, is_harmless_variable, istiod_flags,
};
use crate::model::{Fault, FaultKind, IstiodInfo};
use crate::runtime::launch::{Spec, interrupt};

/// One build of istiod, with the flags of the command line.
pub(crate) struct Istiod {
    source: Source,
    flags: Flags,
    pub info: IstiodInfo,
    /// The istiod with no objects, and the runtime that it was started on.
    _webhook: (Instance, Runtime),
    webhook_address: SocketAddr,
}

/// Reads `NAME=VALUE`.
pub(crate) fn parse_flag(text: &str) -> Result<(String, String), String> {
    let (name, value) = text.split_once('=').ok_or("write it as `NAME=VALUE`")?;
    if ENVIRONMENT.iter().any(|(own, _)| *own == name) {
        return Err(format!("meshverdict sets {name} itself"));
    }
    if !is_feature_flag(name) {
        return Err("that is no feature flag that can be tried without a cluster".into());
    }
    Ok((name.into(), value.into()))
}

impl Istiod {
    /// Builds or pulls it if need be, and asks for its version.
    pub fn start(spec: &Spec, flags: Flags) -> Result<Self, Fault> {
        let runtime = interrupt::runtime()?;
        let started = interrupt::block_on(&runtime, async {
            let source = Source::prepare(spec).await?;
            let (instance, client) =
                Instance::start(&source, &flags, Objects::of_empty_cluster()).await?;
            let line = client.call("/version", None).await?.unwrap_or_default();
            let info = version::read(&String::from_utf8_lossy(&line), source.binary())?;
            Ok((source, instance, info))
        });
        let (source, instance, info) = started.map_err(|fault: Fault| {
            failed(format!("the istiod `{spec}` did not start: {fault}"))
        })?;
        let webhook_address = instance.address;
        Ok(Self { source, flags, info, _webhook: (instance, runtime), webhook_address })
    }

    /// Whether a flag of the command line can change a verdict.
    pub fn has_unusual_flags(&self) -> bool {
        self.flags.iter().any(|(name, value)| !is_harmless_variable(name, Some(value)))
    }

    /// Lends `work` a fresh istiod that has admitted and read the state's objects.
    pub fn serve<T>(
        &self,
        state: &KubernetesState,
        work: impl AsyncFnOnce(&Session) -> Result<T, Fault>,
    ) -> Result<T, Fault> {
        let mut flags = istiod_flags(&state.objects).unwrap_or_default();
        flags.extend(self.flags.clone());
        interrupt::run(async {
            self.admit(state, &flags).await?;
            // An assumed route names its destinations only after istiod has given the clusters.
            if state.assumes_routes {
                flags.remove("PILOT_FILTER_GATEWAY_CLUSTER_CONFIG");
            }
            if state.is_ambient {
                flags.entry("PILOT_ENABLE_AMBIENT".into()).or_insert_with(|| "true".into());
                flags.insert("AMBIENT_ENABLE_STATUS".into(), "false".into());
            }
            let mut session =
                Session::start(&self.source, &flags, &self.info.version, state).await?;
            match work(&session).await {
                Ok(result) => Ok(result),
                Err(fault) => Err(session.instance.explain(fault).await),
            }
        })
    }

    /// What the webhook admits depends on its flags, so an input that has its own gets another.
    async fn admit(&self, state: &KubernetesState, flags: &Flags) -> Result<(), Fault> {
        let (_own, client) = if *flags == self.flags {
            (None, Client::connect(self.webhook_address).await?)
        } else {
            let (instance, client) =
                Instance::start(&self.source, flags, Objects::of_empty_cluster()).await?;
            (Some(instance), client)
        };
        for object in state.objects.iter().filter(|object| objects::is_validated(object)) {
            if let Some(reason) = review(&client, object).await? {
                let (name, span) = (ObjectName::of(object).in_words(), &object.meta().span);
                let message =
                    format!("istiod {} rejects {name} ({span}): {reason}", self.info.version);
                return Err(Fault::new(FaultKind::Rejected, message));
            }
        }
        Ok(())
    }
}

/// Why the webhook rejects an object, if it does.
async fn review(client: &Client, object: &Object) -> Result<Option<String>, Fault> {
    let version = object.api_version.rsplit('/').next();
    let request = json!({
        "uid": "1",
        "operation": "CREATE",
        "kind": {"group": object.group(), "version": version, "kind": object.kind},
        "namespace": object.meta().namespace,
        "object": objects::as_applied(object),
    });
    let review =
        json!({"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "request": request});
    let response = client.json("/validate", Some(&review)).await?["response"].take();
    let reason =
        || readable(response["status"]["message"].as_str().unwrap_or("it gives no reason"));
    Ok((response["allowed"] != true).then(reason))
}
