description: Namespaces and accounts ignore the trust domain, so a federated namesake passes them; a principal tells the two apart.
mesh:
  caCertificates: [{trustDomains: [partner.test]}]
workloads: {by-namespace: {ports: {8080: http, 5432: tcp}}, by-account: {ports: {8080: http, 5432: tcp}}, by-principal: {ports: {8080: http, 5432: tcp}}}
requests:
- from: [shop/web, partner.test/ns/shop/sa/web, island.test/ns/shop/sa/web]
  to: everywhere
  expect: allow
  except:
  - {from: partner.test/ns/shop/sa/web, to: by-principal, expect: deny}
  - {from: island.test/ns/shop/sa/web, expect: refused}
---
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {name: by-namespace}
spec:
  selector: {matchLabels: {app: by-namespace}}
  rules:
  - from: [{source: {namespaces: [shop]}}]
---
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {name: by-account}
spec:
  selector: {matchLabels: {app: by-account}}
  rules:
  - from: [{source: {serviceAccounts: [shop/web]}}]
---
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {name: by-principal}
spec:
  selector: {matchLabels: {app: by-principal}}
  rules:
  - from: [{source: {principals: [cluster.local/ns/shop/sa/web]}}]
