order: 6
title: What an egress gateway can see
steps:
- title: Passthrough
  case: 1-passthrough.case.yaml
  say: |
    `web` and `billing` open their own TLS connections to api.vendor.test. The gateway
    `egress` is in PASSTHROUGH mode: it forwards the bytes and decrypts nothing.
  ask: [verdict]
  then: |
    The gateway takes part in no handshake, so it sees no certificate and no principal.
    This policy lets nobody out.
- title: The server name
  case: 2-sni.case.yaml
  say: |
    A passthrough gateway can read one thing: the server name (SNI) in the caller's
    first TLS message. The third request writes a name of its own choosing there.
    The fourth does not go by the gateway.
  ask: [verdict]
  then: |
    The rule checks a name that the caller writes. Whether a forged name reaches another
    server is then up to the gateway's route. And only the network, by a NetworkPolicy
    or a firewall, can make callers use the gateway at all.
- title: ISTIO_MUTUAL
  case: 3-istio-mutual.case.yaml
  say: |
    The gateway's server is now ISTIO_MUTUAL, and the sidecars wrap the applications' TLS
    in Istio's mTLS on the way there.
  ask: [verdict]
  then: |
    The gateway takes off the outer layer and learns who calls. The GET is inside the
    inner one, so this is still a TCP chain, and the rule with `methods` is dropped.
- title: TLS origination
  case: 4-origination.case.yaml
  say: |
    The applications now send plain HTTP. It travels in Istio's mTLS to the gateway,
    which starts the TLS to the vendor itself. The policy is the same.
  ask: [verdict]
  then: |
    Only now can one rule name both the caller and the method. The price is that the
    gateway reads the traffic.
