description: A waypoint skips a TCP rule that has a `sourceNamespace`, even its own.
namespace: shop
workloads: {db: {ports: {9000: tcp, 9001: tcp}}, replica: {ports: {9000: tcp}}}
requests:
- {from: shop/web, to: "db:9000", expect: allow}
- {from: shop/web, to: "db:9001", expect: {verdict: no-route, reaches: replica}}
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
apiVersion: networking.istio.io/v1
kind: VirtualService
metadata: {name: db}
spec:
  hosts: [db]
  tcp:
  - {match: [{port: 9000, sourceNamespace: shop}], route: [{destination: {host: replica}}]}
  - {match: [{port: 9001}], route: [{destination: {host: replica}}]}
