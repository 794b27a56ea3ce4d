description: Selectors read the labels of the pod template, not those of the Deployment.
requests:
- {from: shop/cli, to: web, path: /by-pod, expect: deny}
- {from: shop/cli, to: web, path: [/by-deployment, /by-name], expect: allow}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: web, labels: {team: red}}
spec:
  selector: {matchLabels: {tier: front}}
  template:
    metadata: {labels: {tier: front}}
    spec: {containers: [{name: web, image: web}]}
---
apiVersion: v1
kind: Service
metadata: {name: web}
spec:
  selector: {tier: front}
  ports:
  - {port: 80, name: http}
---
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {name: by-pod}
spec:
  selector: {matchLabels: {tier: front}}
  action: DENY
  rules:
  - to: [{operation: {paths: [/by-pod]}}]
---
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {name: by-deployment}
spec:
  selector: {matchLabels: {team: red}}
  action: DENY
  rules:
  - to: [{operation: {paths: [/by-deployment]}}]
---
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {name: by-name}
spec:
  selector: {matchLabels: {app: web}}
  action: DENY
  rules:
  - to: [{operation: {paths: [/by-name]}}]
