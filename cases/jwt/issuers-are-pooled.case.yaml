description: The issuers of every RequestAuthentication that applies are pooled, from the mesh, the namespace and the workload.
workloads:
  web: {namespace: shop}
  cart: {namespace: shop}
  ledger: {namespace: bank}
tokens:
  mesh: {claims: {iss: mesh.test, sub: ana}}
  shop: {claims: {iss: shop.test, sub: ana}}
  web: {claims: {iss: web.test, sub: ana}}
  forged: {claims: {iss: shop.test, sub: ana}, state: forged}
requests:
- from: default/cli
  to: everywhere
  token: [mesh, shop, web, forged, none]
  expect: {verdict: bad-token, status: 401}
  except:
  - {token: mesh, expect: allow}
  - {token: shop, to: [web, cart], expect: allow}
  - {token: web, to: web, expect: allow}
  - {token: none, expect: deny}
---
apiVersion: security.istio.io/v1
kind: RequestAuthentication
metadata: {name: mesh, namespace: istio-system}
spec:
  jwtRules:
  - {issuer: mesh.test, jwksUri: "https://mesh.test/keys"}
---
apiVersion: security.istio.io/v1
kind: RequestAuthentication
metadata: {name: shop, namespace: shop}
spec:
  jwtRules:
  - {issuer: shop.test, jwksUri: "https://shop.test/keys"}
---
apiVersion: security.istio.io/v1
kind: RequestAuthentication
metadata: {name: web, namespace: shop}
spec:
  selector: {matchLabels: {app: web}}
  jwtRules:
  - {issuer: web.test, jwksUri: "https://web.test/keys"}
---
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {name: signed-in, namespace: istio-system}
spec:
  rules:
  - from: [{source: {requestPrincipals: ["*"]}}]
