description: With interceptionMode NONE in the mesh config, no traffic is sent to any sidecar.
namespace: shop
workloads: {orders: {ports: {8000: {protocol: http, targetPort: 8080}}}}
mesh: {defaultConfig: {interceptionMode: NONE}}
requests:
- {from: unmeshed, to: orders, expect: allow}
- {from: shop/web, to: orders, expect: allow}
---
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {name: allow-nothing}
spec: {}
