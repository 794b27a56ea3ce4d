description: A caller's sidecar takes a gateway's port for what its Service says, and so passes TCP on to an HTTP server.
namespace: shop
mesh: {outboundTrafficPolicy: {mode: REGISTRY_ONLY}}
workloads: {edge: {kind: gateway, labels: {app: edge}}}
requests:
- {from: shop/web, to: "edge:80", host: elsewhere.test, expect: allow}
- {from: shop/web, to: "edge:81", host: elsewhere.test, expect: {verdict: refused, status: 502}}
---
apiVersion: v1
kind: Service
metadata: {name: edge}
spec: {selector: {app: edge}, ports: [{name: tcp, port: 80, targetPort: 8080}, {name: http, port: 81, targetPort: 8081}]}
---
apiVersion: networking.istio.io/v1
kind: Gateway
metadata: {name: edge}
spec:
  selector: {app: edge}
  servers:
  - {port: {number: 80, name: a, protocol: HTTP}, hosts: ["*"]}
  - {port: {number: 81, name: b, protocol: HTTP}, hosts: ["*"]}
