description: The remote address stays the peer's when the last forwarded entry is no address, when another header carries it, or on a TCP port.
workloads: {web: {ports: {8080: http, 5432: tcp}}}
requests:
- from: unmeshed
  to: web:8080
  ip: [203.0.113.7, 192.0.2.7]
  headers:
  - {x-forwarded-for: [unknown, "203.0.113.9,unknown", "203.0.113.9:4711"]}
  - {x-real-ip: 203.0.113.9}
  - {forwarded: for=203.0.113.9}
  expect: deny
  except: [{ip: 203.0.113.7, expect: allow}]
- from: unmeshed
  to: ["web:8080", "web:5432"]
  headers: {x-forwarded-for: 203.0.113.9}
  expect: allow
  except: [{to: "web:5432", expect: deny}]
---
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {name: office}
spec:
  rules:
  - from: [{source: {remoteIpBlocks: [203.0.113.0/24]}}]
