//! What a request may hold, whether it comes from a case file or from the command line.

use std::net::IpAddr;

use rustls_pki_types::DnsName;
use semver::VersionReq;

use crate::model::source::quoted;
use crate::model::{Credentials, Text};

/// Names with a meaning of their own in `from`, `to` and `token`.
pub(crate) const RESERVED: [&str; 4] = ["none", "anyone", "everywhere", "unmeshed"];

/// These headers frame the message or control the connection, so a probe that set one would not
/// arrive as written.
const FRAMING_HEADERS: &[&str] = &[
    "content-length",
    "transfer-encoding",
    "connection",
    "upgrade",
    "keep-alive",
    "proxy-connection",
    "te",
    "expect",
];

/// A line break would end the line on HTTP/1.1, and so send a different request.
fn one_line(what: &str, text: &str) -> Result<Text, String> {
    if text.contains(['\r', '\n', '\0']) {
        return Err(format!("{what} cannot contain a line break or a NUL"));
    }
    Ok(text.into())
}

pub(crate) fn check_method(text: &str) -> Result<Text, String> {
    let method = one_line("a method", text)?;
    if text.is_empty() || text.contains([' ', '\t']) {
        return Err(format!("a method is one word, not {}", quoted(text)));
    }
    // It has no path and opens a tunnel, so no probe could send it as a client does.
    if text == "CONNECT" {
        return Err("the method CONNECT is not supported".into());
    }
    Ok(method)
}

pub(crate) fn check_path(text: &str) -> Result<Text, String> {
    if !text.starts_with('/') {
        let path = Credentials::default().masked_path(text);
        return Err(format!("the path {} must start with `/`", quoted(&path)));
    }
    one_line("a path", text)
}

pub(crate) fn check_host(text: &str) -> Result<Text, String> {
    if text.is_empty() {
        return Err("a host cannot be empty".into());
    }
    one_line("a host", text)
}

/// The name in lower case.
pub(crate) fn check_header_name(text: &str) -> Result<Text, String> {
    let name = text.to_ascii_lowercase();
    let in_token = |c: char| c.is_ascii_alphanumeric() || "!#$%&'*+-.^_`|~".contains(c);
    match name.as_str() {
        "host" | ":authority" => Err(format!("set {} with `host`, not as a header", quoted(text))),
        ":method" | ":path" => {
            Err(format!("set {} with `{}`, not as a header", quoted(text), &name[1..]))
        }
        _ if name.is_empty() || !name.chars().all(in_token) => {
            Err(format!("{} is not a header name", quoted(text)))
        }
        _ if FRAMING_HEADERS.contains(&&*name) => {
            Err(format!("the header {} belongs to the connection, and cannot be set", quoted(text)))
        }
        _ => Ok(name.into()),
    }
}

pub(crate) fn check_header_value(text: &str) -> Result<Text, String> {
    let value = one_line("a header", text)?;
    // HTTP/1.1 would trim it and HTTP/2 forbids it.
    if text.trim_matches([' ', '\t']) != text {
        return Err("a header's value cannot start or end with white space".into());
    }
    Ok(value)
}

/// A header as it is typed after a flag: `NAME: VALUE`.
pub(crate) fn check_header(text: &str) -> Result<(Text, Text), String> {
    // A pseudo-header's own colon is part of its name.
    let colon = text.match_indices(':').map(|(at, _)| at).find(|at| *at > 0);
    // Without a name, what comes before a colon may be part of a credential, and is not quoted.
    let colon = colon.filter(|at| !text[..*at].contains([' ', '=']));
    let colon = colon.ok_or("write a header as `NAME: VALUE`")?;
    let value = text[colon + 1..].trim_matches([' ', '\t']);
    Ok((check_header_name(&text[..colon])?, check_header_value(value)?))
}

/// RFC 6066 asks for a DNS name without a last dot. An empty one sends none.
pub(crate) fn check_sni(text: &str) -> Result<Text, String> {
    if !text.is_empty() && (text.ends_with('.') || DnsName::try_from(text).is_err()) {
        let wanted = "write a DNS name, or `\"\"` for none";
        return Err(format!("{} is not a server name; {wanted}", quoted(text)));
    }
    Ok(text.into())
}

pub(crate) fn check_ip(text: &str) -> Result<IpAddr, String> {
    text.parse().map_err(|_| format!("{} is not an IP address", quoted(text)))
}

/// A value of `from`, `to`, `via` or `token`. Whether it names anything is decided later.
pub(crate) fn check_name(text: &str) -> Result<Text, String> {
    if text.is_empty() || !text.chars().all(|c| c.is_ascii_graphic()) {
        return Err(format!("{} is not a name", quoted(text)));
    }
    Ok(text.into())
}

/// Unlike in Cargo, a bare version means that version alone.
pub(super) fn check_versions(text: &str) -> Result<VersionReq, String> {
    let exact = |part: &str| {
        let bare = part.starts_with(|c: char| c.is_ascii_digit());
        format!("{}{part}", if bare { "=" } else { "" })
    };
    let parts: Vec<_> = text.split(',').map(str::trim).map(exact).collect();
    VersionReq::parse(&parts.join(", ")).map_err(|_| {
        format!("{} is not a version requirement such as `>=1.36, <1.38.2`", quoted(text))
    })
}
