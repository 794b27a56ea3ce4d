description: A short host in a DestinationRule means the Service of that name in the rule's own namespace.
workloads: {web.shop: {}, web.bank: {}}
requests:
- {from: shop/cli, to: web.shop, expect: refused}
- {from: shop/cli, to: web.bank, expect: allow}
---
apiVersion: networking.istio.io/v1
kind: DestinationRule
metadata: {name: web, namespace: shop}
spec:
  host: web
  trafficPolicy: {tls: {mode: DISABLE}}
---
apiVersion: security.istio.io/v1
kind: PeerAuthentication
metadata: {name: default, namespace: istio-system}
spec:
  mtls: {mode: STRICT}
