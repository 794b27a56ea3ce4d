description: The sni of a DestinationRule replaces Istio's own, so the caller's namespace chooses what an SNI condition sees.
workloads: {web: {ports: {8080: http, 5432: tcp}}}
requests:
- {from: shop/cli, to: everywhere, expect: allow}
- {from: bank/cli, to: everywhere, expect: deny}
---
apiVersion: networking.istio.io/v1
kind: DestinationRule
metadata: {name: web, namespace: shop}
spec:
  host: web.default.svc.cluster.local
  trafficPolicy: {tls: {mode: ISTIO_MUTUAL, sni: trusted.example.test}}
---
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {name: by-sni}
spec:
  rules:
  - when: [{key: connection.sni, values: [trusted.example.test]}]
