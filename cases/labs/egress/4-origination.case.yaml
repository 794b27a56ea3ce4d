description: A gateway that originates TLS sees both the caller and the method.
namespace: shop
workloads:
  web: {}
  billing: {}
  egress: {kind: gateway, namespace: istio-system, ports: {443: {protocol: https, tls: ISTIO_MUTUAL}}}
  api.vendor.test: {kind: external, ports: {443: tls}}
requests:
- {from: billing, via: "egress:443", to: api.vendor.test, method: GET, expect: allow}
- {from: billing, via: "egress:443", to: api.vendor.test, method: DELETE, expect: deny}
---
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {name: to-vendor, namespace: istio-system}
spec:
  selector: {matchLabels: {app: egress}}
  rules:
  - from: [{source: {principals: [cluster.local/ns/shop/sa/web]}}]
  - from: [{source: {principals: [cluster.local/ns/shop/sa/billing]}}]
    to: [{operation: {methods: [GET]}}]
---
apiVersion: networking.istio.io/v1
kind: DestinationRule
metadata: {name: to-egress}
spec:
  host: egress.istio-system.svc.cluster.local
  trafficPolicy: {tls: {mode: ISTIO_MUTUAL, sni: api.vendor.test}}
---
apiVersion: networking.istio.io/v1
kind: DestinationRule
metadata: {name: originate-tls, namespace: istio-system}
spec:
  host: api.vendor.test
  trafficPolicy: {tls: {mode: SIMPLE}}
