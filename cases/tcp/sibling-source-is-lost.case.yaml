description: A source that asks for a token takes its sibling down with it on a TCP port.
workloads: {joined: {ports: {8080: http, 5432: tcp}}, split: {ports: {8080: http, 5432: tcp}}}
requests:
- from: [shop/web, lab/web]
  to: everywhere
  expect: deny
  except: [{from: shop/web, to: ["joined:8080", split], expect: allow}]
---
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {name: joined}
spec:
  selector: {matchLabels: {app: joined}}
  rules:
  - from:
    - source: {requestPrincipals: ["*"]}
    - source: {namespaces: [shop]}
---
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {name: split}
spec:
  selector: {matchLabels: {app: split}}
  rules:
  - from: [{source: {requestPrincipals: ["*"]}}]
  - from: [{source: {namespaces: [shop]}}]
