//! A client for the parts of Envoy's admin interface that the harness uses.

use std::net::SocketAddr;

use serde::Deserialize;

use super::config::{ENTRY_LISTENER, ResourceType};
use crate::model::{EnvoyInfo, EnvoyVersion, Fault, FaultKind, RuntimeKind};
use crate::runtime::launch::error_text::causes;

/// Keeps its connection alive. Calls have no deadline of their own.
pub(super) struct Admin {
    client: reqwest::Client,
    /// Ends with a slash.
    url: String,
}

/// The state of Envoy's updates of one resource type.
#[derive(Debug, Default, PartialEq, Eq)]
pub(super) struct UpdateStatus {
    /// The last version that it accepted.
    pub version: String,
    /// How many updates it has refused since it started.
    pub refused: u64,
    /// How many accepted resources do not serve yet.
    pub warming: u64,
}

impl Admin {
    pub fn new(url: String) -> Result<Self, Fault> {
        Ok(Self { client: reqwest::Client::builder().no_proxy().build().map_err(broken)?, url })
    }

    /// Envoy's version, once its state is `LIVE`.
    pub async fn info(&self, runtime: RuntimeKind) -> Result<Option<EnvoyInfo>, Fault> {
        #[derive(Deserialize)]
        struct ServerInfo {
            version: String,
            state: String,
        }

        let answer = self.get("server_info").await?;
        let ServerInfo { version: build, state } = serde_json::from_str(&answer).map_err(broken)?;
        let version = version_in(&build).ok_or_else(|| {
            Fault::new(FaultKind::Unavailable, format!("no Envoy version in {build:?}"))
        })?;
        Ok((state == "LIVE").then_some(EnvoyInfo { version, build, runtime }))
    }

    pub async fn is_reachable(&self) -> bool {
        self.get("ready").await.is_ok()
    }

    pub async fn entry_address(&self) -> Result<SocketAddr, Fault> {
        let listeners = self.get("listeners").await?;
        listeners
            .lines()
            .find_map(|line| line.strip_prefix(ENTRY_LISTENER)?.strip_prefix("::")?.parse().ok())
            .ok_or_else(|| Fault::new(FaultKind::Unavailable, "Envoy did not open its listener"))
    }

    pub async fn update_status(&self, resource_type: ResourceType) -> Result<UpdateStatus, Fault> {
        let filter = match resource_type {
            ResourceType::Clusters => "^cluster_manager.(cds.|warming_clusters)",
            ResourceType::Listeners => "^listener_manager.(lds.|total_listeners_warming)",
        };
        let text = self.get(&format!("stats?usedonly&filter={filter}")).await?;
        let mut status = UpdateStatus::default();
        for (name, value) in stats(&text) {
            match name.rsplit('.').next() {
                Some("version_text") => status.version = value.trim_matches('"').to_owned(),
                Some("update_rejected" | "update_failure") => {
                    status.refused += value.parse::<u64>().map_err(broken)?;
                }
                Some("warming_clusters" | "total_listeners_warming") => {
                    status.warming = value.parse().map_err(broken)?;
                }
                _ => {}
            }
        }
        Ok(status)
    }

    pub async fn counters(&self, prefix: &str) -> Result<Vec<(String, u64)>, Fault> {
        // The filter is an RE2 pattern inside a query; `\x{..}` is literal in both.
        let literal: String = prefix.chars().map(|c| format!("\\x{{{:x}}}", c as u32)).collect();
        let text = self.get(&format!("stats?type=Counters&filter=^{literal}")).await?;
        stats(&text)
            .map(|(name, value)| Ok((name.to_owned(), value.parse().map_err(broken)?)))
            .collect()
    }

    /// Uploads a resource file. Only a container's [`super::control_listener`] accepts this.
    pub async fn put(&self, file: &str, bytes: Vec<u8>) -> Result<(), Fault> {
        Self::send(self.client.put(format!("{}{file}", self.url)).body(bytes)).await.map(drop)
    }

    async fn get(&self, target: &str) -> Result<String, Fault> {
        Self::send(self.client.get(format!("{}{target}", self.url))).await
    }

    async fn send(request: reqwest::RequestBuilder) -> Result<String, Fault> {
        let response = request.send().await.and_then(reqwest::Response::error_for_status);
        response.map_err(|error| broken(error.without_url()))?.text().await.map_err(broken)
    }
}

fn broken(error: impl std::error::Error) -> Fault {
    Fault::new(FaultKind::Io, format!("cannot use Envoy's admin interface: {}", causes(&error)))
}

/// Splits lines into name and value. A stat's name may itself contain `: `.
fn stats(text: &str) -> impl Iterator<Item = (&str, &str)> {
    text.lines().filter_map(|line| line.rsplit_once(": "))
}

/// A version line reads `COMMIT/VERSION/STATUS/BUILD_TYPE/TLS_LIBRARY`.
fn version_in(build: &str) -> Option<EnvoyVersion> {
    build.split('/').nth(1)?.parse().ok()
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;

    #[test]
    fn only_the_last_colon_ends_a_name() {
        assert!(stats("a: b.denied: 3\nc: 0\n").eq([("a: b.denied", "3"), ("c", "0")]));
    }

    #[rstest]
    #[case::release("0ab1/1.38.3/Clean/RELEASE/BoringSSL", Some("1.38.3"))]
    #[case::development("0ab1/1.41.0-dev/Modified/DEBUG/BoringSSL", Some("1.41.0-dev"))]
    #[case::something_else("nginx/1.27", None)]
    fn version_lines(#[case] build: &str, #[case] version: Option<&str>) {
        assert_eq!(version_in(build).map(|version| version.to_string()).as_deref(), version);
    }
}
