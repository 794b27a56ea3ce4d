description: A gateway ignores PeerAuthentication, so it carries plaintext callers into a STRICT mesh.
workloads:
  door: {kind: gateway, ports: {80: http, 5432: tcp}}
  web: {ports: {8080: http, 5432: tcp}}
requests:
- {from: unmeshed, via: "door:80", to: "web:8080", expect: allow}
- {from: unmeshed, via: "door:5432", to: "web:5432", expect: allow}
- {from: unmeshed, to: ["web:8080", "web:5432"], expect: refused}
---
apiVersion: security.istio.io/v1
kind: PeerAuthentication
metadata: {name: default, namespace: istio-system}
spec:
  mtls: {mode: STRICT}
