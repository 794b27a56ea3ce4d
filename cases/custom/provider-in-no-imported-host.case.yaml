description: An authorizer outside the cluster is not asked by a sidecar that imports its host from no namespace.
namespace: shop
workloads: {orders: {}, stock: {}}
mesh:
  extensionProviders:
  - {name: guard, envoyExtAuthzHttp: {service: guard.example.test, port: 4180}}
requests:
- {from: unmeshed, to: orders, expect: {verdict: deny, authorizerCalled: false}}
- {from: unmeshed, to: stock, expect: {verdict: allow, authorizerCalled: true}}
---
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {name: ask}
spec: {action: CUSTOM, provider: {name: guard}, rules: [{}]}
---
apiVersion: networking.istio.io/v1
kind: Sidecar
metadata: {name: orders}
spec: {workloadSelector: {labels: {app: orders}}, egress: [{hosts: ["*/*.cluster.local"]}]}
---
apiVersion: networking.istio.io/v1
kind: Sidecar
metadata: {name: stock}
spec: {workloadSelector: {labels: {app: stock}}, egress: [{hosts: ["./*"]}]}
