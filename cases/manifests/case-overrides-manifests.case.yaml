description: An entry under workloads changes what it names and keeps the rest from the manifests.
workloads:
  cart: {serviceAccount: trusted}
  orders: {status: 204}
requests:
- {from: cart, to: "orders:80", expect: {verdict: allow, status: 204, policy: default/orders}}
- {from: web, to: "orders:80", expect: deny}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec:
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec: {serviceAccountName: plain, containers: [{name: web, image: web}]}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: cart}
spec:
  selector: {matchLabels: {app: cart}}
  template:
    metadata: {labels: {app: cart}}
    spec: {serviceAccountName: plain, containers: [{name: cart, image: cart}]}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: orders}
spec:
  selector: {matchLabels: {tier: back}}
  template:
    metadata: {labels: {tier: back}}
    spec: {containers: [{name: orders, image: orders}]}
---
apiVersion: v1
kind: Service
metadata: {name: orders}
spec:
  selector: {tier: back}
  ports:
  - {port: 80, name: http, targetPort: 3000}
---
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {name: orders}
spec:
  selector: {matchLabels: {tier: back}}
  rules:
  - from: [{source: {serviceAccounts: [trusted]}}]
    to: [{operation: {ports: ["3000"]}}]
