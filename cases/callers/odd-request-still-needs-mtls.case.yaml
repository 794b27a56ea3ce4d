description: A caller that insists on mTLS is refused by a pod with no sidecar, however odd its request.
namespace: shop
workloads: {legacy: {kind: unmeshed}}
requests:
- {from: shop/web, to: legacy, path: [/a, '/a"'], expect: refused}
- {from: unmeshed, to: legacy, path: [/a, '/a"'], expect: allow}
---
apiVersion: networking.istio.io/v1
kind: DestinationRule
metadata: {name: legacy}
spec: {host: legacy, trafficPolicy: {tls: {mode: ISTIO_MUTUAL}}}
