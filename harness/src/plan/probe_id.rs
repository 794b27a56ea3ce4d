//! A probe written back out: as its id, and as the request keys that would reproduce it.

use serde_json::{Map, Value, json};

use super::defaults;
use crate::mesh::Mesh;
use crate::model::{AuthorizerReply, CertState, Headers, Keyword, Probe, Protocol, TargetKind};

/// The value of a key that is not at its default.
enum ExplicitValue<'a> {
    True,
    Text(&'a str),
    Headers(&'a Headers),
}

/// Visits each key, other than `from` and `to`, that is not at its default.
fn for_each_explicit(
    mesh: &Mesh,
    probe: &Probe,
    mut visit: impl FnMut(&'static str, ExplicitValue),
) {
    let unless = |is_default: bool, text| (!is_default).then_some(ExplicitValue::Text(text));
    let http = [
        ("method", unless(&*probe.method == defaults::method(probe.protocol), &probe.method)),
        ("path", unless(&*probe.path == defaults::PATH, &probe.path)),
        ("host", unless(probe.host == defaults::host(mesh, &probe.to, probe.direct), &probe.host)),
        ("headers", (!probe.headers.is_empty()).then_some(ExplicitValue::Headers(&probe.headers))),
        ("token", probe.token.as_ref().map(|token| ExplicitValue::Text(&token.name))),
    ];
    let has_http_keys = http.iter().any(|(_, value)| value.is_some());
    let usual = defaults::protocol(mesh, &probe.to, probe.direct, has_http_keys);
    // With HTTP keys in play the default is never `tcp` or `tls`, so those are always written.
    let before = [
        ("via", probe.via.as_ref().map(|via| ExplicitValue::Text(&via.name))),
        ("direct", probe.direct.then_some(ExplicitValue::True)),
        ("protocol", unless(probe.protocol == usual, probe.protocol.keyword())),
    ];
    let ip = (probe.ip != defaults::ip(mesh, &probe.from)).then(|| probe.ip.to_string());
    let has_usual_sni = probe.sni == probe.host || *probe.sni == *defaults::sni(&probe.host);
    let after = [
        ("ip", ip.as_deref().map(ExplicitValue::Text)),
        ("sni", unless(has_usual_sni, &probe.sni)),
        ("cert", unless(probe.cert == CertState::Valid, probe.cert.keyword())),
        ("authorizer", unless(probe.authorizer == AuthorizerReply::Allow, probe.authorizer.name())),
    ];
    for (key, value) in before.into_iter().chain(http).chain(after) {
        if let Some(value) = value {
            visit(key, value);
        }
    }
}

/// `FROM -> TO`, then each key that is not at its default, with credentials masked.
pub(crate) fn id(mesh: &Mesh, probe: &Probe) -> String {
    let mut id = String::with_capacity(64);
    id.extend([&*probe.from.name, " -> ", &*probe.to.name]);
    for_each_explicit(mesh, &mesh.credentials.masked_probe(probe), |key, value| match value {
        ExplicitValue::True => id.extend([" ", key]),
        ExplicitValue::Text(text) => {
            id.extend([" ", key, "="]);
            push_word(&mut id, text);
        }
        ExplicitValue::Headers(headers) => {
            for (name, text) in headers.iter() {
                id.extend([" ", key, "."]);
                push_word(&mut id, name);
                id.push('=');
                push_word(&mut id, text);
            }
        }
    });
    id.shrink_to_fit();
    id
}

/// Quoted where it could pass for two keys, or hide a character from the reader.
pub(super) fn push_word(id: &mut String, text: &str) {
    if !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_graphic() && byte != b'"') {
        id.push_str(text);
    } else {
        id.push_str(&format!("{text:?}"));
    }
}

/// As [`keys`], for showing.
pub(crate) fn masked_keys(mesh: &Mesh, probe: &Probe) -> Vec<(&'static str, Value)> {
    keys(mesh, &mesh.credentials.masked_probe(probe))
}

/// The request keys that reproduce a probe, less those that its protocol does not send. They have
/// its credentials, so they are for a case file and never for printing.
pub(crate) fn keys(mesh: &Mesh, probe: &Probe) -> Vec<(&'static str, Value)> {
    let mut keys = vec![("from", json!(probe.from.name))];
    keys.extend((probe.to.kind != TargetKind::Anywhere).then(|| ("to", json!(probe.to.name))));
    for_each_explicit(mesh, &as_sent(mesh, probe), |key, value| {
        let value = match value {
            ExplicitValue::True => Value::Bool(true),
            ExplicitValue::Text(text) => text.into(),
            ExplicitValue::Headers(headers) => header_map(headers),
        };
        keys.push((key, value));
    });
    keys
}

fn as_sent(mesh: &Mesh, probe: &Probe) -> Probe {
    let mut sent = probe.clone();
    if !probe.protocol.is_http() {
        sent.method = defaults::method(probe.protocol).into();
        sent.path = defaults::PATH.into();
        sent.headers = Headers::default();
        sent.token = None;
    }
    if probe.protocol == Protocol::Tcp {
        sent.host = defaults::host(mesh, &probe.to, probe.direct);
    }
    sent
}

fn header_map(headers: &Headers) -> Value {
    let mut map = Map::new();
    for (name, _) in headers.iter() {
        let values: Vec<_> =
            headers.iter().filter(|(other, _)| other == name).map(|(_, value)| value).collect();
        let value = match values[..] {
            [only] => json!(only),
            _ => json!({"repeat": values}),
        };
        map.insert(name.to_string(), value);
    }
    map.into()
}
