//! The values for which istiod rejects a mesh config. See `ValidateMeshConfig` in
//! istio/pkg/config/validation/agent/validation.go.

use std::net::IpAddr;
use std::time::Duration;

use super::values::{duration, is_dns_name};
use crate::input::yaml::Cursor;
use crate::model::source::Span;

/// The place of a value that istiod rejects, within a setting.
type Check = fn(Cursor) -> Option<Span>;

const CHECKS: [(&str, Check); 18] = [
    ("trustDomain", trust_domain),
    ("trustDomainAliases", |list| list.one_or_many().find_map(trust_domain)),
    ("proxyListenPort", port),
    ("connectTimeout", |item| {
        unless(item, |text| millis(text).is_some_and(|ms| (1..=3_600_000).contains(&ms)))
    }),
    ("protocolDetectionTimeout", |item| unless(item, |text| millis(text).is_some())),
    ("meshMTLS", |tls| tls.field("ecdhCurves").one_or_many().next().map(Cursor::span)),
    ("serviceSettings", |list| {
        let mut hosts = list.one_or_many().flat_map(|item| item.get("hosts").one_or_many());
        hosts.find_map(|host| unless(host, is_wildcard_domain))
    }),
    ("localityLbSetting", locality),
    ("defaultConfig.drainDuration", |item| {
        unless(item, |text| millis(text).is_some_and(|ms| ms > 0 && ms % 1000 == 0))
    }),
    ("defaultConfig.proxyAdminPort", port),
    ("defaultConfig.statusPort", port),
    ("defaultConfig.discoveryAddress", |item| unless(item, is_address)),
    ("defaultConfig.statsdUdpAddress", optional_address),
    ("defaultConfig.envoyMetricsService.address", optional_address),
    ("defaultConfig.envoyAccessLogService.address", optional_address),
    ("defaultConfig.tracing.zipkin.address", collector),
    ("defaultConfig.tracing.datadog.address", collector),
    ("defaultConfig.tracing.lightstep.address", |item| unless(item, is_address)),
];

/// Each checked setting that `mesh` has, and the place of its invalid value if it has one.
pub(super) fn validate(mesh: Cursor) -> Vec<(&'static str, Option<Span>)> {
    let checked = |(path, check): (&'static str, Check)| {
        let setting = path.split('.').fold(mesh, Cursor::field).present()?;
        Some((path, check(setting)))
    };
    CHECKS.into_iter().filter_map(checked).collect()
}

fn unless(item: Cursor, is_valid: impl Fn(&str) -> bool) -> Option<Span> {
    item.as_text().filter(|text| !is_valid(text)).map(|_| item.span())
}

fn trust_domain(item: Cursor) -> Option<Span> {
    unless(item, is_domain)
}

fn port(item: Cursor) -> Option<Span> {
    unless(item, is_port)
}

fn optional_address(item: Cursor) -> Option<Span> {
    unless(item, |text| text.is_empty() || is_address(text))
}

fn collector(item: Cursor) -> Option<Span> {
    unless(item, |text| is_address(&text.replacen("$(HOST_IP)", "127.0.0.1", 1)))
}

fn locality(setting: Cursor) -> Option<Span> {
    let list = |key| Vec::from_iter(setting.get(key).one_or_many());
    let (shares, failovers) = (list("distribute"), list("failover"));
    let is_bad_share = |share: &&Cursor| {
        let weights = share.get("to").entries().map(|weight| weight.as_text()?.parse::<u8>().ok());
        let total = weights.map(|weight| weight.filter(|weight| *weight > 0).map(u64::from));
        !failovers.is_empty() || total.sum::<Option<u64>>() != Some(100)
    };
    let is_bad_failover = |failover: &&Cursor| {
        let [from, to] = ["from", "to"].map(|key| failover.get(key).as_text().unwrap_or_default());
        from == to || [from, to].iter().any(|region| region.contains(['/', '*']))
    };
    let found = shares.iter().find(is_bad_share).or(failovers.iter().find(is_bad_failover));
    found.map(|item| item.span())
}

/// A duration, if it is a whole number of milliseconds.
fn millis(text: &str) -> Option<u128> {
    let is_whole = |duration: &Duration| duration.subsec_nanos().is_multiple_of(1_000_000);
    duration(text).filter(is_whole).map(|duration| duration.as_millis())
}

fn is_port(text: &str) -> bool {
    text.parse::<u16>().is_ok_and(|port| port > 0)
}

fn is_domain(text: &str) -> bool {
    let name = text.strip_suffix('.').unwrap_or(text);
    is_dns_name(&name.to_ascii_lowercase()) && name.split('.').all(|label| label.len() <= 63)
}

fn is_wildcard_domain(text: &str) -> bool {
    is_domain(&text.strip_prefix('*').map_or(text.to_owned(), |rest| format!("x{rest}")))
}

/// `HOST:PORT`.
fn is_address(text: &str) -> bool {
    text.rsplit_once(':').is_some_and(|(host, port)| {
        let in_brackets = host.strip_prefix('[').and_then(|host| host.strip_suffix(']'));
        is_port(port) && in_brackets.map_or(is_domain(host), |ip| ip.parse::<IpAddr>().is_ok())
    })
}
