description: Before Envoy 1.40, a caller can forge a claim's header on a preflight, or with the token of an issuer that sorts earlier.
workloads: {web: {}}
tokens:
  partner: {claims: {iss: "https://partner.example.test", sub: eve}}
  staff: {claims: {iss: "https://staff.example.test", sub: bob, role: clerk}}
  admin: {claims: {iss: "https://staff.example.test", sub: alice, role: admin}}
requests:
- {from: shop/client, to: web, token: admin, expect: allow}
- from: shop/client
  to: web
  headers: {x-role: admin}
  token: [none, staff, partner]
  expect: deny
  except: [{token: partner, envoy: "<1.40.0", expect: allow}]
- from: shop/client
  to: web
  method: [OPTIONS, GET]
  headers: {x-role: admin, origin: "https://example.test", access-control-request-method: GET}
  expect: deny
  except: [{method: OPTIONS, envoy: "<1.40.0", expect: allow}]
---
apiVersion: security.istio.io/v1
kind: RequestAuthentication
metadata: {name: two-issuers}
spec:
  jwtRules:
  - {issuer: "https://partner.example.test", jwksUri: "https://partner.example.test/keys"}
  - issuer: "https://staff.example.test"
    jwksUri: "https://staff.example.test/keys"
    outputClaimToHeaders: [{header: x-role, claim: role}]
---
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {name: admins}
spec:
  rules:
  - when: [{key: "request.headers[x-role]", values: [admin]}]
