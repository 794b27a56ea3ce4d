description: A domain pattern in a principal that fits one alias stands for all of them, and a suffix also keeps its own reach.
mesh:
  trustDomain: north.test
  trustDomainAliases: [south.example]
  caCertificates: [{trustDomains: [partner.example, south.other]}]
workloads: {suffix: {}, prefix: {}, unrelated-prefix: {}}
requests:
- from: [north.test/ns/shop/sa/web, south.example/ns/shop/sa/web]
  to: everywhere
  expect: allow
  except: [{to: unrelated-prefix, expect: deny}]
- from: [partner.example/ns/shop/sa/web, south.other/ns/shop/sa/web, north.test/ns/shop/sa/cart]
  to: everywhere
  expect: deny
  except: [{from: partner.example/ns/shop/sa/web, to: suffix, expect: allow}]
---
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {name: suffix}
spec:
  selector: {matchLabels: {app: suffix}}
  rules:
  - from: [{source: {principals: ["*.example/ns/shop/sa/web"]}}]
---
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {name: prefix}
spec:
  selector: {matchLabels: {app: prefix}}
  rules:
  - from: [{source: {principals: ["south*/ns/shop/sa/web"]}}]
---
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {name: unrelated-prefix}
spec:
  selector: {matchLabels: {app: unrelated-prefix}}
  rules:
  - from: [{source: {principals: ["partner*/ns/shop/sa/web"]}}]
