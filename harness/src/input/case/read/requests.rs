//! The entries of `requests`.

use super::{authorizers, checked, headers, refuse_omitted, report_key};
use crate::input::case::checks::check_versions;
use crate::input::case::{
    Exception, Expectation, ExpectedArrival, ExpectedHeader, ExpectedRequest, ExpectedVerdict,
    Matrix, RequestKeys, check_header_value, check_host, check_ip, check_method, check_name,
    check_path, check_sni,
};
use crate::input::yaml::Cursor;
use crate::model::AuthorizerReply;
use crate::model::source::{Spanned, quoted};

const KEYS: &[&str] = &[
    "from",
    "to",
    "via",
    "direct",
    "protocol",
    "method",
    "path",
    "host",
    "headers",
    "token",
    "ip",
    "sni",
    "cert",
    "authorizer",
    "expect",
];

const EXPECT: &[&str] = &[
    "verdict",
    "status",
    "grpcStatus",
    "policy",
    "rule",
    "dryRun",
    "audit",
    "authorizerCalled",
    "at",
    "reaches",
    "received",
];

/// `budget` is how many more headers the case's lists may multiply into.
pub(super) fn matrix(entry: Cursor, replies: &[AuthorizerReply], budget: &mut usize) -> Matrix {
    let errors = entry.reader.error_count();
    entry.required().only(&[KEYS, &["except"]].concat());
    if entry.reader.error_count() == errors {
        entry.get("from").required();
        if entry.get("to").is_written() || !entry.get("via").is_present() {
            entry.get("to").required();
        }
    }
    Matrix {
        keys: keys(entry, replies, budget),
        expect: expectation(entry.get("expect")),
        except: entry
            .get("except")
            .one_or_many()
            .filter_map(|item| exception(item, replies, budget))
            .collect(),
        span: entry.span(),
    }
}

fn exception(entry: Cursor, replies: &[AuthorizerReply], budget: &mut usize) -> Option<Exception> {
    entry.only(&[KEYS, &["envoy", "istio"]].concat());
    Some(Exception {
        keys: keys(entry, replies, budget),
        envoy: values(entry.get("envoy"), |range| checked(range, check_versions)),
        istio: values(entry.get("istio"), |range| checked(range, check_versions)),
        expect: expectation(entry.get("expect").required().present()?)?,
        span: entry.span(),
    })
}

/// One value or a list of them. An empty list would multiply the matrix down to nothing.
pub(super) fn choices(key: Cursor<'_>) -> impl Iterator<Item = Cursor<'_>> {
    if key.is_list() && key.list().len() == 0 {
        let message = format!("{} is an empty list", quoted(key.name));
        key.report_with(message, "give it a value, or remove it");
    }
    key.one_or_many()
}

fn values<T>(key: Cursor, read: impl Fn(Cursor) -> Option<T>) -> Vec<T> {
    choices(key).filter_map(|choice| read(choice.required())).collect()
}

fn keys(entry: Cursor, replies: &[AuthorizerReply], budget: &mut usize) -> RequestKeys {
    // These have a message of their own, or may be left empty.
    let others = ["from", "to", "expect", "headers"];
    let optional =
        entry.entries().filter(|key| KEYS.contains(&key.name) && !others.contains(&key.name));
    optional.for_each(refuse_omitted);
    let names = |key| values(entry.get(key), |name| Some(name.spanned(checked(name, check_name)?)));
    RequestKeys {
        from: names("from"),
        to: names("to"),
        via: names("via"),
        direct: values(entry.get("direct"), |direct| direct.boolean()),
        protocol: values(entry.get("protocol"), |protocol| protocol.keyword()),
        method: values(entry.get("method"), |method| checked(method, check_method)),
        path: values(entry.get("path"), |path| checked(path, check_path)),
        host: values(entry.get("host"), |host| checked(host, check_host)),
        headers: choices(entry.get("headers")).flat_map(|map| headers::sets(map, budget)).collect(),
        token: names("token"),
        ip: values(entry.get("ip"), |ip| checked(ip, check_ip)),
        sni: values(entry.get("sni"), |sni| checked(sni, check_sni)),
        cert: values(entry.get("cert"), |cert| cert.keyword()),
        authorizer: values(entry.get("authorizer"), |reply| authorizers::named(reply, replies)),
    }
}

fn verdict(item: Cursor) -> Option<ExpectedVerdict> {
    let blocked = (item.as_text() == Some("blocked")).then_some(ExpectedVerdict::Blocked);
    item.word_or(&["blocked"]).map(ExpectedVerdict::Is).or(blocked)
}

fn expectation(item: Cursor) -> Option<Spanned<Expectation>> {
    if item.is_written() && !item.is_present() {
        item.report_with("`expect` lacks a value", "give it a verdict, or remove it");
    }
    if !item.present()?.is_map() {
        return Some(
            item.spanned(Expectation { verdict: verdict(item), ..Expectation::default() }),
        );
    }
    let errors = item.reader.error_count();
    item.only(EXPECT).entries().for_each(|field| _ = field.required());
    let expectation = Expectation {
        verdict: verdict(item.get("verdict")),
        status: item.get("status").number(100..=599),
        grpc_status: item.get("grpcStatus").number(0..=16),
        policy: checked(item.get("policy"), check_name)
            .map(|name| Some(name).filter(|name| &**name != "none")),
        rule: item.get("rule").number(0..=u16::MAX.into()),
        dry_run: item.get("dryRun").keyword(),
        audit: item.get("audit").boolean(),
        authorizer_called: item.get("authorizerCalled").boolean(),
        at: checked(item.get("at"), check_name),
        reaches: checked(item.get("reaches"), check_name)
            .map(|written| ExpectedArrival { written, resolved: None }),
        received: item.get("received").present().map(received),
    };
    if expectation == Expectation::default() && item.reader.error_count() == errors {
        item.report_with("`expect` asks nothing", "give it a `verdict`, or remove it");
    }
    if expectation.policy == Some(None) && expectation.rule.is_some() {
        item.get("rule").report("`rule` cannot go with `policy: none`");
    }
    Some(item.spanned(expectation))
}

fn received(item: Cursor) -> ExpectedRequest {
    let errors = item.reader.error_count();
    item.only(&["path", "host", "headers"]).entries().for_each(|field| _ = field.required());
    let header = |header: Cursor| {
        if !header.name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_.".contains(&byte)) {
            let message = format!("{} cannot be watched for", header.quoted_key());
            report_key(header, message, "use a name of letters, digits, `-`, `_` and `.`");
        }
        let wanted = match header.required().is_map() {
            true => ExpectedHeader::Present(
                header.only(&["present"]).get("present").required().boolean()?,
            ),
            false => ExpectedHeader::Is(checked(header, check_header_value)?),
        };
        Some((header.name.to_ascii_lowercase().into(), wanted))
    };
    let expected = ExpectedRequest {
        path: item.get("path").text().map(Into::into),
        host: checked(item.get("host"), check_host),
        headers: item.get("headers").unique().entries().filter_map(header).collect(),
    };
    if expected == ExpectedRequest::default() && item.reader.error_count() == errors {
        item.report_with("`received` asks nothing", "give it a `path`, a `host` or `headers`");
    }
    expected
}
