description: Ordinary TLS from the caller's sidecar passes a sniffed port as TCP, with no identity and no HTTP fields.
namespace: shop
workloads:
  open: {ports: {7000: auto}}
  guarded: {ports: {7000: auto}}
requests:
- {from: shop/web, to: open, protocol: [http1, http2], expect: {verdict: allow, status: 200}}
- {from: shop/web, to: guarded, protocol: [http1, http2], expect: {verdict: deny, status: 503}}
---
apiVersion: networking.istio.io/v1
kind: DestinationRule
metadata: {name: ordinary-tls}
spec:
  host: "*.shop.svc.cluster.local"
  trafficPolicy: {tls: {mode: SIMPLE}}
---
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {name: web-or-reads}
spec:
  selector: {matchLabels: {app: guarded}}
  rules:
  - from: [{source: {principals: [cluster.local/ns/shop/sa/web]}}]
  - to: [{operation: {methods: [GET]}}]
