description: Where one port carries HTTP and TCP, a DENY that names the port still cuts the TCP.
namespace: shop
workloads:
  web: {}
  broker: {ports: {7000: auto}}
requests:
- {from: web, to: broker, method: GET, expect: allow}
- {from: web, to: broker, method: DELETE, expect: deny}
- {from: web, to: broker, protocol: tcp, expect: deny}
---
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {name: no-deletes}
spec:
  action: DENY
  rules:
  - to: [{operation: {methods: [DELETE], ports: ["7000"]}}]
