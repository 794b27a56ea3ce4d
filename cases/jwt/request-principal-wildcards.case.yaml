description: A star in a request principal widens the issuer or the subject, by its side and by whether the value has a slash.
workloads: {web: {}}
tokens:
  ana: {claims: {iss: login.example.test, sub: ana}}
  anabel: {claims: {iss: login.example.test, sub: anabel}}
  dana: {claims: {iss: login.example.test, sub: dana}}
  ana-other: {claims: {iss: id.other.test, sub: ana}}
  no-subject: {claims: {iss: login.example.test}}
requests:
- from: shop/web
  to: web
  path: [/any, /any-issuer, /issuer-suffix, /subject-suffix, /any-subject, /subject-prefix, /issuer-prefix]
  token: [ana, anabel, dana, ana-other, no-subject, none]
  expect: deny
  except:
  - {path: /any, token: [ana, anabel, dana, ana-other], expect: allow}
  - {path: /any-issuer, token: [ana, ana-other], expect: allow}
  - {path: /issuer-suffix, token: ana, expect: allow}
  - {path: /subject-suffix, token: [ana, dana, ana-other], expect: allow}
  - {path: [/any-subject, /issuer-prefix], token: [ana, anabel, dana], expect: allow}
  - {path: /subject-prefix, token: [ana, anabel], expect: allow}
---
apiVersion: security.istio.io/v1
kind: RequestAuthentication
metadata: {name: issuers}
spec:
  jwtRules:
  - {issuer: login.example.test, jwksUri: "https://login.example.test/keys"}
  - {issuer: id.other.test, jwksUri: "https://id.other.test/keys"}
---
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {name: patterns}
spec:
  rules:
  - {to: [{operation: {paths: [/any]}}], from: [{source: {requestPrincipals: ["*"]}}]}
  - {to: [{operation: {paths: [/any-issuer]}}], from: [{source: {requestPrincipals: ["*/ana"]}}]}
  - {to: [{operation: {paths: [/issuer-suffix]}}], from: [{source: {requestPrincipals: ["*.example.test/ana"]}}]}
  - {to: [{operation: {paths: [/subject-suffix]}}], from: [{source: {requestPrincipals: ["*ana"]}}]}
  - {to: [{operation: {paths: [/any-subject]}}], from: [{source: {requestPrincipals: ["login.example.test/*"]}}]}
  - {to: [{operation: {paths: [/subject-prefix]}}], from: [{source: {requestPrincipals: ["login.example.test/ana*"]}}]}
  - {to: [{operation: {paths: [/issuer-prefix]}}], from: [{source: {requestPrincipals: ["login.*"]}}]}
