description: All conditions of a rule must hold, for every one of its sources and operations.
workloads: {web: {}}
requests:
- from: [shop/web, bank/web, lab/web]
  to: web
  path: [/a, /b, /c]
  headers: {x-tier: [gold, basic]}
  ip: [203.0.113.7, 192.0.2.7]
  expect: deny
  except:
  - {from: [shop/web, bank/web], path: [/a, /b], headers: {x-tier: gold}, ip: 203.0.113.7, expect: allow}
---
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {name: gold}
spec:
  rules:
  - from: [{source: {namespaces: [shop]}}, {source: {namespaces: [bank]}}]
    to: [{operation: {paths: [/a]}}, {operation: {paths: [/b]}}]
    when:
    - {key: "request.headers[x-tier]", values: [gold]}
    - {key: source.ip, values: [203.0.113.0/24]}
