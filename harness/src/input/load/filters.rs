//! A `filters` file: a list of Envoy filters, or a config dump.

use std::path::Path;

use serde_json::Value as Json;

use super::{dump, files};
use crate::input::yaml::{self, Cursor, Piece, Reader};
use crate::model::source::{Diagnostic, Diagnostics, Span, quoted};
use crate::model::{FiltersPart, Note, Omission, ProxyConfig, config_dump};

const HTTP_TYPES: [&str; 2] = [
    "envoy.extensions.filters.http.rbac.v3.RBAC",
    "envoy.extensions.filters.http.ext_authz.v3.ExtAuthz",
];
const TCP_TYPES: [&str; 2] = [
    "envoy.extensions.filters.network.rbac.v3.RBAC",
    "envoy.extensions.filters.network.ext_authz.v3.ExtAuthz",
];
const CONNECTION_MANAGER: &str =
    "envoy.extensions.filters.network.http_connection_manager.v3.HttpConnectionManager";

/// The last part of the names of the filters that Istio always adds, and that decide nothing.
const HARMLESS: &[&str] = &[
    "router",
    "tcp_proxy",
    "metadata_exchange",
    "peer_metadata",
    "stats",
    "stackdriver",
    "grpc_stats",
    "grpc_web",
    "fault",
    "cors",
    "alpn",
    "istio_authn",
    "set_filter_state",
    "sni_cluster",
    "mysql_proxy",
    "mongo_proxy",
];

/// Fields whose keys are data rather than field names.
const MAP_FIELDS: &[&str] = &["policies", "map", "context_extensions"];

/// A `filters` file.
#[derive(Debug)]
pub(crate) struct FilterOverride {
    pub content: FiltersContent,
    /// What the file has and the rig cannot run.
    pub left_out: Vec<FiltersPart>,
    /// Where the case names the file.
    pub span: Span,
}

/// Proto-JSON with camel-case names.
#[derive(Debug, PartialEq)]
pub(crate) enum FiltersContent {
    /// The RBAC and ext_authz filters for every HTTP chain and for every TCP chain.
    List {
        http: Vec<Json>,
        tcp: Vec<Json>,
    },
    Dump(ProxyConfig),
}

/// Reads the file that a case names at `span`, and adds what it leaves out to `ignored`.
pub(crate) fn read(
    path: &Path,
    span: &Span,
    ignored: &mut Vec<Note>,
) -> Result<FilterOverride, Diagnostics> {
    let at_case = |error: Diagnostic| {
        vec![Diagnostic { span: error.span.clone().or(Some(span.clone())), ..error }]
    };
    let path = files::tidy(path);
    if path.exists() && !path.is_file() {
        return Err(at_case(Diagnostic::new(format!("`{}` is not a file", path.display()))));
    }
    let file = files::read(&path).map_err(at_case)?;
    let reader = Reader::new(&file);
    let mut found = None;
    yaml::parse(&file.text, &reader, &mut |node, piece| {
        let document = reader.item(node, "the filters file");
        if piece == Piece::Document && document.is_present() {
            if found.is_some() {
                document.report("a filters file has one document");
            }
            found = Some(read_document(document, span, ignored));
        }
        false
    });
    let empty =
        || Diagnostic::new(format!("{} is empty", file.name)).help("write `[]` for no filters");
    reader.finish(found)?.ok_or_else(|| at_case(empty()))
}

fn read_document(document: Cursor, span: &Span, ignored: &mut Vec<Note>) -> FilterOverride {
    let mut left_out = Vec::new();
    let content = if dump::is_dump(document) {
        FiltersContent::Dump(dump::read(document, &mut left_out))
    } else {
        let mut chain = Chain::default();
        document.one_or_many().for_each(|entry| chain.add(entry, &mut left_out));
        chain.http.iter_mut().chain(&mut chain.tcp).for_each(config_dump::normalize);
        FiltersContent::List { http: chain.http, tcp: chain.tcp }
    };
    let file = &document.span().file.name;
    let note = |part: &FiltersPart| Omission::InFiltersFile {
        part: part.clone(),
        file: file.as_str().into(),
    };
    ignored.extend(left_out.iter().map(note).map(Note::new));
    FilterOverride { content, left_out, span: span.clone() }
}

/// The filters that are kept of one list.
#[derive(Default)]
struct Chain {
    http: Vec<Json>,
    tcp: Vec<Json>,
}

