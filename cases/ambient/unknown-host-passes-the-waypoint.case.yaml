description: A call to a host that no ServiceEntry names goes past the namespace's waypoint.
namespace: shop
workloads:
  web: {}
  orders: {}
  api.vendor.test: {kind: external, ports: {80: http}}
requests:
- {from: web, to: api.vendor.test, expect: allow}
- {from: web, to: orders, expect: deny}
---
apiVersion: v1
kind: Namespace
metadata: {name: shop, labels: {istio.io/dataplane-mode: ambient, istio.io/use-waypoint: waypoint}}
---
apiVersion: gateway.networking.k8s.io/v1
kind: Gateway
metadata: {name: waypoint, labels: {istio.io/waypoint-for: all}}
spec: {gatewayClassName: istio-waypoint, listeners: [{name: mesh, port: 15008, protocol: HBONE}]}
---
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {name: nothing}
spec: {targetRefs: [{group: gateway.networking.k8s.io, kind: Gateway, name: waypoint}]}
