description: Behind a gateway the identity and the peer address are the gateway's, and only HTTP still carries the caller's address.
workloads:
  door: {kind: gateway, namespace: edge, ip: 198.51.100.80, ports: {80: http, 5432: tcp}}
  gateway-identity: {ports: {8080: http, 5432: tcp}}
  gateway-address: {ports: {8080: http, 5432: tcp}}
  caller-identity: {ports: {8080: http, 5432: tcp}}
  caller-address: {ports: {8080: http, 5432: tcp}}
  caller-as-remote: {ports: {8080: http, 5432: tcp}}
requests:
- from: shop/web
  via: door:80
  to: ["gateway-identity:8080", "gateway-address:8080", "caller-identity:8080", "caller-address:8080", "caller-as-remote:8080"]
  ip: 203.0.113.7
  expect: allow
  except: [{to: [caller-identity, caller-address], expect: deny}]
- from: shop/web
  via: door:5432
  to: ["gateway-identity:5432", "gateway-address:5432", "caller-identity:5432", "caller-address:5432", "caller-as-remote:5432"]
  ip: 203.0.113.7
  expect: allow
  except: [{to: [caller-identity, caller-address, caller-as-remote], expect: deny}]
---
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {name: gateway-identity}
spec:
  selector: {matchLabels: {app: gateway-identity}}
  rules:
  - from: [{source: {principals: [cluster.local/ns/edge/sa/door]}}]
---
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {name: gateway-address}
spec:
  selector: {matchLabels: {app: gateway-address}}
  rules:
  - from: [{source: {ipBlocks: [198.51.100.80]}}]
---
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {name: caller-identity}
spec:
  selector: {matchLabels: {app: caller-identity}}
  rules:
  - from: [{source: {principals: [cluster.local/ns/shop/sa/web]}}]
---
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {name: caller-address}
spec:
  selector: {matchLabels: {app: caller-address}}
  rules:
  - from: [{source: {ipBlocks: [203.0.113.7]}}]
---
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {name: caller-as-remote}
spec:
  selector: {matchLabels: {app: caller-as-remote}}
  rules:
  - from: [{source: {remoteIpBlocks: [203.0.113.7]}}]
