description: With N trusted proxies the client is the Nth forwarded address from the right, or the peer when there are fewer.
workloads:
  zero: {kind: gateway, namespace: edge, ports: {80: http}}
  one: {kind: gateway, namespace: edge, ports: {80: http}, numTrustedProxies: 1}
  two: {kind: gateway, namespace: edge, ports: {80: http}, numTrustedProxies: 2}
  web: {}
requests:
- from: unmeshed
  via: ["zero:80", "one:80", "two:80"]
  to: web
  headers:
    x-forwarded-for: [203.0.113.7, "192.0.2.1,203.0.113.7", "203.0.113.7,192.0.2.1", "203.0.113.7,192.0.2.1,192.0.2.2"]
  expect: deny
  except:
  - {via: "one:80", headers: {x-forwarded-for: [203.0.113.7, "192.0.2.1,203.0.113.7"]}, expect: allow}
  - {via: "two:80", headers: {x-forwarded-for: "203.0.113.7,192.0.2.1"}, expect: allow}
- from: unmeshed
  via: ["zero:80", "one:80", "two:80"]
  to: web
  ip: 203.0.113.7
  headers: {x-forwarded-for: 192.0.2.1}
  expect: allow
  except: [{via: "one:80", expect: deny}]
---
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {name: office, namespace: edge}
spec:
  rules:
  - from: [{source: {remoteIpBlocks: [203.0.113.0/24]}}]
