//! Swapping configuration, and reading its effects.

use rstest::rstest;

use super::*;
use crate::model::FaultKind;

async fn serve(envoy: &mut Envoy, stat_prefix: &str, body: &str) {
    let listener = internal_listener("app", &[http(stat_prefix, &[], body)]);
    envoy.apply(&[internal_cluster("inside", "app")], &[listener]).await.unwrap();
    let request = "GET /path HTTP/1.1\r\nhost: a\r\n\r\n";
    let reply = exchange(Ipv4Addr::LOCALHOST, envoy.entry_address(), request, body).await;
    assert!(reply.ends_with(body), "{reply}");
}

#[tokio::test]
async fn each_update_serves_at_once_and_logs_in_order() {
    let mut envoy = launcher().await.start(&bootstrap()).await.unwrap();
    assert!(envoy.info().build.contains(&format!("/{}/", envoy.info().version)));
    assert!(envoy.entry_address().ip().is_loopback());
    let mut log = envoy.take_log();

    let mut expected = String::new();
    for round in 0..50 {
        serve(&mut envoy, "t", &format!("round-{round}.")).await;
        expected += &format!("round-{round}. /path\n");
    }
    let mut lines = Vec::new();
    while lines.len() < expected.len() {
        lines.extend(tokio::time::timeout(WAIT, log.recv()).await.unwrap().unwrap());
    }
    assert_eq!(String::from_utf8(lines).unwrap(), expected);

    assert_eq!(envoy.exit_fault().await, None);
    drop(envoy);
    assert_eq!(tokio::time::timeout(WAIT, log.recv()).await.unwrap(), None);
}

#[tokio::test]
async fn counters_are_chosen_by_a_literal_prefix_and_keep_their_zeros() {
    let mut envoy = launcher().await.start(&bootstrap()).await.unwrap();
    serve(&mut envoy, "t1 a; +[é&", "body").await;

    let counters = envoy.counters("http.t1 a; +[é&.downstream_rq_").await.unwrap();

    assert!(counters.contains(&("http.t1 a; +[é&.downstream_rq_2xx".into(), 1)), "{counters:?}");
    assert!(counters.contains(&("http.t1 a; +[é&.downstream_rq_5xx".into(), 0)));
    assert_eq!(envoy.counters("http.t.").await.unwrap(), []);
    assert_eq!(envoy.counters("t1").await.unwrap(), []);
}

#[tokio::test]
async fn an_update_of_megabytes_loads() {
    let mut envoy = launcher().await.start(&bootstrap()).await.unwrap();
    let mut listener = internal_listener("app", &[echo()]);
    listener["metadata"] = json!({"filter_metadata": {"a": {"padding": "x".repeat(3 << 20)}}});
    envoy.apply(&[internal_cluster("inside", "app")], &[listener]).await.unwrap();
    assert_eq!(exchange(Ipv4Addr::LOCALHOST, envoy.entry_address(), "ping", "ping").await, "ping");
}

/// A listener with a private key, and that key.
fn tls_listener() -> (Value, String) {
    let minted = rcgen::generate_simple_self_signed(["a".to_owned()]).unwrap();
    let key = minted.signing_key.serialize_pem();
    let tls = json!({"common_tls_context": {"tls_certificates": [{
        "certificate_chain": {"inline_string": minted.cert.pem()},
        "private_key": {"inline_string": key},
    }]}});
    let mut listener = internal_listener("tls", &[echo()]);
    listener["filter_chains"][0]["transport_socket"] =
        typed("transport_sockets.tls.v3.DownstreamTlsContext", tls);
    (listener, key)
}

fn assert_explains(message: &str, reason: &str, key: &str) {
    assert!(message.contains(reason), "{message}");
    assert!(!message.contains('\n') && !message.contains("BEGIN"), "{message}");
    assert!(key.lines().all(|line| !message.contains(line)), "{message}");
}

fn rbac_chain(config: Value) -> Value {
    json!({"filters": [typed("filters.network.rbac.v3.RBAC", config), echo()]})
}

#[rstest]
#[case::misspelt_rules("default_filter_chain", rbac_chain(json!({"stat_prefix": "a", "rulez": {}})), "rulez")]
#[case::invalid_filter("default_filter_chain", rbac_chain(json!({})), "StatPrefix")]
#[case::unknown_type("listener_filters", json!([typed("Nope", json!({}))]), "extensions.Nope")]
#[case::echoed_as_json("tcp_backlog_size", json!("many"), "tcp_backlog_size")]
#[case::echoed_as_proto("max_connections_to_accept_per_socket_event", json!(0), "greater than 0")]
#[tokio::test]
async fn a_rejection_gives_the_reason_but_no_key_and_envoy_carries_on(
    #[case] field: &str,
    #[case] value: Value,
    #[case] reason: &str,
) {
    let mut envoy = launcher().await.start(&bootstrap()).await.unwrap();
    let (mut listener, key) = tls_listener();
    listener[field] = value;

    for body in ["first", "second"] {
        let fault = envoy.apply(&[], &[listener.clone()]).await.unwrap_err();
        assert_eq!(fault.kind, FaultKind::Rejected);
        assert_explains(&fault.message, reason, &key);
        serve(&mut envoy, "t", body).await;
    }
}

#[tokio::test]
async fn clusters_are_sent_again_after_a_rejection() {
    let mut envoy = launcher().await.start(&bootstrap()).await.unwrap();
    serve(&mut envoy, "t", "before").await;
    let bad = [json!({"name": "bad", "type": "EDS"})];
    for _ in 0..2 {
        let fault = envoy.apply(&bad, &[] as &[Value]).await.unwrap_err();
        assert_eq!(fault.kind, FaultKind::Rejected);
        assert!(fault.message.contains("bad"), "{fault}");
    }
    serve(&mut envoy, "t", "after").await;
}

#[rstest]
#[case::echoed_as_json("tcp_backlog_size", json!("many"), "tcp_backlog_size")]
#[case::echoed_as_proto("max_connections_to_accept_per_socket_event", json!(0), "greater than 0")]
#[tokio::test]
async fn a_bad_bootstrap_gives_the_reason_but_no_key(
    #[case] field: &str,
    #[case] value: Value,
    #[case] reason: &str,
) {
    let (listener, key) = tls_listener();
    let listener = json!({"filter_chains": listener["filter_chains"], field: value});
    let fault = launcher().await.start(&bootstrap_with(listener)).await.err().unwrap();
    assert_eq!(fault.kind, FaultKind::Unavailable);
    assert_explains(&fault.message, reason, &key);
    assert!(fault.message.contains("exit status: 1"), "{fault}");
}
