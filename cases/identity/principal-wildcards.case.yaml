description: A principal takes one star, at its start or its end, and a lone star means any caller with a certificate.
workloads:
  prefix: {ports: {8080: http, 5432: tcp}}
  suffix: {ports: {8080: http, 5432: tcp}}
  present: {ports: {8080: http, 5432: tcp}}
  two-stars: {ports: {8080: http, 5432: tcp}}
requests:
- from: [shop/web, shop/web-2, shop/cart, shops/web, bank/web, bank/cobweb, unmeshed]
  to: everywhere
  expect: deny
  except:
  - {to: prefix, from: [shop/web, shop/web-2], expect: allow}
  - {to: suffix, from: [shop/web, shops/web, bank/web], expect: allow}
  - {to: present, expect: allow}
  - {from: unmeshed, expect: deny}
---
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {name: prefix}
spec:
  selector: {matchLabels: {app: prefix}}
  rules:
  - from: [{source: {principals: ["cluster.local/ns/shop/sa/web*"]}}]
---
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {name: suffix}
spec:
  selector: {matchLabels: {app: suffix}}
  rules:
  - from: [{source: {principals: ["*/sa/web"]}}]
---
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {name: present}
spec:
  selector: {matchLabels: {app: present}}
  rules:
  - from: [{source: {principals: ["*"]}}]
---
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {name: two-stars}
spec:
  selector: {matchLabels: {app: two-stars}}
  rules:
  - from: [{source: {principals: ["*/ns/shop/*"]}}]