impl Chain {
    fn add(&mut self, entry: Cursor, left_out: &mut Vec<FiltersPart>) {
        let (config, kind) = if entry.is_map() { typed_config(entry) } else { (entry, None) };
        let name = entry.peek("name").as_text().unwrap_or_default();
        let is_harmless = name.rsplit('.').next().is_some_and(|last| HARMLESS.contains(&last));
        let means_to_authorize = |text: &str| {
            ["rbac", "ext_authz"].iter().any(|word| text.to_lowercase().contains(word))
        };
        match kind {
            Some(kind) if HTTP_TYPES.contains(&kind) => {
                self.http.push(convert(entry, config, kind))
            }
            Some(kind) if TCP_TYPES.contains(&kind) => self.tcp.push(convert(entry, config, kind)),
            Some(CONNECTION_MANAGER) => {
                config.field("httpFilters").list().for_each(|filter| self.add(filter, left_out));
                if has_key(config.field("routeConfig"), &|field| means_to_authorize(field.name)) {
                    leave_out(left_out, FiltersPart::PerRouteAuthorization);
                }
            }
            Some(kind) if means_to_authorize(kind) => {
                let help = format!(
                    "the types that can be run are {}",
                    [HTTP_TYPES, TCP_TYPES].concat().join(", ")
                );
                entry.report_with(format!("unknown filter type {}", quoted(kind)), help);
            }
            _ if is_harmless => {}
            None if !entry.is_map() || !entry.field("configDiscovery").is_present() => entry
                .report_with(
                    "this is neither an Envoy filter nor a config dump",
                    "a filter has a `name`, and a `typed_config` with an `@type`",
                ),
            _ => leave_out(left_out, FiltersPart::Filter(name.into())),
        }
    }
}

/// Notes a part of the file, once however many chains have it.
pub(super) fn leave_out(left_out: &mut Vec<FiltersPart>, part: FiltersPart) {
    if !left_out.contains(&part) {
        left_out.push(part);
    }
}

/// A filter's configuration and the name of its type, out of a TypedStruct if it is in one.
fn typed_config(entry: Cursor<'_>) -> (Cursor<'_>, Option<&str>) {
    fn type_name(url: Cursor<'_>) -> Option<&str> {
        url.text()?.rsplit('/').next()
    }
    let config = entry.field("typedConfig");
    match type_name(config.get("@type")) {
        Some(kind) if kind.ends_with(".TypedStruct") => {
            (config.get("value"), type_name(config.field("typeUrl")))
        }
        kind => (config, kind),
    }
}

fn has_key(item: Cursor, test: &impl Fn(Cursor) -> bool) -> bool {
    match item.is_map() {
        true => item.entries().any(|child| test(child) || has_key(child, test)),
        false => item.is_list() && item.list().any(|child| has_key(child, test)),
    }
}

/// Unknown fields are kept, so that Envoy itself rejects them.
fn convert(entry: Cursor, config: Cursor, kind: &str) -> Json {
    let mut typed = fields(config);
    typed.insert("@type".into(), format!("type.googleapis.com/{kind}").into());
    let mut filter = fields(entry);
    filter.insert("typed_config".into(), typed.into());
    filter.into()
}

fn fields(message: Cursor) -> serde_json::Map<String, Json> {
    let mut fields = serde_json::Map::new();
    for field in message.entries().filter(|field| field.is_present()) {
        let name = snake_case(field.name);
        refuse_unsupported(&name, field);
        let value = if MAP_FIELDS.contains(&&*name) && field.is_map() {
            field.unique().entries().map(|entry| (entry.name, proto_json(entry))).collect()
        } else {
            proto_json(field)
        };
        if fields.insert(name, value).is_some() {
            field.reader.report(Diagnostic::at(
                &field.key_span(),
                format!("duplicate key {}", quoted(field.name)),
            ));
        }
    }
    fields
}

fn proto_json(item: Cursor) -> Json {
    match () {
        () if item.is_map() => fields(item).into(),
        () if item.is_list() => item.list().map(proto_json).collect(),
        () => item.json(),
    }
}

fn refuse_unsupported(name: &str, field: Cursor) {
    let text = field.as_text().unwrap_or_default();
    let has_control = |text: &str| text.contains(char::is_control);
    match name {
        "key" | "filter" if text.starts_with("io.istio.") || text == "istio_authn" => field
            .report_with(
                format!("the rule reads {}, which only Istio's own proxy build sets", quoted(text)),
                "on a plain Envoy it would never match; use a dump whose rules use `authenticated`",
            ),
        "google_grpc" => field
            .report_with("`google_grpc` would dial the address that it names", "use `envoy_grpc`"),
        // These come back in Envoy's log and counters, one to a line.
        "policies" if field.is_map() => {
            for policy in field.entries().filter(|policy| has_control(policy.name)) {
                policy.report("a policy's name has a control character");
            }
        }
        _ if name.ends_with("stat_prefix") && has_control(text) => {
            field.report("a stat prefix has a control character")
        }
        _ => {}
    }
}

fn snake_case(name: &str) -> String {
    let mut snake = String::with_capacity(name.len());
    for c in name.chars() {
        if c.is_ascii_uppercase() {
            snake.push('_');
        }
        snake.push(c.to_ascii_lowercase());
    }
    snake
}
