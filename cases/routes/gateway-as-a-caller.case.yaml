description: A route for sidecars does not apply to a gateway's own calls.
namespace: shop
workloads: {edge: {kind: gateway}, web: {}, orders: {}}
requests:
- {from: web, to: orders, expect: answered}
- {from: edge, to: orders, expect: allow}
---
apiVersion: networking.istio.io/v1
kind: VirtualService
metadata: {name: orders}
spec: {hosts: [orders], http: [{directResponse: {status: 503}}]}
