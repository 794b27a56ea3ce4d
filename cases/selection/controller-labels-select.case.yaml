# Istio selects on the labels of the running pod, and Kubernetes adds some to those of the template.
description: A selector can use the labels that a controller adds.
requests:
- {from: unmeshed, to: db, expect: deny}
- {from: unmeshed, to: "migrate:8080", direct: true, expect: deny}
---
apiVersion: v1
kind: Namespace
metadata: {name: shop, labels: {istio-injection: enabled}}
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: db, namespace: shop}
spec:
  serviceName: db
  replicas: 1
  selector: {matchLabels: {app: db}}
  template:
    metadata: {labels: {app: db}}
    spec: {containers: [{name: main, image: example.test/app}], serviceAccountName: db}
---
apiVersion: v1
kind: Service
metadata: {name: db, namespace: shop}
spec:
  selector: {app: db}
  ports: [{name: http, port: 8080}]
---
apiVersion: batch/v1
kind: Job
metadata: {name: migrate, namespace: shop}
spec:
  template: {spec: {restartPolicy: Never, containers: [{name: main, image: example.test/app}]}}
---
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {name: first-pod, namespace: shop}
spec:
  selector: {matchLabels: {statefulset.kubernetes.io/pod-name: db-0}}
  action: DENY
  rules: [{}]
---
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {name: job, namespace: shop}
spec:
  selector: {matchLabels: {job-name: migrate}}
  action: DENY
  rules: [{}]
