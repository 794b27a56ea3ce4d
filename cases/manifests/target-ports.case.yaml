description: A Service's target port is a number, a container port's name, or else the Service port itself.
requests:
- {from: shop/cli, to: "web:80", expect: {verdict: allow, rule: 0}}
- {from: shop/cli, to: "web:81", expect: {verdict: allow, rule: 1}}
- {from: shop/cli, to: "web:82", expect: {verdict: allow, rule: 2}}
- {from: shop/cli, to: "web:83", expect: deny}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec:
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec: {containers: [{name: web, image: web, ports: [{name: admin, containerPort: 9000}]}]}
---
apiVersion: v1
kind: Service
metadata: {name: web}
spec:
  selector: {app: web}
  ports:
  - {port: 80, name: http-number, targetPort: 8080}
  - {port: 81, name: http-name, targetPort: admin}
  - {port: 82, name: http-same}
  - {port: 83, name: http-other, targetPort: 8083}
---
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {name: by-port}
spec:
  rules:
  - to: [{operation: {ports: ["8080"]}}]
  - to: [{operation: {ports: ["9000"]}}]
  - to: [{operation: {ports: ["82", "83"]}}]
