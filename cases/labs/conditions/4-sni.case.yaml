description: connection.sni is whatever name the caller puts in its handshake.
namespace: shop
workloads:
  vault: {ports: {8443: tls}}
requests:
- {from: unmeshed, to: vault, sni: public.shop.test, expect: deny}
- {from: unmeshed, to: vault, sni: staff.shop.test, expect: allow}
- {from: unmeshed, to: vault, sni: "", expect: deny}
---
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {name: staff-only}
spec:
  rules:
  - when: [{key: connection.sni, values: [staff.shop.test]}]
