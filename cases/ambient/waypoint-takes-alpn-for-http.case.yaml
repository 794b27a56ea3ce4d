description: Where a waypoint both sniffs and reads TLS, it takes a handshake that offers only HTTP/1.1 for plain HTTP.
namespace: shop
requests:
- {from: shop/web, to: peers, protocol: http1, expect: {verdict: bad-request, at: waypoint}}
- {from: shop/web, to: peers, protocol: [http2, tls], expect: allow}
---
apiVersion: v1
kind: Namespace
metadata: {name: shop, labels: {istio.io/dataplane-mode: ambient, istio.io/use-waypoint: waypoint}}
---
apiVersion: gateway.networking.k8s.io/v1
kind: Gateway
metadata: {name: waypoint, labels: {istio.io/waypoint-for: all}}
spec:
  gatewayClassName: istio-waypoint
  listeners: [{name: mesh, port: 15008, protocol: HBONE}]
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: peers}
spec:
  selector: {matchLabels: {app: peers}}
  template:
    metadata: {labels: {app: peers}}
    spec: {serviceAccountName: peers, containers: [{name: app, image: app}]}
---
apiVersion: v1
kind: Service
metadata: {name: peers}
spec:
  clusterIP: None
  selector: {app: peers}
  ports: [{name: https, port: 443}]
