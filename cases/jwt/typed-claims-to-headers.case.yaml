description: Copying a boolean, numeric or nested claim to a header turns it into text that a policy can match.
workloads: {web: {}}
tokens:
  fitting: {claims: {iss: "https://login.example.test", sub: ana, mfa: true, grade: 3, home: {city: Oslo}}}
  other: {claims: {iss: "https://login.example.test", sub: bo, mfa: false, grade: 30, home: {city: Lima}}}
requests:
- from: shop/web
  to: web
  path: [/mfa, /grade, /city]
  token: [fitting, other, none]
  expect: deny
  except: [{token: fitting, expect: allow}]
---
apiVersion: security.istio.io/v1
kind: RequestAuthentication
metadata: {name: issuer}
spec:
  jwtRules:
  - issuer: "https://login.example.test"
    jwksUri: "https://login.example.test/keys"
    outputClaimToHeaders:
    - {header: x-mfa, claim: mfa}
    - {header: x-grade, claim: grade}
    - {header: x-city, claim: home.city}
---
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {name: by-header}
spec:
  rules:
  - {to: [{operation: {paths: [/mfa]}}], when: [{key: "request.headers[x-mfa]", values: ["true"]}]}
  - {to: [{operation: {paths: [/grade]}}], when: [{key: "request.headers[x-grade]", values: ["3"]}]}
  - {to: [{operation: {paths: [/city]}}], when: [{key: "request.headers[x-city]", values: [Oslo]}]}
