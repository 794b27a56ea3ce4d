description: A pod that started before its Namespace enabled injection runs without a sidecar, and no policy guards it.
namespace: shop
requests:
- {from: unmeshed, to: orders, expect: allow}
- {from: unmeshed, to: stock, expect: deny}
---
apiVersion: v1
kind: Namespace
metadata: {name: shop, labels: {istio-injection: enabled}}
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
      containers: [{name: app, image: app}]
---
apiVersion: v1
kind: Service
metadata: {name: orders}
spec:
  selector: {app: orders}
  ports: [{name: http, port: 8080}]
---
apiVersion: v1
kind: Pod
metadata:
  name: orders-5d9c7-x2k4p
  labels: {app: orders, pod-template-hash: 5d9c7}
  ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: orders-5d9c7}]
spec: {containers: [{name: app, image: app}]}
status: {phase: Running}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: stock}
spec:
  selector: {matchLabels: {app: stock}}
  template:
    metadata: {labels: {app: stock}}
    spec:
      serviceAccountName: stock
      containers: [{name: app, image: app}]
---
apiVersion: v1
kind: Service
metadata: {name: stock}
spec:
  selector: {app: stock}
  ports: [{name: http, port: 8080}]
---
apiVersion: v1
kind: Pod
metadata:
  name: stock-5d9c7-x2k4p
  labels: {app: stock, pod-template-hash: 5d9c7}
  ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: stock-5d9c7}]
spec: {containers: [{name: app, image: app}, {name: istio-proxy, image: proxyv2}]}
status: {phase: Running}
---
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {name: allow-nothing}
spec: {}
