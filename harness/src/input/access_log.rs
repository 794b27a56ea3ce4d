//! Lines of Istio's default access log, as text or as JSON, among other output.

use std::borrow::Cow;
use std::io::{self, BufRead, Read};
use std::net::SocketAddr;

use serde::Deserialize;

/// Envoy takes 60 KiB of headers by default. A longer line is no request of its log.
const MAX_LINE_BYTES: u64 = 1 << 20;
/// An entry starts at one of a line's first brackets.
const MAX_BRACKETS: usize = 4;
/// What is left of an entry that has lost an end, or that a collector has wrapped.
const MARKS: [&str; 6] = [
    "\" inbound|",
    "\" outbound|",
    "{\"authority\":",
    "\"upstream_cluster\":",
    "connection_termination_details",
    "downstream_remote_address",
];

/// What one line of a log holds.
#[derive(Debug, PartialEq)]
pub(crate) enum Line<'a> {
    Entry(Box<Entry<'a>>),
    /// It looks like an entry, and is cut or in another format.
    Unreadable,
    Other,
}

/// The fields of an entry that bear on authorization. One that Envoy left blank is `None`.
#[derive(Debug, Default, PartialEq)]
pub(crate) struct Entry<'a> {
    /// From the prefix of `kubectl logs --prefix`.
    pub pod: Option<&'a str>,
    pub method: Field<'a>,
    /// With its query, and as it was before any rewrite.
    pub path: Field<'a>,
    pub protocol: Field<'a>,
    pub status: u16,
    pub details: Field<'a>,
    pub termination: Field<'a>,
    pub forwarded_for: Field<'a>,
    pub user_agent: Field<'a>,
    pub request_id: Field<'a>,
    pub authority: Field<'a>,
    pub upstream: Option<SocketAddr>,
    pub has_upstream: bool,
    pub cluster: Field<'a>,
    pub upstream_local: Option<SocketAddr>,
    pub local: Option<SocketAddr>,
    /// It has port 0 if it is taken from `X-Forwarded-For`.
    pub remote: Option<SocketAddr>,
    pub server_name: Field<'a>,
    /// A SPIFFE ID, which the default formats lack.
    pub peer: Field<'a>,
}

pub(crate) type Field<'a> = Option<Cow<'a, str>>;

/// Gives each line to `visit` with its number, and holds only one at a time.
pub(crate) fn read(
    mut log: impl BufRead,
    mut visit: impl FnMut(u64, Line) -> io::Result<()>,
) -> io::Result<()> {
    if matches!(log.fill_buf()?, [0xff, 0xfe, ..] | [0xfe, 0xff, ..]) {
        return Err(io::Error::other("it is UTF-16; save it as UTF-8"));
    }
    let mut bytes = Vec::new();
    for number in 1.. {
        bytes.clear();
        match log.by_ref().take(MAX_LINE_BYTES).read_until(b'\n', &mut bytes)? as u64 {
            0 => break,
            MAX_LINE_BYTES if !bytes.ends_with(b"\n") => {
                log.skip_until(b'\n')?;
                visit(number, Line::Other)?;
            }
            _ => visit(number, parse(&String::from_utf8_lossy(&bytes)))?,
        }
    }
    Ok(())
}

pub(crate) fn parse(line: &str) -> Line<'_> {
    let line = line.trim().trim_start_matches('\u{feff}');
    let prefixed = line.strip_prefix("[pod/").and_then(|rest| rest.split_once("] "));
    let (pod, line) =
        prefixed.map_or((None, line), |(names, rest)| (names.split('/').next(), rest));
    // `kubectl logs --timestamps` and other collectors put words of their own in front.
    let mut starts = line.match_indices(['[', '{']).take(MAX_BRACKETS);
    let entry = match starts.find_map(|(start, _)| of_either(&line[start..])) {
        Some(entry) => entry,
        None if MARKS.iter().any(|mark| line.contains(mark)) => None,
        None => return Line::Other,
    };
    entry
        .filter(|entry| entry.local.is_some() || entry.cluster.is_some())
        .map_or(Line::Unreadable, |entry| Line::Entry(Entry { pod, ..entry }.into()))
}

