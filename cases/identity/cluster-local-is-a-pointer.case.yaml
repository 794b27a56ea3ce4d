description: In a principal cluster.local stands for the mesh's own trust domain and stops matching a real cluster.local peer; in trustDomains it is literal.
mesh:
  trustDomain: north.test
  caCertificates: [{trustDomains: [cluster.local]}]
workloads: {by-principal: {ports: {8080: http, 5432: tcp}}, by-domain: {ports: {8080: http, 5432: tcp}}}
requests:
- from: [north.test/ns/shop/sa/web, cluster.local/ns/shop/sa/web]
  to: everywhere
  expect: deny
  except:
  - {from: north.test/ns/shop/sa/web, to: by-principal, expect: allow}
  - {from: cluster.local/ns/shop/sa/web, to: by-domain, expect: allow}
---
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {name: by-principal}
spec:
  selector: {matchLabels: {app: by-principal}}
  rules:
  - from: [{source: {principals: [cluster.local/ns/shop/sa/web]}}]
---
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {name: by-domain}
spec:
  selector: {matchLabels: {app: by-domain}}
  rules:
  - from: [{source: {trustDomains: [cluster.local]}}]
