description: istiod finds an authorizer's Service only by its full name, and denies what a provider with a shorter one would check.
namespace: shop
workloads:
  orders: {}
  stock: {}
  guard: {namespace: auth, ports: {4180: http}}
mesh:
  extensionProviders:
  - {name: short, envoyExtAuthzHttp: {service: guard.auth, port: 4180, failOpen: true}}
  - {name: full, envoyExtAuthzHttp: {service: guard.auth.svc.cluster.local, port: 4180}}
requests:
- {from: unmeshed, to: orders, expect: {verdict: deny, authorizerCalled: false}}
- {from: unmeshed, to: stock, expect: {verdict: allow, authorizerCalled: true}}
---
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {name: orders}
spec: {selector: {matchLabels: {app: orders}}, action: CUSTOM, provider: {name: short}, rules: [{}]}
---
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {name: stock}
spec: {selector: {matchLabels: {app: stock}}, action: CUSTOM, provider: {name: full}, rules: [{}]}
