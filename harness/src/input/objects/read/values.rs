//! The syntax of single values.

use std::net::IpAddr;
use std::time::Duration;

/// A namespace's name, by RFC 1123.
pub(crate) fn is_dns_label(text: &str) -> bool {
    text.len() <= 63 && !text.contains('.') && is_dns_name(text)
}

/// An object's name, by RFC 1123.
pub(crate) fn is_dns_name(text: &str) -> bool {
    let is_part = |part: &str| {
        !part.is_empty()
            && part.trim_matches('-') == part
            && part.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-'))
    };
    text.len() <= 253 && text.split('.').all(is_part)
}

fn is_digits(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit())
}

pub(super) fn is_port(text: &str) -> bool {
    is_digits(text) && text.parse::<u16>().is_ok()
}

/// An address, or a CIDR block whose host bits may be set.
pub(super) fn is_ip_block(text: &str) -> bool {
    let (address, bits) = text.split_once('/').unwrap_or((text, "0"));
    let Ok(address) = address.parse::<IpAddr>() else { return false };
    let most = if address.is_ipv4() { 32 } else { 128 };
    bits.parse::<u8>().is_ok_and(|count| count <= most && count.to_string() == bits)
}

pub(super) fn is_http_url(text: &str) -> bool {
    let Some((scheme, rest)) = text.split_once("://") else { return false };
    let authority = rest.split(['/', '?', '#']).next().unwrap_or_default();
    let host = authority.rsplit('@').next().unwrap_or_default();
    let port = host.rsplit(']').next().and_then(|rest| rest.rsplit_once(':')).map(|(_, port)| port);
    ["http", "https"].iter().any(|known| scheme.eq_ignore_ascii_case(known))
        && !text.contains(char::is_control)
        && !host.contains([' ', '{', '}', '\\', '^', '`', '|'])
        && port.is_none_or(|port| port.is_empty() || is_digits(port))
}

/// A duration as Go writes it, such as `0.5s` or `1m30s`.
pub(super) fn duration(text: &str) -> Option<Duration> {
    if text == "0" {
        return Some(Duration::ZERO);
    }
    let in_number = |c: char| c.is_ascii_digit() || c == '.';
    let (mut rest, mut nanos) = (text, 0.0);
    loop {
        let (number, tail) = rest.split_at(rest.find(|c| !in_number(c))?);
        let (unit, tail) = tail.split_at(tail.find(in_number).unwrap_or(tail.len()));
        let scale = match unit {
            "ns" => 1.0,
            "us" | "\u{b5}s" => 1e3,
            "ms" => 1e6,
            "s" => 1e9,
            "m" => 6e10,
            "h" => 3.6e12,
            _ => return None,
        };
        nanos += (number.parse::<f64>().ok()? * scale).round();
        if tail.is_empty() {
            return (nanos < i64::MAX as f64).then(|| Duration::from_nanos(nanos as u64));
        }
        rest = tail;
    }
}
