description: DestinationRules for one host are merged, so a later one's TLS counts when the first has no traffic policy.
namespace: shop
workloads: {merged: {}, first-wins: {}}
requests:
- {from: shop/web, to: merged, expect: refused}
- {from: shop/web, to: first-wins, expect: allow}
---
apiVersion: security.istio.io/v1
kind: PeerAuthentication
metadata: {name: default}
spec: {mtls: {mode: STRICT}}
---
apiVersion: networking.istio.io/v1
kind: DestinationRule
metadata: {name: a-subsets, creationTimestamp: "2026-01-01T00:00:00Z"}
spec: {host: merged, subsets: [{name: v1, labels: {version: v1}}]}
---
apiVersion: networking.istio.io/v1
kind: DestinationRule
metadata: {name: b-plain, creationTimestamp: "2026-01-02T00:00:00Z"}
spec: {host: merged, trafficPolicy: {tls: {mode: DISABLE}}}
---
apiVersion: networking.istio.io/v1
kind: DestinationRule
metadata: {name: c-balancer, creationTimestamp: "2026-01-03T00:00:00Z"}
spec: {host: first-wins, trafficPolicy: {loadBalancer: {simple: RANDOM}}}
---
apiVersion: networking.istio.io/v1
kind: DestinationRule
metadata: {name: d-plain, creationTimestamp: "2026-01-04T00:00:00Z"}
spec: {host: first-wins, trafficPolicy: {tls: {mode: DISABLE}}}
