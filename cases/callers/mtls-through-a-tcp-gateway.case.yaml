description: mTLS that is meant for a TCP gateway ends at the sidecar behind it, which needs the gateway's account to be accepted.
mesh: {enableAutoMtls: false}
workloads:
  edge: {kind: gateway, ports: {9000: tcp, 9001: tcp}}
  orders: {}
  twin: {serviceAccount: edge}
requests:
- {from: shop/web, via: "edge:9000", to: orders, expect: {verdict: refused, at: shop/web}}
- {from: shop/web, via: "edge:9001", to: twin, expect: allow}
---
apiVersion: networking.istio.io/v1
kind: DestinationRule
metadata: {name: edge}
spec:
  host: edge
  trafficPolicy: {tls: {mode: ISTIO_MUTUAL}}
