description: A request principal matches one issuer and subject, as a field and as a condition, and its negation also matches no token.
workloads: {field: {}, not-field: {}, when: {}, not-when: {}}
tokens:
  ana: {claims: {iss: "https://login.example.test", sub: ana}}
  bo-other: {claims: {iss: other.example.test, sub: bo}}
  ana-other: {claims: {iss: other.example.test, sub: ana}}
  bo: {claims: {iss: "https://login.example.test", sub: bo}}
  anabel: {claims: {iss: "https://login.example.test", sub: anabel}}
  capital: {claims: {iss: "https://login.example.test", sub: Ana}}
  no-subject: {claims: {iss: "https://login.example.test"}}
requests:
- from: [shop/web, unmeshed]
  to: everywhere
  token: [ana, bo-other]
  expect: allow
  except: [{to: [not-field, not-when], expect: deny}]
- from: [shop/web, unmeshed]
  to: everywhere
  token: [ana-other, bo, anabel, capital, no-subject, none]
  expect: deny
  except: [{to: [not-field, not-when], expect: allow}]
---
apiVersion: security.istio.io/v1
kind: RequestAuthentication
metadata: {name: issuers}
spec:
  jwtRules:
  - {issuer: "https://login.example.test", jwksUri: "https://login.example.test/keys"}
  - {issuer: other.example.test, jwksUri: "https://other.example.test/keys"}
---
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {name: field}
spec:
  selector: {matchLabels: {app: field}}
  rules:
  - from: [{source: {requestPrincipals: ["https://login.example.test/ana", other.example.test/bo]}}]
---
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {name: not-field}
spec:
  selector: {matchLabels: {app: not-field}}
  rules:
  - from: [{source: {notRequestPrincipals: ["https://login.example.test/ana", other.example.test/bo]}}]
---
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {name: when}
spec:
  selector: {matchLabels: {app: when}}
  rules:
  - when: [{key: request.auth.principal, values: ["https://login.example.test/ana", other.example.test/bo]}]
---
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {name: not-when}
spec:
  selector: {matchLabels: {app: not-when}}
  rules:
  - when: [{key: request.auth.principal, notValues: ["https://login.example.test/ana", other.example.test/bo]}]
