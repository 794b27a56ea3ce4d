description: An Argo Rollout is a workload, with the labels and the account of its pod template.
namespace: shop
workloads: {orders: {}}
requests:
- {from: checkout, to: everywhere, expect: allow}
- {from: unmeshed, to: everywhere, expect: allow, except: [{to: orders, expect: deny}]}
---
apiVersion: argoproj.io/v1alpha1
kind: Rollout
metadata: {name: checkout}
spec:
  selector: {matchLabels: {app: checkout}}
  template:
    metadata: {labels: {app: checkout}}
    spec:
      serviceAccountName: checkout
      containers: [{name: app, image: app}]
---
apiVersion: v1
kind: Service
metadata: {name: checkout}
spec:
  selector: {app: checkout}
  ports: [{name: http, port: 8080}]
---
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {name: orders}
spec:
  selector: {matchLabels: {app: orders}}
  rules: [{from: [{source: {serviceAccounts: [checkout]}}]}]
