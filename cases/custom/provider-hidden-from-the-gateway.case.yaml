description: A gateway cannot ask an authorizer whose Service is not exported to it, and cannot route to it either.
namespace: shop
workloads:
  edge: {kind: gateway, namespace: edge, ports: {80: http}}
  orders: {}
  guard: {}
mesh:
  extensionProviders:
  - {name: guard, envoyExtAuthzHttp: {service: guard.shop.svc.cluster.local, port: 4180, failOpen: true}}
requests:
- {from: unmeshed, via: edge, to: orders, authorizer: deny, expect: {verdict: allow, authorizerCalled: false}}
- {from: unmeshed, via: edge, to: guard, authorizer: deny, expect: {verdict: no-route, status: 503, authorizerCalled: false}}
---
apiVersion: v1
kind: Service
metadata: {name: guard, annotations: {networking.istio.io/exportTo: .}}
spec: {selector: {app: guard}, ports: [{name: http, port: 4180}]}
---
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {name: ask, namespace: edge}
spec: {action: CUSTOM, provider: {name: guard}, rules: [{}]}
