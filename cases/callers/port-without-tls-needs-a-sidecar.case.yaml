description: On a port whose own settings have no `tls`, auto mTLS decides, and so a pod with no sidecar gets plaintext.
namespace: shop
workloads: {legacy: {kind: unmeshed, ports: {8080: http, 8081: http}}}
requests:
- {from: shop/web, to: "legacy:8080", expect: allow}
- {from: shop/web, to: "legacy:8081", expect: refused}
---
apiVersion: networking.istio.io/v1
kind: DestinationRule
metadata: {name: legacy}
spec:
  host: legacy
  trafficPolicy:
    tls: {mode: ISTIO_MUTUAL}
    portLevelSettings: [{port: {number: 8080}, loadBalancer: {simple: ROUND_ROBIN}}]
