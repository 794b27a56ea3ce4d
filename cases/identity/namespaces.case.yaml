description: A namespace matches whole, as a field and as a condition, and its negation matches everyone else.
workloads:
  field: {ports: {8080: http, 5432: tcp}}
  not-field: {ports: {8080: http, 5432: tcp}}
  when: {ports: {8080: http, 5432: tcp}}
  not-when: {ports: {8080: http, 5432: tcp}}
requests:
- from: [shop/web, shop/cart, bank/teller]
  to: everywhere
  expect: allow
  except: [{to: [not-field, not-when], expect: deny}]
- from: [shops/web, workshop/web, sho/web, shop-2/web, lab/shop, default/web, unmeshed]
  to: everywhere
  expect: deny
  except: [{to: [not-field, not-when], expect: allow}]
---
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {name: field}
spec:
  selector: {matchLabels: {app: field}}
  rules:
  - from: [{source: {namespaces: [shop, bank]}}]
---
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {name: not-field}
spec:
  selector: {matchLabels: {app: not-field}}
  rules:
  - from: [{source: {notNamespaces: [shop, bank]}}]
---
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {name: when}
spec:
  selector: {matchLabels: {app: when}}
  rules:
  - when: [{key: source.namespace, values: [shop, bank]}]
---
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {name: not-when}
spec:
  selector: {matchLabels: {app: not-when}}
  rules:
  - when: [{key: source.namespace, notValues: [shop, bank]}]
