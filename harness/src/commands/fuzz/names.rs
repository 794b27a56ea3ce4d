//! The few names that everything is made of, chosen to be prefixes and suffixes of one another.

pub(super) const NAMESPACES: &[&str] =
    &["shop", "shop", "shop-dev", "myshop", "sa", "istio-system"];
pub(super) const ACCOUNTS: &[&str] = &["web", "web-2", "web.a", "webxa", "default", "ns"];
pub(super) const DOMAINS: &[&str] = &["cluster.local", "td1", "td1.example", "old-td1"];
pub(super) const METHODS: &[&str] = &["GET", "GET", "POST", "PUT", "DELETE", "HEAD", "OPTIONS"];
pub(super) const ODD_METHODS: &[&str] = &["get", "GETS", "PURGE", "M-SEARCH", "QUERY", "TRACE"];
pub(super) const SEGMENTS: &[&str] =
    &["admin", "admin", "api", "v1", "Admin", "a.txt", "u@x", "a%20b", "shop.Cart", "~x"];
pub(super) const HOSTS: &[&str] =
    &["shop.example.test", "api.shop.example.test", "example.test", "orders"];
pub(super) const V4: &[&str] = &["10.1.2.3", "10.1.2.4", "10.1.3.0", "192.0.2.10", "203.0.113.255"];
pub(super) const V6: &[&str] = &["2001:db8::1", "2001:db8:1::ff", "fd00::2"];

pub(super) const HEADER_NAMES: &[&str] =
    &["x-role", "x-role", "x_role", "x-user", "user-agent", "accept", "cookie", "referer"];
pub(super) const HEADER_VALUES: &[&str] = &["admin", "guest", "admin,guest", "Admin", "a b", "a*b"];
/// Headers that a proxy adds, rewrites or removes, each with a value that it may have.
pub(super) const PROXY_HEADERS: &[(&str, &str)] = &[
    ("x-forwarded-proto", "http"),
    ("x-forwarded-proto", "https"),
    ("x-forwarded-for", "10.1.2.3"),
    ("x-forwarded-host", "example.test"),
    ("x-forwarded-port", "443"),
    ("x-forwarded-client-cert", "URI=spiffe://cluster.local/ns/shop/sa/web"),
    ("x-envoy-external-address", "10.1.2.3"),
    ("x-envoy-internal", "true"),
    ("x-envoy-original-path", "/admin"),
    ("x-envoy-retry-on", "5xx"),
    ("x-envoy-upstream-stream-duration-ms", "60000"),
    ("referer", "https://example.test/a"),
    ("content-type", "application/grpc"),
    ("authorization", "Basic YTpi"),
];

pub(super) const ISSUERS: &[&str] =
    &["https://id.example.test", "https://id.example.test/b", "idp"];
pub(super) const SUBJECTS: &[&str] = &["alice", "alice", "alice2", "team/bob", "*"];
pub(super) const AUDIENCES: &[&str] = &["shop", "https://shop/", "admin"];
pub(super) const GROUPS: &[&str] = &["admin", "admins", "dev", "read write"];
pub(super) const PROVIDERS: &[&str] = &["by-http", "by-grpc"];
