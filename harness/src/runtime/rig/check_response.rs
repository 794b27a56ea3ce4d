//! A gRPC authorizer's answer: the parts of `envoy.service.auth.v3.CheckResponse` that it needs.

use prost::Message;

use crate::model::Text;

const PERMISSION_DENIED: i32 = 7;

#[derive(Message)]
struct CheckResponse {
    #[prost(message, optional, tag = "1")]
    status: Option<Code>,
    #[prost(message, optional, tag = "2")]
    denied_response: Option<HttpResponse>,
    #[prost(message, optional, tag = "3")]
    ok_response: Option<HttpResponse>,
}

/// `google.rpc.Status`, and Envoy's `HttpStatus`.
#[derive(Message)]
struct Code {
    #[prost(int32, tag = "1")]
    code: i32,
}

/// `DeniedHttpResponse`, and without a status `OkHttpResponse`.
#[derive(Message)]
struct HttpResponse {
    #[prost(message, optional, tag = "1")]
    status: Option<Code>,
    #[prost(message, repeated, tag = "2")]
    headers: Vec<HeaderValueOption>,
}

#[derive(Message)]
struct HeaderValueOption {
    #[prost(message, optional, tag = "1")]
    header: Option<HeaderValue>,
}

#[derive(Message)]
struct HeaderValue {
    #[prost(string, tag = "1")]
    key: String,
    #[prost(string, tag = "2")]
    value: String,
}

/// It allows with the status 200, and denies with any other.
pub(super) fn encode(status: u16, headers: &[(Text, Text)]) -> Vec<u8> {
    let header = |(key, value): &(Text, Text)| HeaderValueOption {
        header: Some(HeaderValue { key: key.to_string(), value: value.to_string() }),
    };
    let (code, headers) = (|code| Some(Code { code }), headers.iter().map(header).collect());
    let response = match status {
        200 => CheckResponse {
            status: code(0),
            denied_response: None,
            ok_response: Some(HttpResponse { status: None, headers }),
        },
        _ => CheckResponse {
            status: code(PERMISSION_DENIED),
            denied_response: Some(HttpResponse { status: code(status.into()), headers }),
            ok_response: None,
        },
    };
    response.encode_to_vec()
}
