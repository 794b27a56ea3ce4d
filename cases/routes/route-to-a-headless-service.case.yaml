description: A sidecar's route to a headless Service keeps the address that was dialled, whatever its `targetPort`, and so meets the wrong certificate.
namespace: shop
workloads: {web: {}, orders: {}, store: {}}
requests:
- {from: web, to: orders, path: [/same, /other], expect: {verdict: refused, at: web}}
- {from: web, to: orders, path: /plain, expect: allow}
---
apiVersion: v1
kind: Service
metadata: {name: same}
spec:
  clusterIP: None
  selector: {app: store}
  ports: [{name: http, port: 8080}]
---
apiVersion: v1
kind: Service
metadata: {name: other}
spec:
  clusterIP: None
  selector: {app: store}
  ports: [{name: http, port: 80, targetPort: 8080}]
---
apiVersion: networking.istio.io/v1
kind: VirtualService
metadata: {name: orders}
spec:
  hosts: [orders]
  http:
  - match: [{uri: {prefix: /same}}]
    route: [{destination: {host: same, port: {number: 8080}}}]
  - match: [{uri: {prefix: /plain}}]
    route: [{destination: {host: orders}}]
  - route: [{destination: {host: other, port: {number: 80}}}]
