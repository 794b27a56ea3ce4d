description: A Sidecar's ingress entries replace the ports that come from Services.
workloads: {plain: {ports: {8080: http}}, overridden: {ports: {8080: http}}}
requests:
- {from: unmeshed, to: plain, expect: allow}
- {from: unmeshed, to: overridden, expect: {verdict: deny, policy: none}}
---
apiVersion: networking.istio.io/v1
kind: Sidecar
metadata: {name: overridden}
spec:
  workloadSelector: {labels: {app: overridden}}
  ingress:
  - {port: {number: 8080, name: tcp, protocol: TCP}, defaultEndpoint: "127.0.0.1:8080"}
---
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {name: reads}
spec:
  rules:
  - to: [{operation: {methods: [GET]}}]
