description: Two stars ask for a subject that is a star, a starred URL is cut inside its scheme, and a value without a slash asks for an empty subject.
workloads: {two-stars: {}, starred-url: {}, no-slash: {}, mended: {}}
tokens:
  ana: {claims: {iss: "https://login.example.test", sub: ana}}
  star: {claims: {iss: "https://login.example.test", sub: "*"}}
requests:
- from: shop/web
  to: everywhere
  token: [ana, star]
  expect: deny
  except:
  - {to: two-stars, token: star, expect: allow}
  - {to: mended, expect: allow}
---
apiVersion: security.istio.io/v1
kind: RequestAuthentication
metadata: {name: issuer}
spec:
  jwtRules:
  - {issuer: "https://login.example.test", jwksUri: "https://login.example.test/keys"}
---
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {name: two-stars}
spec:
  selector: {matchLabels: {app: two-stars}}
  rules:
  - from: [{source: {requestPrincipals: ["*/*"]}}]
---
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {name: starred-url}
spec:
  selector: {matchLabels: {app: starred-url}}
  rules:
  - from: [{source: {requestPrincipals: ["https://login.example.test*"]}}]
---
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {name: no-slash}
spec:
  selector: {matchLabels: {app: no-slash}}
  rules:
  - from: [{source: {requestPrincipals: [ana]}}]
---
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {name: mended}
spec:
  selector: {matchLabels: {app: mended}}
  rules:
  - from: [{source: {requestPrincipals: ["https://login.example.test/*"]}}]
