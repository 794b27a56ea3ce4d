//! As much of the Kubernetes API as istiod needs: lists and watches of objects that it cannot change.

use std::collections::HashMap;
use std::convert::Infallible;
use std::net::{Ipv4Addr, SocketAddr};
use std::sync::Arc;

use futures_util::stream::{self, BoxStream, StreamExt};
use http_body_util::StreamBody;
use hyper::body::{Bytes, Frame, Incoming};
use hyper::header::{CONTENT_TYPE, HeaderValue};
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper::{Method, Request, Response, StatusCode};
use hyper_util::rt::TokioIo;
use serde_json::{Value, json};
use tokio::net::TcpListener;
use tokio::sync::watch;
use tokio::task::JoinSet;

use crate::model::{Fault, FaultKind};
use crate::runtime::launch::container::random_hex;

const DEFINITIONS: &str = "customresourcedefinitions";

type Reply = Response<StreamBody<BoxStream<'static, Result<Frame<Bytes>, Infallible>>>>;

/// A server on loopback. Dropping it stops it.
pub(super) struct KubeApi {
    pub address: SocketAddr,
    /// The first segment of every path, which keeps other local users from reading the objects.
    secret: String,
    changed: watch::Sender<Value>,
    _server: JoinSet<()>,
}

struct Store {
    prefix: String,
    /// By API group and plural.
    objects: HashMap<(String, String), Vec<Value>>,
    changed: watch::Receiver<Value>,
}

/// What one list or watch asks for.
struct Query {
    api_version: String,
    resource: (String, String),
    namespace: Option<String>,
    name: Option<String>,
    parameters: HashMap<String, String>,
}

impl KubeApi {
    pub async fn start(objects: Vec<Value>) -> Result<Self, Fault> {
        let unbound =
            |error| Fault::new(FaultKind::Io, format!("cannot use a loopback port: {error}"));
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await.map_err(unbound)?;
        let (address, secret) = (listener.local_addr().map_err(unbound)?, random_hex()?);
        let (changed, receiver) = watch::channel(Value::Null);
        let mut store =
            Store { prefix: format!("/{secret}/"), objects: HashMap::new(), changed: receiver };
        for object in objects {
            store.objects.entry(resource_of(&object)).or_default().push(object);
        }
        let mut server = JoinSet::new();
        server.spawn(serve(listener, Arc::new(store)));
        Ok(Self { address, secret, changed, _server: server })
    }

    pub fn kubeconfig(&self) -> Vec<u8> {
        let server = format!("http://{}/{}", self.address, self.secret);
        let config = json!({
            "current-context": "here",
            "contexts": [{"name": "here", "context": {"cluster": "here"}}],
            "clusters": [{"name": "here", "cluster": {"server": server}}],
        });
        config.to_string().into()
    }

    /// Tells the watches, also those that have yet to open, of one object's new state.
    pub fn modify(&self, mut object: Value) {
        object["metadata"]["resourceVersion"] = "2".into();
        self.changed.send_replace(object);
    }
}

async fn serve(listener: TcpListener, store: Arc<Store>) {
    let mut connections = JoinSet::new();
    while let Ok((socket, _)) = listener.accept().await {
        let (store, _) = (store.clone(), socket.set_nodelay(true));
        let answer = move |request| std::future::ready(Ok::<_, Infallible>(store.answer(&request)));
        connections.spawn(
            http1::Builder::new().serve_connection(TokioIo::new(socket), service_fn(answer)),
        );
    }
}

impl Store {
    fn answer(&self, request: &Request<Incoming>) -> Reply {
        let path = request.uri().path().strip_prefix(&self.prefix);
        let Some(path) = path.filter(|_| request.method() == Method::GET) else {
            return refusal(StatusCode::FORBIDDEN, "Forbidden");
        };
        if path == "version" {
            return document(
                StatusCode::OK,
                &json!({"major": "1", "minor": "34", "gitVersion": "v1.34.0"}),
            );
        }
        let Some(query) = Query::parse(path, request.uri().query().unwrap_or_default()) else {
            return refusal(StatusCode::NOT_FOUND, "NotFound");
        };
        // The client then lists and watches instead.
        if query.parameters.contains_key("sendInitialEvents") {
            return refusal(StatusCode::UNPROCESSABLE_ENTITY, "Invalid");
        }
        if query.parameters.contains_key("watch") {
            return self.watch(query);
        }
        let all = self.objects.get(&query.resource).into_iter().flatten();
        let mut found = all.filter(|object| query.selects(object)).map(|object| query.view(object));
        if query.name.is_some() {
            let missing = || refusal(StatusCode::NOT_FOUND, "NotFound");
            return found.next().map_or_else(missing, |object| document(StatusCode::OK, &object));
        }
        let mut list = json!({"metadata": {"resourceVersion": "1"}});
        list["items"] = found.collect();
        if query.resource.1 == DEFINITIONS {
            (list["apiVersion"], list["kind"]) =
                ("meta.k8s.io/v1".into(), "PartialObjectMetadataList".into());
        }
        document(StatusCode::OK, &list)
    }

    fn watch(&self, query: Query) -> Reply {
        let mut changed = self.changed.clone();
        let event = async move {
            let is_wanted =
                |object: &Value| resource_of(object) == query.resource && query.selects(object);
            let object = changed.wait_for(is_wanted).await.ok().map(|object| query.view(&object));
            object.map(|object| format!("{}\n", json!({"type": "MODIFIED", "object": object})))
        };
        let events = stream::once(event).filter_map(std::future::ready);
        reply(StatusCode::OK, events.chain(stream::pending()).boxed())
    }
}