/// `None` if no entry starts here, and `Some(None)` if one does and cannot be read.
fn of_either(line: &str) -> Option<Option<Entry<'_>>> {
    let Some(rest) = line.strip_prefix('[') else {
        let is_entry = line.contains("\"response_code\"");
        return is_entry.then(|| serde_json::from_str(line).ok().and_then(of_json));
    };
    let (time, rest) = rest.split_once("] \"")?;
    (time.starts_with(char::is_numeric) && !time.contains(' ')).then(|| of_text(rest))
}

fn field<'a>(text: impl Into<Cow<'a, str>>) -> Field<'a> {
    Some(text.into()).filter(|text| text != "-" && !text.is_empty())
}

/// The caller writes the quoted fields in the middle, so the others are read from the two ends.
fn of_text(line: &str) -> Option<Entry<'_>> {
    let mut head = line.splitn(8, ' ');
    let [method, path, protocol, status, _flags, details, termination, rest] =
        [(); 8].map(|()| head.next());
    let (quoted, tail) = rest?.rsplit_once("\" ")?;
    let mut tail = tail.split(' ');
    let [cluster, upstream_local, local, remote, server_name, route] =
        [(); 6].map(|()| tail.next());
    // A line that ends sooner may have lost a part of the server name, which tells mTLS.
    route?;
    let mut from_the_end = quoted.rsplitn(4, "\" \"");
    let [upstream, authority, request_id, start] = [(); 4].map(|()| from_the_end.next());
    // After the reason of a transport failure come four numbers.
    let (_, headers) = start?.split_once("\" ")?.1.split_once(" \"")?;
    let (forwarded_for, user_agent) = headers.split_once("\" \"")?;
    Some(Entry {
        pod: None,
        method: field(method?),
        path: field(path?),
        protocol: field(protocol?.strip_suffix('"')?),
        status: status?.parse().ok()?,
        details: field(details?),
        termination: field(termination?),
        forwarded_for: field(forwarded_for),
        user_agent: field(user_agent),
        request_id: field(request_id?),
        authority: field(authority?),
        upstream: upstream?.parse().ok(),
        has_upstream: upstream? != "-",
        cluster: field(cluster?),
        upstream_local: upstream_local?.parse().ok(),
        local: local?.parse().ok(),
        remote: remote?.parse().ok(),
        server_name: field(server_name?),
        peer: tail
            .map(|word| word.trim_matches('"'))
            .find(|word| word.starts_with("spiffe://"))
            .map(Cow::from),
    })
}

/// A field that tells a verdict or a connection apart by being null must be there.
#[derive(Deserialize)]
struct Json {
    #[serde(deserialize_with = "Option::deserialize")]
    method: Option<String>,
    #[serde(deserialize_with = "Option::deserialize")]
    path: Option<String>,
    #[serde(deserialize_with = "Option::deserialize")]
    response_code_details: Option<String>,
    #[serde(deserialize_with = "Option::deserialize")]
    requested_server_name: Option<String>,
    #[serde(deserialize_with = "Option::deserialize")]
    upstream_host: Option<String>,
    response_code: serde_json::Value,
    protocol: Option<String>,
    connection_termination_details: Option<String>,
    x_forwarded_for: Option<String>,
    user_agent: Option<String>,
    request_id: Option<String>,
    authority: Option<String>,
    upstream_cluster: Option<String>,
    upstream_local_address: Option<String>,
    downstream_local_address: Option<String>,
    downstream_remote_address: Option<String>,
    #[serde(alias = "peer_uri_san", alias = "source_principal")]
    downstream_peer_uri_san: Option<String>,
}

