description: A trailing dot is part of the host, so it slips past an exact or suffix DENY.
workloads: {exact: {}, suffix: {}, prefix: {}}
requests:
- from: unmeshed
  to: everywhere
  host: [admin.example.test, admin.example.test.]
  expect: deny
  except: [{to: [exact, suffix], host: admin.example.test., expect: allow}]
---
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {name: exact}
spec:
  selector: {matchLabels: {app: exact}}
  action: DENY
  rules:
  - to: [{operation: {hosts: [admin.example.test]}}]
---
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {name: suffix}
spec:
  selector: {matchLabels: {app: suffix}}
  action: DENY
  rules:
  - to: [{operation: {hosts: ["*.example.test"]}}]
---
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {name: prefix}
spec:
  selector: {matchLabels: {app: prefix}}
  action: DENY
  rules:
  - to: [{operation: {hosts: ["admin.example.test*"]}}]