impl Query {
    fn parse(path: &str, query: &str) -> Option<Self> {
        let segments: Vec<_> = path.split('/').collect();
        let (group, version, rest) = match &segments[..] {
            ["api", version, rest @ ..] => ("", *version, rest),
            ["apis", group, version, rest @ ..] => (*group, *version, rest),
            _ => return None,
        };
        let (namespace, rest) = match rest {
            ["namespaces", namespace, rest @ ..] if !rest.is_empty() => (Some(*namespace), rest),
            _ => (None, rest),
        };
        Some(Self {
            api_version: format!("{group}/{version}").trim_start_matches('/').into(),
            resource: (group.into(), (*rest.first()?).into()),
            namespace: namespace.map(String::from),
            name: rest.get(1).map(|name| (*name).into()),
            parameters: form_urlencoded::parse(query.as_bytes()).into_owned().collect(),
        })
    }

    fn selects(&self, object: &Value) -> bool {
        let metadata = &object["metadata"];
        let terms = |name: &str| {
            let selector = self.parameters.get(name).map_or("", String::as_str);
            selector.split(',').filter(|term| !term.is_empty())
        };
        let field = |path: &str| {
            Some(path.split('.').fold(object, |owner, name| &owner[name]).as_str().unwrap_or(""))
        };
        self.namespace.as_ref().is_none_or(|namespace| metadata["namespace"] == *namespace)
            && self.name.as_ref().is_none_or(|name| metadata["name"] == *name)
            && terms("fieldSelector").all(|term| is_met(term, field))
            && terms("labelSelector")
                .all(|term| is_met(term, |key| metadata["labels"][key].as_str()))
    }

    /// Istio's and the Gateway API's kinds are the same in all their versions.
    fn view(&self, object: &Value) -> Value {
        if self.resource.1 == DEFINITIONS {
            let metadata = &object["metadata"];
            return json!({"apiVersion": "meta.k8s.io/v1", "kind": "PartialObjectMetadata", "metadata": metadata});
        }
        let mut object = object.clone();
        object["apiVersion"] = self.api_version.as_str().into();
        object
    }
}

/// One term of a selector: `KEY`, `!KEY`, `KEY=VALUE` or `KEY!=VALUE`.
fn is_met<'v>(term: &str, value_of: impl Fn(&str) -> Option<&'v str>) -> bool {
    match term.split_once('=') {
        None => value_of(term.trim_start_matches('!')).is_none() == term.starts_with('!'),
        Some((key, value)) => {
            (value_of(key.trim_end_matches('!')) == Some(value.trim_start_matches('=')))
                != key.ends_with('!')
        }
    }
}

/// The name of a kind in paths.
pub(super) fn plural(kind: &str) -> String {
    let kind = kind.to_lowercase();
    match kind.strip_suffix('y').filter(|stem| !stem.ends_with('a')) {
        Some(stem) => format!("{stem}ies"),
        None if kind.ends_with('s') => format!("{kind}es"),
        None => format!("{kind}s"),
    }
}

fn resource_of(object: &Value) -> (String, String) {
    let group = object["apiVersion"].as_str().and_then(|version| version.split_once('/'));
    (group.map_or("", |parts| parts.0).into(), plural(object["kind"].as_str().unwrap_or_default()))
}

fn refusal(status: StatusCode, reason: &str) -> Reply {
    let body = json!({"apiVersion": "v1", "kind": "Status", "status": "Failure", "reason": reason, "code": status.as_u16()});
    document(status, &body)
}

fn document(status: StatusCode, body: &Value) -> Reply {
    reply(status, stream::iter([body.to_string()]).boxed())
}

fn reply(status: StatusCode, pieces: BoxStream<'static, String>) -> Reply {
    let mut reply =
        Response::new(StreamBody::new(pieces.map(|piece| Ok(Frame::data(piece.into()))).boxed()));
    *reply.status_mut() = status;
    reply.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static("application/json"));
    reply
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;

    #[rstest]
    #[case::everything("api/v1/secrets", "", true)]
    #[case::its_namespace("api/v1/namespaces/shop/secrets", "", true)]
    #[case::another_namespace("api/v1/namespaces/depot/secrets", "", false)]
    #[case::another_name("api/v1/namespaces/shop/secrets/b", "", false)]
    #[case::by_field("api/v1/secrets", "fieldSelector=metadata.name%3Da", true)]
    #[case::an_absent_field_differs(
        "api/v1/secrets",
        "fieldSelector=type%21%3Dx%2Ctype%21%3Dy",
        true
    )]
    #[case::an_absent_label("api/v1/secrets", "labelSelector=istio%2FmultiCluster%3Dtrue", false)]
    #[case::a_label_exists("api/v1/secrets", "labelSelector=app", true)]
    #[case::a_label_must_not_exist("api/v1/secrets", "labelSelector=%21app", false)]
    fn selects(#[case] path: &str, #[case] query: &str, #[case] is_selected: bool) {
        let secret =
            json!({"metadata": {"name": "a", "namespace": "shop", "labels": {"app": "x"}}});
        assert_eq!(Query::parse(path, query).unwrap().selects(&secret), is_selected);
    }

    #[rstest]
    #[case("Gateway", "gateways")]
    #[case("ServiceEntry", "serviceentries")]
    #[case("GatewayClass", "gatewayclasses")]
    fn names_a_kind(#[case] kind: &str, #[case] name: &str) {
        assert_eq!(plural(kind), name);
    }
}
