description: A DestinationRule with SIMPLE sends ordinary TLS, for which a sidecar's HTTP port has no chain.
workloads: {client: {}, simple: {}, mesh-tls: {}}
requests:
- {from: client, to: simple, expect: {verdict: refused, status: 503, at: simple}}
- {from: client, to: mesh-tls, expect: allow}
---
apiVersion: networking.istio.io/v1
kind: DestinationRule
metadata: {name: simple}
spec:
  host: simple
  trafficPolicy: {tls: {mode: SIMPLE}}
---
apiVersion: networking.istio.io/v1
kind: DestinationRule
metadata: {name: mesh-tls}
spec:
  host: mesh-tls
  trafficPolicy: {tls: {mode: ISTIO_MUTUAL}}
