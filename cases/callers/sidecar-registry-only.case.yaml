description: A Sidecar's scope blocks calls only together with REGISTRY_ONLY, which a Sidecar can set for its own callers.
workloads: {confined: {}, scoped: {}, listed: {}, unlisted: {ports: {8080: http, 5432: tcp}}}
requests:
- {from: [confined, scoped], to: listed, expect: allow}
- {from: scoped, to: ["unlisted:8080", "unlisted:5432"], expect: allow}
- {from: confined, to: "unlisted:8080", expect: {verdict: refused, status: 502, at: confined}}
- {from: confined, to: "unlisted:5432", expect: {verdict: refused, at: confined}}
---
apiVersion: networking.istio.io/v1
kind: Sidecar
metadata: {name: confined}
spec:
  workloadSelector: {labels: {app: confined}}
  outboundTrafficPolicy: {mode: REGISTRY_ONLY}
  egress: [{hosts: [./listed.default.svc.cluster.local]}]
---
apiVersion: networking.istio.io/v1
kind: Sidecar
metadata: {name: scoped}
spec:
  workloadSelector: {labels: {app: scoped}}
  egress: [{hosts: [./listed.default.svc.cluster.local]}]
