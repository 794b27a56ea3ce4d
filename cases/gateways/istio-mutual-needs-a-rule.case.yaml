description: Auto mTLS never reaches a gateway, so an ISTIO_MUTUAL server refuses callers that have no DestinationRule for it.
workloads:
  door: {kind: gateway, namespace: edge, ports: {443: {protocol: https, tls: ISTIO_MUTUAL}}}
  web: {}
requests:
- {from: shop/web, via: "door:443", to: web, expect: {verdict: allow, policy: edge/door}}
- {from: [bank/web, unmeshed], via: "door:443", to: web, expect: {verdict: refused, at: door}}
---
apiVersion: networking.istio.io/v1
kind: DestinationRule
metadata: {name: door, namespace: shop}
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
  - from: [{source: {namespaces: [shop, bank]}}]
    when: [{key: connection.sni, values: [outbound_.443_._.door.edge.svc.cluster.local]}]
