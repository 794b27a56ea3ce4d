description: A caller that refuses its gateway reaches no dry-run rule, though the gateway's own connection behind it is counted.
namespace: shop
workloads:
  door: {kind: gateway, impostor: shop/intruder, ports: {443: {protocol: tls, tls: ISTIO_MUTUAL}}}
  db: {ports: {9432: tcp}}
requests:
- {from: shop/web, via: door, to: db, expect: {verdict: refused, dryRun: none}}
- {from: shop/web, to: db, expect: {verdict: allow, dryRun: deny}}
---
apiVersion: networking.istio.io/v1
kind: DestinationRule
metadata: {name: door}
spec:
  host: door
  trafficPolicy: {tls: {mode: ISTIO_MUTUAL}}
---
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {name: nothing, annotations: {istio.io/dry-run: "true"}}
spec:
  selector: {matchLabels: {app: db}}
