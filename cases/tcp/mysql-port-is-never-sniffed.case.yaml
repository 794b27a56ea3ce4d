description: A port that names no protocol is sniffed, unless its number is that of a server which speaks first.
workloads:
  db: {ports: {3306: auto, 3307: auto}}
requests:
- {from: default/web, to: "db:3306", protocol: http1, expect: deny}
- {from: default/web, to: "db:3307", protocol: http1, expect: allow}
---
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {name: reads}
spec: {rules: [{to: [{operation: {methods: [GET]}}]}]}