fn of_json<'a>(json: Json) -> Option<Entry<'a>> {
    let address = |text: &Option<String>| text.as_ref()?.parse().ok();
    let code = &json.response_code;
    Some(Entry {
        pod: None,
        status: code
            .as_u64()
            .or_else(|| code.as_str()?.parse().ok())
            .unwrap_or(0)
            .try_into()
            .ok()?,
        upstream: address(&json.upstream_host),
        has_upstream: json.upstream_host.and_then(field).is_some(),
        upstream_local: address(&json.upstream_local_address),
        local: address(&json.downstream_local_address),
        remote: address(&json.downstream_remote_address),
        method: json.method.and_then(field),
        path: json.path.and_then(field),
        protocol: json.protocol.and_then(field),
        details: json.response_code_details.and_then(field),
        termination: json.connection_termination_details.and_then(field),
        forwarded_for: json.x_forwarded_for.and_then(field),
        user_agent: json.user_agent.and_then(field),
        request_id: json.request_id.and_then(field),
        authority: json.authority.and_then(field),
        cluster: json.upstream_cluster.and_then(field),
        server_name: json.requested_server_name.and_then(field),
        peer: json.downstream_peer_uri_san.and_then(field),
    })
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;

    const TEXT: &str = r#"[2025-01-01T00:00:00.000Z] "GET /a?b HTTP/1.1" 403 - rbac_access_denied_matched_policy[none] - "-" 0 19 8 - "-" "curl/8" "id" "orders" "-" inbound|8080|| - 10.0.0.2:8080 [fd00::1]:5 - default"#;
    const JSON: &str = r#"{"method":"GET","path":"/a?b","protocol":"HTTP/1.1","response_code":403,"response_code_details":"rbac_access_denied_matched_policy[none]","user_agent":"curl/8","request_id":"id","authority":"orders","upstream_host":null,"upstream_cluster":"inbound|8080||","downstream_local_address":"10.0.0.2:8080","downstream_remote_address":"[fd00::1]:5","requested_server_name":null}"#;

    fn entry(line: &str) -> Entry<'_> {
        let Line::Entry(entry) = parse(line) else { unreachable!("{line}") };
        *entry
    }

    #[rstest]
    fn every_spelling_is_one_entry(
        #[values(TEXT, JSON)] line: &str,
        #[values(
            "",
            "\u{feff}",
            "[pod/orders-0/istio-proxy] ",
            "2025-01-01T00:00:00Z ",
            "[orders-0] "
        )]
        before: &str,
        #[values("", "\r\n")] after: &str,
    ) {
        let line = [before, line, after].concat();
        let read = entry(&line);
        assert_eq!(read.pod, before.starts_with("[pod/").then_some("orders-0"));
        assert_eq!(
            (read.path.as_deref(), read.remote.map(|remote| remote.port())),
            (Some("/a?b"), Some(5))
        );
        assert_eq!(Entry { pod: None, ..read }, entry(TEXT));
    }

    #[test]
    fn quotes_in_a_user_agent_move_no_other_field() {
        let agent = r#"a" "b" "c" inbound|1|| x"#;
        let line = TEXT.replace("curl/8", agent);
        assert_eq!(entry(&line), Entry { user_agent: field(agent), ..entry(TEXT) });
    }

    #[rstest]
    #[case::proxy_log("2025-01-01T00:00:00Z\tinfo\tads [a] \"b\"", Line::Other)]
    #[case::application_json(r#"{"level":"info"}"#, Line::Other)]
    #[case::empty("", Line::Other)]
    #[case::cut_short(&TEXT[..TEXT.len() - 20], Line::Unreadable)]
    #[case::json_cut_short(&JSON[..100], Line::Unreadable)]
    #[case::cut_in_the_server_name(&TEXT.replace("- default", "outbo"), Line::Unreadable)]
    #[case::json_cut_before_the_status(r#"{"authority":"orders","bytes_rec"#, Line::Unreadable)]
    #[case::start_lost(&TEXT[40..], Line::Unreadable)]
    #[case::json_start_lost(&JSON[100..], Line::Unreadable)]
    #[case::wrapped(&serde_json::json!({"log": TEXT}).to_string(), Line::Unreadable)]
    #[case::json_wrapped(&serde_json::json!({"log": JSON}).to_string(), Line::Unreadable)]
    #[case::own_format(r#"{"response_code":200,"method":"GET","path":"/"}"#, Line::Unreadable)]
    fn what_is_no_entry(#[case] line: &str, #[case] wanted: Line) {
        assert_eq!(parse(line), wanted);
    }

    #[test]
    fn an_endless_line_is_passed_over() {
        let log = format!("{}\n{TEXT}", "x".repeat(3 << 20));
        let mut seen = Vec::new();
        read(log.as_bytes(), |number, line| {
            seen.push((number, line == Line::Other));
            Ok(())
        })
        .unwrap();
        assert_eq!(seen, [(1, true), (2, false)]);
    }
}
