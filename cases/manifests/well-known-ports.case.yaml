description: Service ports 25, 53, 3306 and 27017 are TCP unless named otherwise; the same numbers as target ports are not.
requests:
- {from: shop/cli, to: ["web:25", "web:53", "web:27017"], method: GET, expect: {verdict: deny, policy: none}}
- {from: shop/cli, to: ["web:3306", "web:8025"], method: GET, expect: allow}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec:
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec: {containers: [{name: web, image: web}]}
---
apiVersion: v1
kind: Service
metadata: {name: web}
spec:
  selector: {app: web}
  ports:
  - {port: 25, name: mail, targetPort: 2525}
  - {port: 53, name: names}
  - {port: 27017, name: documents}
  - {port: 3306, name: http-admin}
  - {port: 8025, name: other, targetPort: 25}
---
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {name: reads}
spec:
  rules:
  - to: [{operation: {methods: [GET]}}]
