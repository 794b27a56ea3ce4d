# See `IgnoredNamespaces` in istio/pkg/kube/inject/initializer.go.
description: Pods in kube-system and its kin get no sidecar whatever their labels, so no policy guards them.
requests:
- {from: unmeshed, to: [metrics, provisioner], expect: allow}
---
apiVersion: v1
kind: Namespace
metadata: {name: kube-system, labels: {istio-injection: enabled}}
---
apiVersion: v1
kind: Namespace
metadata: {name: local-path-storage}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: metrics, namespace: kube-system}
spec:
  selector: {matchLabels: {app: metrics}}
  template:
    metadata: {labels: {app: metrics}}
    spec: {containers: [{name: main, image: example.test/app}], serviceAccountName: metrics}
---
apiVersion: v1
kind: Service
metadata: {name: metrics, namespace: kube-system}
spec:
  selector: {app: metrics}
  ports: [{name: http, port: 8080}]
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: provisioner, namespace: local-path-storage}
spec:
  selector: {matchLabels: {app: provisioner}}
  template:
    metadata: {labels: {app: provisioner, sidecar.istio.io/inject: "true"}}
    spec: {containers: [{name: main, image: example.test/app}], serviceAccountName: provisioner}
---
apiVersion: v1
kind: Service
metadata: {name: provisioner, namespace: local-path-storage}
spec:
  selector: {app: provisioner}
  ports: [{name: http, port: 8080}]
---
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {name: shut, namespace: istio-system}
spec:
  action: DENY
  rules: [{}]
