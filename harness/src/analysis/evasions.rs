//! Requests on which two versions of Envoy or Istio may differ: a witness of each class, and the
//! same request in other spellings.

use std::collections::{BTreeSet, HashSet};

use super::{
    CallerKind, Gap, MeshVersion, ProxyRule, Query, Request, RequestClass, RuleChoice,
    WorkloadPair, search,
};
use crate::input::objects::Attribute;
use crate::mesh::Workload;
use crate::model::{AuthorizerReply, Protocol, Text, Verdict};

/// How many classes of one port are respelt. Each gives about fifty requests.
const MAX_RESPELT: usize = 40;
/// Methods that codecs have come to treat in another way.
const RARE_METHODS: [&str; 4] = ["QUERY", "M-SEARCH", "PURGE", "UNKNOWN"];

/// One request to send to both versions.
pub(crate) struct Trial {
    /// The position of the class whose witness it is made from.
    pub class: usize,
    /// How it differs from that witness, in words.
    pub spelling: Option<String>,
    pub request: Request,
}

/// What is tried at one workload.
#[derive(Default)]
pub(crate) struct Trials {
    pub classes: Vec<RequestClass>,
    pub trials: Vec<Trial>,
    pub gaps: BTreeSet<Gap>,
}

impl Trials {
    /// Adds those to `to`, straight or through a gateway.
    pub fn add(&mut self, versions: &[MeshVersion; 1], to: &Workload, via: WorkloadPair) {
        let space = search(versions, Query { via, ..Query::to([Some(to.id), None]) });
        let headers =
            space.table.constraints().filter_map(|matcher| match &matcher.constraint.attribute {
                Attribute::Header(name) if !name.starts_with(':') => {
                    Some(name.to_ascii_lowercase())
                }
                _ => None,
            });
        let headers: BTreeSet<_> = headers.collect();
        let reads_host = !space.hosts.examples.is_empty();
        let among = &space.rules(ProxyRule::is_enforced);
        for port in space.ports().into_iter().filter(|port| !port.direct) {
            let witnesses = space.connections(port).into_iter().flat_map(|connection| {
                space.witnesses_on(&connection, &RuleChoice { among, needs: None })
            });
            let mut classes: Vec<_> =
                witnesses.filter_map(|witness| RequestClass::of(versions, witness)).collect();
            // With no sidecar in between, the server is the first to parse the request.
            classes.sort_by_key(|class| {
                (class.verdict == Verdict::Refused, class.kind != CallerKind::Unmeshed)
            });
            let (mut seen, mut respelt) = (HashSet::new(), 0);
            for class in classes {
                let witness = &class.witness;
                // Callers that fare alike need only one trial with a sidecar and one without.
                let outcome = (class.verdict, class.rule.clone(), class.conditions.to_string());
                if !seen.insert((
                    outcome,
                    witness.protocol,
                    witness.sni.clone(),
                    class.kind == CallerKind::Unmeshed,
                )) {
                    continue;
                }
                let mut requests = vec![(None, witness.clone())];
                if witness.protocol.is_http()
                    && matches!(class.verdict, Verdict::Allow | Verdict::Deny)
                {
                    respelt += 1;
                    match respelt <= MAX_RESPELT {
                        true => requests.extend(
                            spellings(&versions[0], witness, &headers, reads_host)
                                .into_iter()
                                .map(|(how, request)| (Some(how), request)),
                        ),
                        false => _ = self.gaps.insert(Gap::TooManyCombinations),
                    }
                }
                let position = self.classes.len();
                self.trials.extend(requests.into_iter().map(|(spelling, request)| Trial {
                    class: position,
                    spelling,
                    request,
                }));
                self.classes.push(class);
            }
        }
    }
}

