description: A UDP port counts when istiod asks whether a destination has only one port.
namespace: shop
workloads: {door: {kind: gateway, ports: {80: http}}, web: {}}
requests:
- {from: unmeshed, via: door, path: /a, expect: {verdict: no-route, status: 503}}
- {from: unmeshed, via: door, path: /b, expect: allow}
---
apiVersion: v1
kind: Service
metadata: {name: web}
spec:
  selector: {app: web}
  ports: [{name: http, port: 8080}, {name: stats, port: 8125, protocol: UDP}]
---
apiVersion: networking.istio.io/v1
kind: VirtualService
metadata: {name: v}
spec:
  hosts: ["*"]
  gateways: [door]
  http:
  - {match: [{uri: {prefix: /a}}], route: [{destination: {host: web}}]}
  - {route: [{destination: {host: web, port: {number: 8080}}}]}
