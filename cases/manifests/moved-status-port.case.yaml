# The injection template leaves the annotated port out of the redirection, in place of 15020.
description: The port named by the status annotation is not redirected to Envoy.
requests:
- {from: unmeshed, to: "orders:9000", direct: true, expect: allow}
- {from: unmeshed, to: ["orders:8080", "orders:15020"], direct: true, expect: deny}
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
    metadata: {labels: {app: orders}, annotations: {status.sidecar.istio.io/port: "9000"}}
    spec: {containers: [{name: main, image: example.test/app}], serviceAccountName: orders}
---
apiVersion: v1
kind: Service
metadata: {name: orders, namespace: shop}
spec:
  selector: {app: orders}
  ports: [{name: http, port: 8080}]
---
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {name: shut, namespace: shop}
spec:
  action: DENY
  rules: [{}]
