description: A DENY with one empty rule stops everyone on every port, whatever is allowed.
workloads: {closed: {ports: {8080: http, 9090: grpc, 5432: tcp, 8443: tls}}, neighbour: {}}
requests:
- from: anyone
  to: everywhere
  expect: {verdict: deny, policy: default/closed, rule: 0}
  except: [{to: neighbour, expect: allow}]
---
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {name: closed}
spec:
  selector: {matchLabels: {app: closed}}
  action: DENY
  rules:
  - {}
---
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {name: everything}
spec:
  rules:
  - {}
