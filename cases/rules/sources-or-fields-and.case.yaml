description: The fields of one source must all hold, while two sources are alternatives.
workloads: {one-source: {ports: {8080: http, 5432: tcp}}, two-sources: {ports: {8080: http, 5432: tcp}}}
requests:
- from: [shop/web, lab/web, unmeshed]
  to: everywhere
  ip: [203.0.113.7, 192.0.2.7]
  expect: deny
  except:
  - {from: shop/web, ip: 203.0.113.7, expect: allow}
  - {from: shop/web, to: two-sources, expect: allow}
  - {ip: 203.0.113.7, to: two-sources, expect: allow}
---
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {name: one-source}
spec:
  selector: {matchLabels: {app: one-source}}
  rules:
  - from:
    - source: {namespaces: [shop], ipBlocks: [203.0.113.0/24]}
---
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {name: two-sources}
spec:
  selector: {matchLabels: {app: two-sources}}
  rules:
  - from:
    - source: {namespaces: [shop]}
    - source: {ipBlocks: [203.0.113.0/24]}
