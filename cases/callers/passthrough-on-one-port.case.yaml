description: Only a top-level PASSTHROUGH balancer turns auto mTLS off for a pod with no sidecar.
namespace: shop
workloads: {legacy: {kind: unmeshed}, old: {kind: unmeshed}}
requests:
- {from: shop/web, to: legacy, expect: refused}
- {from: shop/web, to: old, expect: allow}
---
apiVersion: networking.istio.io/v1
kind: DestinationRule
metadata: {name: legacy}
spec:
  host: legacy
  trafficPolicy: {portLevelSettings: [{port: {number: 8080}, loadBalancer: {simple: PASSTHROUGH}}]}
---
apiVersion: networking.istio.io/v1
kind: DestinationRule
metadata: {name: old}
spec:
  host: old
  trafficPolicy: {loadBalancer: {simple: PASSTHROUGH}}
