description: An ISTIO_MUTUAL server does not check the trust domain, so a caller that a sidecar refuses passes a namespace rule there.
workloads:
  door: {kind: gateway, namespace: edge, ports: {443: {protocol: https, tls: ISTIO_MUTUAL}}}
  web: {}
requests:
- {from: [shop/web, island.test/ns/shop/sa/web], via: "door:443", to: web, expect: allow}
- {from: island.test/ns/lab/sa/web, via: "door:443", to: web, expect: {verdict: deny, at: door}}
- {from: shop/web, via: "door:443", to: web, cert: untrusted, expect: {verdict: refused, at: door}}
- {from: island.test/ns/shop/sa/web, to: web, expect: {verdict: refused, at: web}}
---
apiVersion: networking.istio.io/v1
kind: DestinationRule
metadata: {name: door, namespace: edge}
spec:
  host: door.edge.svc.cluster.local
  trafficPolicy: {tls: {mode: ISTIO_MUTUAL}}
---
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {name: door, namespace: edge}
spec:
  selector: {matchLabels: {app: door}}
  rules:
  - from: [{source: {namespaces: [shop]}}]
