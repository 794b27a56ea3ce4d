description: Ports in no Service are guarded by the same policies and share the passthrough cluster's counters.
workloads: {web: {}}
requests:
- from: unmeshed
  to: ["web:9100", "web:9200"]
  direct: true
  protocol: [http1, tcp]
  expect: deny
  except: [{to: "web:9100", expect: {verdict: allow, policy: default/metrics}}]
stats:
  web:
    "http.InboundPassthroughCluster;.rbac.allowed": 1
    "http.InboundPassthroughCluster;.rbac.denied": 1
    tcp.rbac.allowed: 1
    tcp.rbac.denied: 1
---
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {name: metrics}
spec:
  rules:
  - to: [{operation: {ports: ["9100"]}}]
