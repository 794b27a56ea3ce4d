description: A route lets a sidecar reach a Service of its own namespace that is not exported to it.
namespace: shop
workloads: {orders: {}, hidden: {}}
requests:
- {from: shop/web, to: orders, expect: {verdict: no-route, reaches: hidden}}
- {from: lab/web, to: orders, expect: {verdict: no-route, status: 503}}
---
apiVersion: v1
kind: Service
metadata: {name: hidden, annotations: {networking.istio.io/exportTo: other}}
spec: {selector: {app: hidden}, ports: [{name: http, port: 8080}]}
---
apiVersion: networking.istio.io/v1
kind: VirtualService
metadata: {name: orders}
spec: {hosts: [orders], http: [{route: [{destination: {host: hidden}}]}]}
