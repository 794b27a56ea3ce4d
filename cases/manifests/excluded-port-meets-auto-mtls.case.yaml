description: A port is routed around the sidecar, yet a meshed caller still sends it mTLS and fails.
namespace: shop
requests:
- {from: shop/web, to: orders, expect: {verdict: refused, status: 503}}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: orders, namespace: shop}
spec:
  selector: {matchLabels: {app: orders}}
  template:
    metadata: {labels: {app: orders}, annotations: {traffic.sidecar.istio.io/excludeInboundPorts: "8080"}}
    spec:
      serviceAccountName: orders
      containers:
      - name: app
        image: app
---
apiVersion: v1
kind: Service
metadata: {name: orders, namespace: shop}
spec:
  selector: {app: orders}
  ports: [{name: http, port: 80, targetPort: 8080}]
---
apiVersion: security.istio.io/v1
kind: PeerAuthentication
metadata: {name: default, namespace: shop}
spec:
  mtls: {mode: PERMISSIVE}
