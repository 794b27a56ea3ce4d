//! One entry of MeshConfig's `extensionProviders`.

use super::meta::{annotations, owned};
use super::values::duration;
use crate::input::objects::{BodyInCheck, ExtensionProvider, HttpProvider};
use crate::input::yaml::Cursor;

pub(super) const PROVIDER_KINDS: &[&str] = &[
    "name",
    "envoyExtAuthzHttp",
    "envoyExtAuthzGrpc",
    "zipkin",
    "lightstep",
    "datadog",
    "stackdriver",
    "opencensus",
    "skywalking",
    "opentelemetry",
    "prometheus",
    "envoyFileAccessLog",
    "envoyHttpAls",
    "envoyTcpAls",
    "envoyOtelAls",
    "sds",
];

pub(super) const PROVIDER: &[&str] = &[
    "service",
    "port",
    "timeout",
    "failOpen",
    "clearRouteCache",
    "statusOnError",
    "includeRequestBodyInCheck",
];

pub(super) const HTTP_PROVIDER: &[&str] = &[
    "pathPrefix",
    "includeHeadersInCheck",
    "includeRequestHeadersInCheck",
    "includeAdditionalHeadersInCheck",
    "headersToUpstreamOnAllow",
    "headersToDownstreamOnDeny",
    "headersToDownstreamOnAllow",
];

pub(super) fn provider(name: &str, entry: Cursor) -> Option<ExtensionProvider> {
    let (http, grpc) = (entry.field("envoyExtAuthzHttp"), entry.field("envoyExtAuthzGrpc"));
    if http.is_present() && grpc.is_present() {
        grpc.report("a provider is either `envoyExtAuthzHttp` or `envoyExtAuthzGrpc`, not both");
    }
    let service = http.or(grpc).present()?;
    let timeout = service.get("timeout");
    if timeout.rendered().is_some_and(|text| duration(text).is_none()) {
        timeout.report_with("`timeout` is not a duration", "write it as `0.5s` or `10s`");
    }
    Some(ExtensionProvider {
        name: name.into(),
        service: owned(service.get("service")).unwrap_or_default(),
        port: service.get("port").number(0..=u32::MAX).unwrap_or(0),
        timeout: timeout.as_text().and_then(duration),
        fail_open: service.field("failOpen").boolean().unwrap_or(false),
        status_on_error: owned(service.field("statusOnError")),
        body: service.field("includeRequestBodyInCheck").present().map(body),
        http: http.present().map(http_provider),
        span: entry.get("name").span(),
    })
}

fn body(settings: Cursor) -> BodyInCheck {
    settings.only_fields(&["maxRequestBytes", "allowPartialMessage", "packAsBytes"]);
    BodyInCheck {
        max_request_bytes: settings.field("maxRequestBytes").number(0..=u32::MAX).unwrap_or(0),
        allow_partial_message: settings.field("allowPartialMessage").boolean().unwrap_or(false),
        pack_as_bytes: settings.field("packAsBytes").boolean().unwrap_or(false),
    }
}

fn http_provider(service: Cursor) -> HttpProvider {
    HttpProvider {
        path_prefix: owned(service.field("pathPrefix")).unwrap_or_default(),
        include_request_headers: service.field("includeRequestHeadersInCheck").texts(),
        include_headers: service.field("includeHeadersInCheck").texts(),
        additional_headers: annotations(service.field("includeAdditionalHeadersInCheck").unique()),
        to_upstream_on_allow: service.field("headersToUpstreamOnAllow").texts(),
        to_downstream_on_deny: service.field("headersToDownstreamOnDeny").texts(),
        to_downstream_on_allow: service.field("headersToDownstreamOnAllow").texts(),
    }
}
