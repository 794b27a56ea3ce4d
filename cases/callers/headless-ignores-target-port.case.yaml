description: "Nothing translates the port of a headless Service, so a call to its pod's own port is unknown to the sidecar and leaves in plaintext."
namespace: shop
requests:
- {from: shop/web, to: "db:80", expect: refused}
- {from: shop/web, to: "db:81", expect: refused}
- {from: shop/web, to: "db:8080", direct: true, host: db, expect: refused}
- {from: shop/web, to: "db:8081", direct: true, expect: refused}
---
apiVersion: security.istio.io/v1
kind: PeerAuthentication
metadata: {name: default, namespace: shop}
spec:
  mtls: {mode: STRICT}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: db, namespace: shop}
spec:
  selector: {matchLabels: {app: db}}
  template:
    metadata: {labels: {app: db}}
    spec: {serviceAccountName: db, containers: [{name: app, image: app}]}
---
apiVersion: v1
kind: Service
metadata: {name: db, namespace: shop}
spec:
  clusterIP: None
  selector: {app: db}
  ports: [{name: http, port: 80, targetPort: 8080}, {name: tcp, port: 81, targetPort: 8081}]
