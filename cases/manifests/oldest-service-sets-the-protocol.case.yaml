description: When two Services share a target port, the older one's protocol holds for both.
requests:
- {from: unmeshed, to: ["web:80", "web:90"], method: GET, expect: {verdict: deny, policy: none}}
- {from: unmeshed, to: ["web:81", "web:91"], method: GET, expect: allow}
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
metadata: {name: a-newer, creationTimestamp: "2025-01-01T00:00:00Z"}
spec:
  selector: {app: web}
  ports:
  - {port: 80, name: http-one, targetPort: 8080}
  - {port: 81, name: tcp-two, targetPort: 8081}
---
apiVersion: v1
kind: Service
metadata: {name: b-older, creationTimestamp: "2024-01-01T00:00:00Z"}
spec:
  selector: {app: web}
  ports:
  - {port: 90, name: tcp-one, targetPort: 8080}
  - {port: 91, name: http-two, targetPort: 8081}
---
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {name: reads}
spec:
  rules:
  - to: [{operation: {methods: [GET]}}]
