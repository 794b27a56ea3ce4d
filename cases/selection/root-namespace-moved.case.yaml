description: With another root namespace, istio-system is a namespace like any other.
mesh: {rootNamespace: mesh-config}
workloads:
  web: {namespace: shop}
  dashboard: {namespace: istio-system}
requests:
- from: default/cli
  to: everywhere
  path: [/by-root, /by-istio-system, /other]
  expect: allow
  except:
  - {path: /by-root, expect: {verdict: deny, policy: mesh-config/hide}}
  - {to: dashboard, path: /by-istio-system, expect: {verdict: deny, policy: istio-system/hide}}
- {from: unmeshed, to: web, expect: allow}
- {from: unmeshed, to: dashboard, expect: refused}
---
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {name: hide, namespace: mesh-config}
spec:
  action: DENY
  rules:
  - to: [{operation: {paths: [/by-root]}}]
---
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {name: hide, namespace: istio-system}
spec:
  action: DENY
  rules:
  - to: [{operation: {paths: [/by-istio-system]}}]
---
apiVersion: security.istio.io/v1
kind: PeerAuthentication
metadata: {name: default, namespace: istio-system}
spec:
  mtls: {mode: STRICT}
