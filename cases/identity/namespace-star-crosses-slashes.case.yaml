description: A star in a namespace runs on into the rest of the identity, so a suffix of "sa" matches every caller in the mesh.
workloads: {ends-in-a: {ports: {8080: http, 5432: tcp}}, ends-in-sa: {ports: {8080: http, 5432: tcp}}, ends-in-qa: {ports: {8080: http, 5432: tcp}}}
requests:
- from: [shop/web, lab/tester, shop-qa/web, shop/qa, unmeshed]
  to: everywhere
  expect: allow
  except:
  - {to: ends-in-qa, from: [shop/web, lab/tester, shop/qa], expect: deny}
  - {from: unmeshed, expect: deny}
---
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {name: ends-in-a}
spec:
  selector: {matchLabels: {app: ends-in-a}}
  rules:
  - from: [{source: {namespaces: ["*a"]}}]
---
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {name: ends-in-sa}
spec:
  selector: {matchLabels: {app: ends-in-sa}}
  rules:
  - from: [{source: {namespaces: ["*sa"]}}]
---
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {name: ends-in-qa}
spec:
  selector: {matchLabels: {app: ends-in-qa}}
  rules:
  - from: [{source: {namespaces: ["*qa"]}}]
