description: Only a principal of five parts is rewritten for aliases, so a shorter prefix keeps the domain it was written with.
mesh: {trustDomain: north.test, trustDomainAliases: [south.test]}
workloads: {five-parts: {}, four-parts: {}, four-parts-local: {}}
requests:
- from: [north.test/ns/shop/sa/web, south.test/ns/shop/sa/web, north.test/ns/lab/sa/web]
  to: everywhere
  expect: deny
  except:
  - {to: five-parts, from: [north.test/ns/shop/sa/web, south.test/ns/shop/sa/web], expect: allow}
  - {to: four-parts, from: north.test/ns/shop/sa/web, expect: allow}
---
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {name: five-parts}
spec:
  selector: {matchLabels: {app: five-parts}}
  rules:
  - from: [{source: {principals: ["cluster.local/ns/shop/sa/*"]}}]
---
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {name: four-parts}
spec:
  selector: {matchLabels: {app: four-parts}}
  rules:
  - from: [{source: {principals: ["north.test/ns/shop/*"]}}]
---
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {name: four-parts-local}
spec:
  selector: {matchLabels: {app: four-parts-local}}
  rules:
  - from: [{source: {principals: ["cluster.local/ns/shop/*"]}}]
