//! The entries of `requests`.

use super::{checked, headers, refuse_omitted};
use crate::input::case::checks::check_versions;
use crate::input::case::{
    Exception, Expectation, ExpectedVerdict, Matrix, RequestKeys, check_host, check_ip,
    check_method, check_name, check_path, check_sni,
};
use crate::input::yaml::Cursor;
use crate::model::source::Spanned;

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
];

/// `budget` is how many more headers the case's lists may multiply into.
pub(super) fn matrix(entry: Cursor, budget: &mut usize) -> Matrix {
    let errors = entry.reader.error_count();
    entry.required().only(&[KEYS, &["except"]].concat());
    if entry.reader.error_count() == errors {
        entry.get("from").required();
        entry.get("to").required();
    }
    Matrix {
        keys: keys(entry, budget),
        expect: expectation(entry.get("expect")),
        except: entry
            .get("except")
            .one_or_many()
            .filter_map(|item| exception(item, budget))
            .collect(),
        span: entry.span(),
    }
}

fn exception(entry: Cursor, budget: &mut usize) -> Option<Exception> {
    entry.only(&[KEYS, &["envoy", "istio"]].concat());
    Some(Exception {
        keys: keys(entry, budget),
        envoy: values(entry.get("envoy"), |range| checked(range, check_versions)),
        istio: values(entry.get("istio"), |range| checked(range, check_versions)),
        expect: expectation(entry.get("expect").required().present()?)?,
        span: entry.span(),
    })
}

/// One value or a list of them. An empty list would multiply the matrix down to nothing.
pub(super) fn choices(key: Cursor<'_>) -> impl Iterator<Item = Cursor<'_>> {
    if key.is_list() && key.list().len() == 0 {
        let message = format!("{} is an empty list", crate::model::source::quoted(key.name));
        key.report_with(message, "give it a value, or remove it");
    }
    key.one_or_many()
}

fn values<T>(key: Cursor, read: impl Fn(Cursor) -> Option<T>) -> Vec<T> {
    choices(key).filter_map(|choice| read(choice.required())).collect()
}

fn keys(entry: Cursor, budget: &mut usize) -> RequestKeys {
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
        authorizer: values(entry.get("authorizer"), |reply| reply.keyword()),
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
    };
    if expectation == Expectation::default() && item.reader.error_count() == errors {
        item.report_with("`expect` asks nothing", "give it a `verdict`, or remove it");
    }
    if expectation.policy == Some(None) && expectation.rule.is_some() {
        item.get("rule").report("`rule` cannot go with `policy: none`");
    }
    Some(item.spanned(expectation))
}
