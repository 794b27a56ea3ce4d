//! The listeners that stand in for applications and for external authorizers.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde_json::{Value, json};

use super::access_log::{self, MetadataKeys};
use super::json::{
    chain, extension, forward_to, http_manager, listener, set_header, tls_inspector, virtual_host,
};
use super::{Blueprint, Builder};
use crate::mesh::UpstreamTls;
use crate::model::{AuthorizerReply, Fault, Protocol};
use crate::xds::builtin::SERVER_ALPN_HTTP;

/// On the application's replies and on no others.
pub(crate) const APPLICATION_HEADER: &str = "x-meshverdict-application";
/// The `server` of a reply that no proxy's HTTP chain has handled.
pub(crate) const STAND_IN_SERVER: &str = "stand-in";

/// `CheckResponse` messages: status OK, and status PERMISSION_DENIED.
const CHECK_ALLOWED: &[u8] = &[0x0a, 0x00];
const CHECK_DENIED: &[u8] = &[0x0a, 0x02, 0x08, 0x07];
const PROTOBUF: &str = "application/x-protobuf";

/// The route by which an HTTP chain answers for its application.
pub(super) fn application_route(status: u16) -> Value {
    let mut headers = vec![set_header(APPLICATION_HEADER, "answered")];
    if status == 200 {
        headers.push(set_header("grpc-status", "0"));
    }
    json!({"direct_response": {"status": status}, "response_headers_to_add": headers})
}

/// Makes a stand-in give `status` even to a request that Envoy would reject.
fn always(status: u16, headers: &[Value]) -> Value {
    let any_status = json!({"op": "GE", "value": {"default_value": 0, "runtime_key": "unused"}});
    json!({"mappers": [{
        "filter": {"status_code_filter": {"comparison": any_status}},
        "status_code": status,
        "body": {"inline_string": ""},
        "headers_to_add": headers,
    }]})
}

fn any_host(action: Value) -> Value {
    json!([virtual_host("*", action)])
}

impl Builder<'_> {
    /// Never speaks first, and answers anything, HTTP or not, with the workload's status.
    pub(super) fn application_listener(
        &self,
        slot: usize,
        status: u16,
        tls_only: bool,
    ) -> Result<Value, Fault> {
        let settings = json!({
            "stat_prefix": "application",
            "use_remote_address": true,
            "server_name": STAND_IN_SERVER,
            "access_log": [access_log::request_log(self.case, slot, &MetadataKeys::default(), false)],
            "local_reply_config": always(status, &[set_header(APPLICATION_HEADER, "answered")]),
        });
        let answer = http_manager(settings, Vec::new(), any_host(application_route(status)));
        let on = |transport: &str, tls| {
            chain(json!({"transport_protocol": transport}), tls, vec![answer.clone()])
        };
        let (mut inspectors, mut chains) = (Vec::new(), Vec::new());
        if self.brings_tls || tls_only {
            inspectors.push(tls_inspector());
            chains.push(on("tls", Some(self.server_socket(None, SERVER_ALPN_HTTP, None)?)));
        }
        if !tls_only {
            chains.push(on("raw_buffer", None));
        }
        let mut listener = listener(slot, inspectors, chains);
        listener["access_log"] =
            json!([access_log::closing_log(self.case, slot, &MetadataKeys::default())]);
        Ok(listener)
    }

    /// The cluster of an authorizer that always does the same thing.
    pub(super) fn authorizer(
        &mut self,
        does: AuthorizerReply,
        grpc: bool,
    ) -> Result<String, Fault> {
        let mut slot = self.slot(Blueprint::Authorizer { does, grpc })?;
        if grpc && does != AuthorizerReply::Down {
            slot = self.slot(Blueprint::GrpcBridge { next: slot })?;
        }
        self.link(
            slot,
            &UpstreamTls::Plain,
            Some(if grpc { Protocol::Grpc } else { Protocol::Http1 }),
        )
    }

    pub(super) fn authorizer_listener(slot: usize, does: AuthorizerReply, grpc: bool) -> Value {
        let log = json!([access_log::authorizer_log()]);
        let allows = does == AuthorizerReply::Allow;
        let mut settings = json!({"stat_prefix": "authorizer", "access_log": log});
        let answer = if does == AuthorizerReply::Down {
            let message = "filters.network.direct_response.v3.Config";
            let hang_up = extension("envoy.filters.network.direct_response", message, json!({}));
            let mut listener = listener(slot, vec![], vec![chain(json!({}), None, vec![hang_up])]);
            listener["access_log"] = log;
            return listener;
        } else if grpc {
            let body = BASE64_STANDARD.encode(if allows { CHECK_ALLOWED } else { CHECK_DENIED });
            json!({
                "direct_response": {"status": 200, "body": {"inline_bytes": body}},
                "response_headers_to_add": [set_header("content-type", PROTOBUF)],
            })
        } else {
            let status = if allows { 200 } else { 403 };
            settings["local_reply_config"] = always(status, &[]);
            json!({"direct_response": {"status": status}})
        };
        let manager = http_manager(settings, Vec::new(), any_host(answer));
        listener(slot, Vec::new(), vec![chain(json!({}), None, vec![manager])])
    }

    /// Envoy's own replies cannot have both a body and trailers, so this frames one as gRPC.
    pub(super) fn grpc_bridge_listener(
        &mut self,
        slot: usize,
        next: usize,
    ) -> Result<Value, Fault> {
        let bridge = extension(
            "envoy.filters.http.grpc_http1_reverse_bridge",
            "filters.http.grpc_http1_reverse_bridge.v3.FilterConfig",
            json!({"content_type": PROTOBUF, "withhold_grpc_frames": true}),
        );
        let hosts =
            any_host(forward_to(&self.link(next, &UpstreamTls::Plain, Some(Protocol::Http1))?));
        let manager = http_manager(json!({"stat_prefix": "bridge"}), vec![bridge], hosts);
        Ok(listener(slot, Vec::new(), vec![chain(json!({}), None, vec![manager])]))
    }
}
