description: Before Istio 1.31 a waypoint does not follow a Service's TCPRoute.
namespace: shop
workloads: {db: {ports: {9000: tcp}}, cache: {ports: {9000: tcp}}, replica: {ports: {9000: tcp}}}
requests:
- {from: shop/web, to: db, expect: allow, except: {istio: ">=1.31.0", expect: no-route}}
- {from: shop/web, to: cache, expect: {verdict: no-route, reaches: replica}}
---
apiVersion: v1
kind: Namespace
metadata: {name: shop, labels: {istio.io/dataplane-mode: ambient, istio.io/use-waypoint: waypoint}}
---
apiVersion: gateway.networking.k8s.io/v1
kind: Gateway
metadata: {name: waypoint}
spec:
  gatewayClassName: istio-waypoint
  listeners: [{name: mesh, port: 15008, protocol: HBONE}]
---
apiVersion: gateway.networking.k8s.io/v1alpha2
kind: TCPRoute
metadata: {name: db}
spec:
  parentRefs: [{group: "", kind: Service, name: db}]
  rules: [{backendRefs: [{name: replica, port: 9000}]}]
---
apiVersion: networking.istio.io/v1
kind: VirtualService
metadata: {name: cache}
spec:
  hosts: [cache]
  tcp: [{route: [{destination: {host: replica}}]}]
