//! One HTTP/2 connection to istiod, for its debug pages, its webhook and its xDS streams.

use std::net::SocketAddr;
use std::time::Duration;

use h2::client::{ResponseFuture, SendRequest};
use h2::{RecvStream, SendStream};
use hyper::body::Bytes;
use hyper::{Method, Request};
use prost::Message;
use prost_types::value::Kind;
use serde_json::Value;
use tokio::net::TcpStream;
use tokio::task::JoinSet;

use super::install::failed;
use crate::model::Fault;

/// How long istiod may take over its start or over one answer. Either normally takes under a second.
pub(super) const TIMEOUT: Duration = Duration::from_secs(60);
const ADS: &str =
    "/envoy.service.discovery.v3.AggregatedDiscoveryService/StreamAggregatedResources";
const WINDOW: u32 = 1 << 24;

pub(super) struct Client {
    requests: SendRequest<Bytes>,
    _connection: JoinSet<Result<(), h2::Error>>,
}

/// A proxy's stream of discovery requests. istiod dumps only what a connected proxy has subscribed
/// to, so the responses are awaited and never decoded.
pub(super) struct AdsStream {
    node: Node,
    requests: SendStream<Bytes>,
    head: Option<ResponseFuture>,
    responses: Option<RecvStream>,
    unread: Vec<u8>,
}

#[derive(Clone, Message)]
struct Node {
    #[prost(string, tag = "1")]
    id: String,
    #[prost(message, optional, tag = "3")]
    metadata: Option<prost_types::Struct>,
}

#[derive(Message)]
struct DiscoveryRequest {
    #[prost(message, optional, tag = "2")]
    node: Option<Node>,
    #[prost(string, repeated, tag = "3")]
    resource_names: Vec<String>,
    #[prost(string, tag = "4")]
    type_url: String,
}

/// Fails if istiod stays silent.
pub(super) async fn in_time<T>(work: impl Future<Output = Result<T, Fault>>) -> Result<T, Fault> {
    let silent = |_| failed(format!("istiod did not answer within {TIMEOUT:?}"));
    tokio::time::timeout(TIMEOUT, work).await.map_err(silent)?
}

fn broken(error: impl std::fmt::Display) -> Fault {
    failed(format!("cannot talk to istiod: {error}"))
}

impl Client {
    pub async fn connect(address: SocketAddr) -> Result<Self, Fault> {
        let socket = TcpStream::connect(address).await.map_err(broken)?;
        socket.set_nodelay(true).map_err(broken)?;
        let mut builder = h2::client::Builder::new();
        builder.initial_window_size(WINDOW).initial_connection_window_size(WINDOW);
        let (requests, connection) = builder.handshake(socket).await.map_err(broken)?;
        let mut task = JoinSet::new();
        task.spawn(connection);
        Ok(Self { requests, _connection: task })
    }

    async fn open(
        &self,
        method: Method,
        path: &str,
        content_type: &str,
    ) -> Result<(ResponseFuture, SendStream<Bytes>), Fault> {
        let request = Request::builder().method(method).uri(format!("http://istiod{path}"));
        let request = request.header("content-type", content_type).body(()).map_err(broken)?;
        let mut requests = self.requests.clone().ready().await.map_err(broken)?;
        requests.send_request(request, false).map_err(broken)
    }

    /// The body of the answer, if its status is 200. With a `body` it is a POST.
    pub async fn call(&self, path: &str, body: Option<&Value>) -> Result<Option<Vec<u8>>, Fault> {
        in_time(async {
            let method = if body.is_some() { Method::POST } else { Method::GET };
            let (head, mut request) = self.open(method, path, "application/json").await?;
            // istiod may answer, and close the stream, before it reads this.
            let _ = request.send_data(body.map(Value::to_string).unwrap_or_default().into(), true);
            let (head, mut pieces) = head.await.map_err(broken)?.into_parts();
            let mut answer = Vec::new();
            while read(&mut pieces, &mut answer).await? {}
            Ok(head.status.is_success().then_some(answer))
        })
        .await
    }

    pub async fn json(&self, path: &str, body: Option<&Value>) -> Result<Value, Fault> {
        let page = path.split('?').next().unwrap_or_default();
        let answer = self.call(path, body).await?;
        let answer = answer.ok_or_else(|| failed(format!("istiod does not serve `{page}`")))?;
        serde_json::from_slice(&answer).map_err(broken)
    }

    pub async fn stream(&self, id: String, metadata: &Value) -> Result<AdsStream, Fault> {
        let (head, requests) = self.open(Method::POST, ADS, "application/grpc").await?;
        let node = Node { id, metadata: Some(proto_struct(metadata)) };
        Ok(AdsStream { node, requests, head: Some(head), responses: None, unread: Vec::new() })
    }
}

impl AdsStream {
    /// `message` is a type below `envoy.config`. With no `names`, it asks for all of that type.
    pub async fn subscribe(&mut self, message: &str, names: Vec<String>) -> Result<(), Fault> {
        let type_url = format!("type.googleapis.com/envoy.config.{message}");
        let request =
            DiscoveryRequest { node: Some(self.node.clone()), resource_names: names, type_url };
        let body = request.encode_to_vec();
        let frame = [&[0][..], &(body.len() as u32).to_be_bytes(), &body].concat();
        self.requests.send_data(frame.into(), false).map_err(broken)?;
        self.next_response().await
    }

    pub async fn next_response(&mut self) -> Result<(), Fault> {
        in_time(async {
            if let Some(head) = self.head.take() {
                self.responses = Some(head.await.map_err(broken)?.into_body());
            }
            let responses = self.responses.as_mut().ok_or_else(|| broken("the stream failed"))?;
            loop {
                let length = self.unread.get(1..5).and_then(|bytes| bytes.try_into().ok());
                let end = length.map(|length| 5 + u32::from_be_bytes(length) as usize);
                if let Some(end) = end.filter(|end| *end <= self.unread.len()) {
                    self.unread.drain(..end);
                    return Ok(());
                }
                if !read(responses, &mut self.unread).await? {
                    let trailers = responses.trailers().await.ok().flatten().unwrap_or_default();
                    let reason = trailers.get("grpc-message").and_then(|text| text.to_str().ok());
                    return Err(failed(format!(
                        "istiod turned a proxy away: {}",
                        reason.unwrap_or("no reason")
                    )));
                }
            }
        })
        .await
    }
}

/// Adds the next piece of a body. Returns whether there was one.
async fn read(body: &mut RecvStream, into: &mut Vec<u8>) -> Result<bool, Fault> {
    let Some(piece) = body.data().await.transpose().map_err(broken)? else { return Ok(false) };
    let _ = body.flow_control().release_capacity(piece.len());
    into.extend_from_slice(&piece);
    Ok(true)
}

fn proto_struct(fields: &Value) -> prost_types::Struct {
    let fields = fields.as_object().into_iter().flatten();
    prost_types::Struct {
        fields: fields.map(|(name, value)| (name.clone(), proto_value(value))).collect(),
    }
}

fn proto_value(value: &Value) -> prost_types::Value {
    match value {
        Value::Null => Kind::NullValue(0).into(),
        Value::Bool(flag) => (*flag).into(),
        Value::Number(number) => number.as_f64().unwrap_or_default().into(),
        Value::String(text) => text.clone().into(),
        Value::Array(items) => Vec::from_iter(items.iter().map(proto_value)).into(),
        Value::Object(_) => Kind::StructValue(proto_struct(value)).into(),
    }
}
