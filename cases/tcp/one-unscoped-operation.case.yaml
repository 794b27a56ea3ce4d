description: One operation without a port is enough for a DENY to cut TCP, while a port condition scopes all of them.
workloads: {half-scoped: {ports: {8080: http, 5432: tcp}}, by-condition: {ports: {8080: http, 5432: tcp}}}
requests:
- {from: shop/web, to: ["half-scoped:8080", "by-condition:8080"], path: [/admin, /debug], expect: deny}
- {from: shop/web, to: everywhere, expect: allow, except: [{to: "half-scoped:5432", expect: deny}]}
---
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {name: half-scoped}
spec:
  selector: {matchLabels: {app: half-scoped}}
  action: DENY
  rules:
  - to:
    - operation: {ports: ["8080"], paths: [/admin]}
    - operation: {paths: [/debug]}
---
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {name: by-condition}
spec:
  selector: {matchLabels: {app: by-condition}}
  action: DENY
  rules:
  - to:
    - operation: {paths: [/admin]}
    - operation: {paths: [/debug]}
    when: [{key: destination.port, values: ["8080"]}]
