//! The rig loads `source_ip` where Istio writes `direct_remote_ip`, because only the former obeys
//! a PROXY header. That is sound only while the two agree on real peers.

use rstest::rstest;

use super::*;

/// Sources in and around 127.0.5.0/24, and whether each is in it.
const SOURCES: [([u8; 4], bool); 5] = [
    ([127, 0, 5, 0], true),
    ([127, 0, 5, 255], true),
    ([127, 0, 4, 255], false),
    ([127, 0, 6, 0], false),
    ([127, 0, 0, 1], false),
];

fn rules(principal: &str) -> Value {
    let block = json!({"address_prefix": "127.0.5.0", "prefix_len": 24});
    json!({"policies": {"p": {"permissions": [{"any": true}], "principals": [{principal: block}]}}})
}

async fn entry_listener_of(filters: &[Value]) -> Envoy {
    let launcher = Launcher::prepare(&Spec::Binary(binary().await)).await.unwrap();
    launcher.start(&bootstrap_with(json!({"filter_chains": [{"filters": filters}]}))).await.unwrap()
}

#[rstest]
#[cfg_attr(not(target_os = "linux"), ignore = "only Linux routes all of 127.0.0.0/8")]
#[tokio::test]
async fn on_http(#[values("source_ip", "direct_remote_ip")] principal: &str) {
    let rbac = typed("filters.http.rbac.v3.RBAC", json!({"rules": rules(principal)}));
    let envoy = entry_listener_of(&[http("t", &[rbac], "served")]).await;
    for (source, inside) in SOURCES {
        // Neither principal may believe a forwarded address.
        for claim in ["", "x-forwarded-for: 127.0.5.9\r\n", "x-forwarded-for: 127.0.9.9\r\n"] {
            let request = format!("GET / HTTP/1.1\r\nhost: a\r\nconnection: close\r\n{claim}\r\n");
            let body = if inside { "served" } else { "RBAC: access denied" };
            let reply = exchange(source.into(), envoy.entry_address(), &request, body).await;
            assert!(reply.ends_with(body), "{source:?} {claim}: {reply}");
        }
    }
}

#[rstest]
#[cfg_attr(not(target_os = "linux"), ignore = "only Linux routes all of 127.0.0.0/8")]
#[tokio::test]
async fn on_tcp(#[values("source_ip", "direct_remote_ip")] principal: &str) {
    let config = json!({"stat_prefix": "http.t", "rules": rules(principal)});
    let envoy = entry_listener_of(&[typed("filters.network.rbac.v3.RBAC", config), echo()]).await;
    for (source, inside) in SOURCES {
        let reply = exchange(source.into(), envoy.entry_address(), "ping", "ping").await;
        assert_eq!(reply, if inside { "ping" } else { "" }, "{source:?}");
    }
    // A closed connection alone does not show that RBAC closed it.
    let denied = envoy.counters("http.t.rbac.denied").await.unwrap();
    assert_eq!(denied, [("http.t.rbac.denied".to_owned(), 3)]);
}
