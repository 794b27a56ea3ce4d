description: No policy guards a port that an annotation routes around the sidecar, and a meshed caller fails there because it still sends mTLS.
namespace: shop
requests:
- {from: unmeshed, to: everywhere, expect: refused, except: [{to: ["orders:9000", "stock:9000"], expect: allow}]}
- {from: shop/web, to: "orders:8080", expect: deny}
- {from: shop/web, to: "orders:9000", expect: {verdict: refused, status: 503, at: shop/web}}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: orders}
spec:
  selector: {matchLabels: {app: orders}}
  template:
    metadata: {labels: {app: orders}, annotations: {traffic.sidecar.istio.io/excludeInboundPorts: "9000"}}
    spec:
      serviceAccountName: orders
      containers: [{name: app, image: app}]
---
apiVersion: v1
kind: Service
metadata: {name: orders}
spec:
  selector: {app: orders}
  ports: [{name: http, port: 8080}, {name: http-admin, port: 9000}]
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: stock}
spec:
  selector: {matchLabels: {app: stock}}
  template:
    metadata: {labels: {app: stock}, annotations: {traffic.sidecar.istio.io/includeInboundPorts: "8080"}}
    spec:
      serviceAccountName: stock
      containers: [{name: app, image: app, ports: [{containerPort: 8080}, {containerPort: 9000}]}]
---
apiVersion: security.istio.io/v1
kind: PeerAuthentication
metadata: {name: default}
spec:
  mtls: {mode: STRICT}
---
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {name: allow-nothing}
spec: {}
