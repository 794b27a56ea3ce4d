description: A range written with host bits set matches its whole network.
workloads: {web: {ports: {8080: http, 5432: tcp}}}
requests:
- {from: unmeshed, to: everywhere, ip: [203.0.113.64, 203.0.113.77, 203.0.113.79], expect: allow}
- {from: unmeshed, to: everywhere, ip: [203.0.113.63, 203.0.113.80], expect: deny}
---
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {name: office}
spec:
  rules:
  - from: [{source: {ipBlocks: [203.0.113.77/28]}}]
