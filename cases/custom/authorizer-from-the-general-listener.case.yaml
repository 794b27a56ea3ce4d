description: "A proxy has its authorizer's cluster if any egress listener imports it, even where another listener names its port."
namespace: shop
mesh:
  extensionProviders:
  - {name: authz, envoyExtAuthzHttp: {service: authz.auth.svc.cluster.local, port: 8080}}
workloads:
  orders: {}
  authz: {kind: unmeshed, namespace: auth, ports: {8080: http}}
requests:
- {from: unmeshed, to: orders, expect: allow}
- {from: unmeshed, to: orders, authorizer: deny, expect: deny}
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
kind: Sidecar
metadata: {name: default, namespace: shop}
spec:
  egress:
  - {port: {number: 8080, name: http-8080, protocol: HTTP}, hosts: ["./*"]}
  - {hosts: ["*/*"]}
