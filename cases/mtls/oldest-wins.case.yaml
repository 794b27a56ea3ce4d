description: Of two policies on one level the older counts, and the name breaks a tie.
workloads:
  by-age: {namespace: shop}
  by-name: {namespace: bank}
  by-workload: {namespace: lab}
requests:
- {from: unmeshed, to: by-age, expect: allow}
- {from: unmeshed, to: [by-name, by-workload], expect: refused}
---
apiVersion: security.istio.io/v1
kind: PeerAuthentication
metadata: {name: a-newer, namespace: shop, creationTimestamp: "2025-01-01T00:00:00Z"}
spec:
  mtls: {mode: STRICT}
---
apiVersion: security.istio.io/v1
kind: PeerAuthentication
metadata: {name: b-older, namespace: shop, creationTimestamp: "2024-01-01T00:00:00Z"}
spec:
  mtls: {mode: PERMISSIVE}
---
apiVersion: security.istio.io/v1
kind: PeerAuthentication
metadata: {name: b, namespace: bank, creationTimestamp: "2024-01-01T00:00:00Z"}
spec:
  mtls: {mode: PERMISSIVE}
---
apiVersion: security.istio.io/v1
kind: PeerAuthentication
metadata: {name: a, namespace: bank, creationTimestamp: "2024-01-01T00:00:00Z"}
spec:
  mtls: {mode: STRICT}
---
apiVersion: security.istio.io/v1
kind: PeerAuthentication
metadata: {name: a-newer, namespace: lab, creationTimestamp: "2025-01-01T00:00:00Z"}
spec:
  selector: {matchLabels: {app: by-workload}}
  mtls: {mode: PERMISSIVE}
---
apiVersion: security.istio.io/v1
kind: PeerAuthentication
metadata: {name: b-older, namespace: lab, creationTimestamp: "2024-01-01T00:00:00Z"}
spec:
  selector: {matchLabels: {app: by-workload}}
  mtls: {mode: STRICT}
