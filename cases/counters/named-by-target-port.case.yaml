description: HTTP counters are kept for each target port, while all TCP ports share one pair.
workloads:
  web: {ports: {80: {protocol: http, targetPort: 3000}, 9090: grpc, 5432: tcp, 6379: tcp}}
requests:
- {from: shop/web, to: everywhere, expect: allow}
- {from: [lab/web, unmeshed], to: everywhere, expect: deny}
stats:
  web:
    "http.inbound_0.0.0.0_3000;.rbac.allowed": 1
    "http.inbound_0.0.0.0_3000;.rbac.denied": 2
    "http.inbound_0.0.0.0_9090;.rbac.allowed": 1
    "http.inbound_0.0.0.0_9090;.rbac.denied": 2
    tcp.rbac.allowed: 2
    tcp.rbac.denied: 4
---
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {name: shop}
spec:
  rules:
  - from: [{source: {namespaces: [shop]}}]
