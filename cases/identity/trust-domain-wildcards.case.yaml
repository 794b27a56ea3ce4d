description: A star in a trust domain stays inside the domain and never reaches the account.
mesh:
  caCertificates: [{trustDomains: [eu.partner.test, eu.rival.test, partner.test]}]
workloads: {prefix: {ports: {8080: http, 5432: tcp}}, suffix: {ports: {8080: http, 5432: tcp}}, present: {ports: {8080: http, 5432: tcp}}}
requests:
- from:
  - eu.partner.test/ns/shop/sa/web
  - eu.rival.test/ns/shop/sa/web
  - partner.test/ns/shop/sa/web
  - shop/web.partner.test
  - unmeshed
  to: everywhere
  expect: deny
  except:
  - {to: prefix, from: [eu.partner.test/ns/shop/sa/web, eu.rival.test/ns/shop/sa/web], expect: allow}
  - {to: suffix, from: eu.partner.test/ns/shop/sa/web, expect: allow}
  - {to: present, expect: allow}
  - {from: unmeshed, expect: deny}
---
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {name: prefix}
spec:
  selector: {matchLabels: {app: prefix}}
  rules:
  - from: [{source: {trustDomains: ["eu.*"]}}]
---
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {name: suffix}
spec:
  selector: {matchLabels: {app: suffix}}
  rules:
  - from: [{source: {trustDomains: ["*.partner.test"]}}]
---
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {name: present}
spec:
  selector: {matchLabels: {app: present}}
  rules:
  - from: [{source: {trustDomains: ["*"]}}]
