description: Two sources that each negate one namespace match every caller between them; one list spares both.
workloads: {apart: {ports: {8080: http, 5432: tcp}}, together: {ports: {8080: http, 5432: tcp}}}
requests:
- from: [shop/web, bank/web, lab/web, unmeshed]
  to: everywhere
  expect: deny
  except: [{from: [shop/web, bank/web], to: together, expect: allow}]
---
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {name: apart}
spec:
  selector: {matchLabels: {app: apart}}
  action: DENY
  rules:
  - from:
    - source: {notNamespaces: [shop]}
    - source: {notNamespaces: [bank]}
---
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {name: together}
spec:
  selector: {matchLabels: {app: together}}
  action: DENY
  rules:
  - from:
    - source: {notNamespaces: [shop, bank]}
