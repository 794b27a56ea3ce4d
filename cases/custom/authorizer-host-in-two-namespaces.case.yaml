description: "A provider whose host has ServiceEntries in two namespaces is invalid unless it names one, so its policy denies."
namespace: shop
mesh:
  extensionProviders:
  - {name: authz, envoyExtAuthzHttp: {service: authz.example.test, port: 8080}}
  - {name: named, envoyExtAuthzHttp: {service: depot/authz.example.test, port: 8080}}
workloads:
  orders: {}
  cart: {}
requests:
- {from: unmeshed, to: orders, expect: {verdict: deny, status: 403}}
- {from: unmeshed, to: cart, expect: allow}
---
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {name: ask-orders, namespace: shop}
spec:
  selector: {matchLabels: {app: orders}}
  action: CUSTOM
  provider: {name: authz}
  rules: [{}]
---
apiVersion: networking.istio.io/v1
kind: ServiceEntry
metadata: {name: authz, namespace: shop, creationTimestamp: "2024-01-01T00:00:00Z"}
spec:
  hosts: [authz.example.test]
  resolution: DNS
  ports: [{number: 8080, name: http-8080, protocol: HTTP}]
---
apiVersion: networking.istio.io/v1
kind: ServiceEntry
metadata: {name: authz, namespace: depot, creationTimestamp: "2024-01-02T00:00:00Z"}
spec:
  hosts: [authz.example.test]
  resolution: DNS
  ports: [{number: 8080, name: http-8080, protocol: HTTP}]
---
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {name: ask-cart, namespace: shop}
spec:
  selector: {matchLabels: {app: cart}}
  action: CUSTOM
  provider: {name: named}
  rules: [{}]
