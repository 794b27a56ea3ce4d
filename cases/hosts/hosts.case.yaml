description: A host matches exactly, by suffix or by prefix, in any letter case, and notHosts matches the rest.
workloads: {field: {}, not-field: {}}
requests:
- from: default/cli
  to: everywhere
  protocol: [http1, http2]
  host: [shop.test, SHOP.test, api.example.test, a.b.EXAMPLE.test, admin.test, "Admin.other.test:8080"]
  expect: allow
  except: [{to: not-field, expect: deny}]
- from: default/cli
  to: everywhere
  protocol: [http1, http2]
  host: [myshop.test, shop.tests, example.test, badexample.test, "api.example.test:8080", admins.test]
  expect: deny
  except: [{to: not-field, expect: allow}]
---
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {name: field}
spec:
  selector: {matchLabels: {app: field}}
  rules:
  - to: [{operation: {hosts: [Shop.test, "*.example.test", "admin.*"]}}]
---
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {name: not-field}
spec:
  selector: {matchLabels: {app: not-field}}
  rules:
  - to: [{operation: {notHosts: [Shop.test, "*.example.test", "admin.*"]}}]
