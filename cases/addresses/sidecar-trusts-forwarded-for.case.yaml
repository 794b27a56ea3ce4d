description: A sidecar takes the last X-Forwarded-For entry as the remote address, so any caller can choose it; the peer address is beyond its reach.
workloads: {remote: {}, peer: {}}
requests:
- from: [shop/web, unmeshed]
  to: everywhere
  protocol: [http1, http2]
  ip: 192.0.2.7
  headers: {x-forwarded-for: [203.0.113.7, "192.0.2.9,203.0.113.7", "192.0.2.9, 203.0.113.7"]}
  expect: allow
  except: [{to: peer, expect: deny}]
- from: [shop/web, unmeshed]
  to: everywhere
  protocol: [http1, http2]
  ip: 203.0.113.7
  headers: {x-forwarded-for: [192.0.2.9, "203.0.113.7,192.0.2.9", "2001:db8::7"]}
  expect: deny
  except: [{to: peer, expect: allow}]
---
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {name: remote}
spec:
  selector: {matchLabels: {app: remote}}
  rules:
  - from: [{source: {remoteIpBlocks: [203.0.113.0/24]}}]
---
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {name: peer}
spec:
  selector: {matchLabels: {app: peer}}
  rules:
  - from: [{source: {ipBlocks: [203.0.113.0/24]}}]
