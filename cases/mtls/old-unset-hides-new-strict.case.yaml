description: Policies on one level are not merged, so an old one with no mode hides a newer STRICT and its ports.
workloads:
  hidden: {labels: {old: present, new: present}, ports: {8080: http, 5432: tcp}}
  alone: {labels: {new: present}, ports: {8080: http, 5432: tcp}}
requests:
- {from: unmeshed, to: everywhere, expect: allow, except: [{to: alone, expect: refused}]}
---
apiVersion: security.istio.io/v1
kind: PeerAuthentication
metadata: {name: old, creationTimestamp: "2024-01-01T00:00:00Z"}
spec:
  selector: {matchLabels: {old: present}}
  mtls: {mode: UNSET}
---
apiVersion: security.istio.io/v1
kind: PeerAuthentication
metadata: {name: new, creationTimestamp: "2025-01-01T00:00:00Z"}
spec:
  selector: {matchLabels: {new: present}}
  mtls: {mode: STRICT}
  portLevelMtls: {5432: {mode: STRICT}}