/// The witness as each known change, and each usual evasion, would have it.
fn spellings(
    version: &MeshVersion,
    witness: &Request,
    headers: &BTreeSet<String>,
    reads_host: bool,
) -> Vec<(String, Request)> {
    let Some(probe) = version.probe(witness) else { return Vec::new() };
    let mut found = Vec::new();
    let mut add = |how: &str, request: Request| found.push((how.to_owned(), request));
    for (how, path) in paths(&probe.path) {
        add(how, Request { path: Some(path.into()), ..witness.clone() });
    }
    for method in RARE_METHODS.into_iter().map(String::from).chain([probe.method.to_lowercase()]) {
        add(
            &format!("with the method {method}"),
            Request { method: Some(method.into()), ..witness.clone() },
        );
    }
    if witness.protocol == Protocol::Http1 {
        add("over HTTP/2", Request { protocol: Protocol::Http2, ..witness.clone() });
    }
    let host = &probe.host;
    let hosts = [
        ("in upper case", host.to_uppercase()),
        ("with a final dot", format!("{host}.")),
        ("with a port", format!("{host}:1")),
    ];
    for (how, host) in hosts.into_iter().filter(|_| reads_host) {
        add(
            &format!("with the Host {how}"),
            Request { host: Some(host.into()), sni: Some(probe.sni.clone()), ..witness.clone() },
        );
    }

    let with_headers = |lines: &[(&str, &str)]| {
        let mut headers: Vec<(Text, Text)> = witness.headers.clone();
        headers.retain(|(name, _)| lines.iter().all(|(replaced, _)| **name != **replaced));
        headers.extend(lines.iter().map(|(name, value)| (Text::from(*name), Text::from(*value))));
        headers.sort_by(|left, right| left.0.cmp(&right.0));
        Request { headers, ..witness.clone() }
    };
    let preflight = |request: Request| Request { method: Some("OPTIONS".into()), ..request };
    const PREFLIGHT: [(&str, &str); 2] =
        [("origin", "https://other.example"), ("access-control-request-method", "GET")];
    add("as a CORS preflight", preflight(with_headers(&PREFLIGHT)));
    for (name, value) in witness.headers.iter().filter(|(name, _)| headers.contains(&**name)) {
        let (name, value) = (&**name, &**value);
        add(&format!("with {name} repeated"), with_headers(&[(name, "other"), (name, value)]));
        add(&format!("with {name} repeated"), with_headers(&[(name, value), (name, "other")]));
        add(&format!("with {name} as a list"), with_headers(&[(name, &format!("other,{value}"))]));
        add(&format!("with {name} in upper case"), with_headers(&[(name, &value.to_uppercase())]));
        add(&format!("with {name} empty"), with_headers(&[(name, "")]));
    }
    if version.predict(&probe).answer.authorizer_called {
        for (how, authorizer) in
            [("denies it", AuthorizerReply::Deny), ("is down", AuthorizerReply::Down)]
        {
            add(&format!("but the authorizer {how}"), Request { authorizer, ..witness.clone() });
        }
    }
    found.retain(|(_, request)| request != witness);
    found
}

/// Spellings that a server, or another Envoy, may take for the same path.
fn paths(path: &str) -> Vec<(&'static str, String)> {
    let (path, _) = path.split_once('?').unwrap_or((path, ""));
    let rest = path.strip_prefix('/').unwrap_or(path);
    let (segment, tail) = rest.split_at(rest.find('/').unwrap_or(rest.len()));
    let mut letters = rest.chars();
    let escaped = letters
        .next()
        .filter(char::is_ascii)
        .map(|first| format!("/%{:02x}{}", first as u8, letters.as_str()));
    let mut found = vec![
        ("with `..;` in the path", format!("/x/..;a{path}")),
        ("with `..;` in the path", format!("{}/..;a/..;a/x", path.trim_end_matches('/'))),
        ("with `.;` in the path", format!("/.;a{path}")),
        ("with a dot segment in the path", format!("/x/..{path}")),
        ("with a dot segment in the path", format!("/.{path}")),
        ("with an escaped dot segment in the path", format!("/x/%2e%2e{path}")),
        ("with an escaped dot segment in the path", format!("/x/%252e%252e{path}")),
        ("with an escaped slash in the path", format!("/x/..%2f{rest}")),
        ("with an escaped slash in the path", format!("/{}", rest.replacen('/', "%2F", 1))),
        ("with a backslash in the path", format!("/x\\..\\{rest}")),
        ("with a backslash in the path", format!("/x/..%5c{rest}")),
        ("with two slashes in the path", format!("/{path}")),
        ("with a parameter in the path", format!("/{segment};a=b{tail}")),
        ("with a parameter in the path", format!("/;a=b{path}")),
        ("with the path in upper case", path.to_uppercase()),
        ("with a slash after the path", format!("{path}/")),
        ("with a fragment", format!("{path}#x")),
        ("with a query", format!("{path}?x=/..")),
        ("with an escaped NUL in the path", format!("{path}%00")),
    ];
    found.extend(escaped.map(|path| ("with an escaped letter in the path", path)));
    found.retain(|(_, other)| other != path);
    found
}
