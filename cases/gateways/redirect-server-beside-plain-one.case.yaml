# See `buildGatewayHTTPRouteConfig` in istio/pilot/pkg/networking/core/gateway.go.
description: A plain HTTP server still serves its own host beside one that only redirects.
requests:
- {from: unmeshed, via: "door:80", to: orders, host: open.example.test, expect: allow}
- {from: unmeshed, via: "door:80", to: orders, host: safe.example.test, expect: {verdict: answered, status: 301}}
---
apiVersion: v1
kind: Namespace
metadata: {name: shop, labels: {istio-injection: enabled}}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: orders, namespace: shop}
spec:
  selector: {matchLabels: {app: orders}}
  template:
    metadata: {labels: {app: orders}}
    spec: {containers: [{name: main, image: example.test/app}], serviceAccountName: orders}
---
apiVersion: v1
kind: Service
metadata: {name: orders, namespace: shop}
spec:
  selector: {app: orders}
  ports: [{name: http, port: 8080}]
---
apiVersion: v1
kind: Namespace
metadata: {name: edge}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: door, namespace: edge}
spec:
  selector: {matchLabels: {app: door}}
  template:
    metadata: {labels: {app: door, sidecar.istio.io/inject: "true"}, annotations: {inject.istio.io/templates: gateway}}
    spec: {containers: [{name: istio-proxy, image: auto}], serviceAccountName: door}
---
apiVersion: v1
kind: Service
metadata: {name: door, namespace: edge}
spec:
  selector: {app: door}
  ports: [{name: http, port: 80, targetPort: 8080}]
---
apiVersion: networking.istio.io/v1
kind: Gateway
metadata: {name: door, namespace: edge}
spec:
  selector: {app: door}
  servers:
  - {port: {number: 80, name: http-safe, protocol: HTTP}, hosts: [safe.example.test], tls: {httpsRedirect: true}}
  - {port: {number: 80, name: http-open, protocol: HTTP}, hosts: [open.example.test]}
---
apiVersion: networking.istio.io/v1
kind: VirtualService
metadata: {name: all, namespace: edge}
spec:
  hosts: ["*"]
  gateways: [door]
  http: [{route: [{destination: {host: orders.shop.svc.cluster.local, port: {number: 8080}}}]}]
