description: "`everywhere` also calls the container ports that no Service lists, at the pod's address."
namespace: shop
requests:
- from: [shop/web, unmeshed]
  to: everywhere
  expect: deny
  except:
  - {to: ["orders:5005", "worker:6060"], direct: true, expect: allow}
  - {to: "orders:80", direct: true, expect: allow}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: orders}
spec:
  selector: {matchLabels: {app: orders}}
  template:
    metadata: {labels: {app: orders}}
    spec:
      serviceAccountName: orders
      containers: [{name: app, image: app, ports: [{containerPort: 8080}, {containerPort: 5005}, {containerPort: 80}, {containerPort: 53, protocol: UDP}]}]
---
apiVersion: v1
kind: Service
metadata: {name: orders}
spec:
  selector: {app: orders}
  ports: [{name: http, port: 80, targetPort: 8080}]
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: worker}
spec:
  selector: {matchLabels: {app: worker}}
  template:
    metadata: {labels: {app: worker}}
    spec:
      serviceAccountName: worker
      containers: [{name: app, image: app, ports: [{containerPort: 6060}]}]
---
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {name: no-web}
spec:
  action: DENY
  rules: [{to: [{operation: {ports: ["8080"]}}]}]
