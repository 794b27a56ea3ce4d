description: A TCP server sees addresses and ports only, and reads no SNI even when TLS crosses it.
workloads:
  door: {kind: gateway, ports: {5432: tcp, 5433: tcp}}
  db: {ports: {5432: tcp}}
requests:
- from: [shop/web, unmeshed]
  via: ["door:5432", "door:5433"]
  to: db
  protocol: [tcp, tls]
  ip: [203.0.113.7, 192.0.2.7]
  expect: {verdict: deny, policy: none, at: door}
  except: [{via: "door:5432", ip: 203.0.113.7, expect: {verdict: allow, rule: 0}}]
stats:
  door: {tcp.rbac.allowed: 4, tcp.rbac.denied: 12}
---
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {name: door}
spec:
  selector: {matchLabels: {app: door}}
  rules:
  - {from: [{source: {ipBlocks: [203.0.113.0/24]}}], to: [{operation: {ports: ["5432"]}}]}
  - from: [{source: {principals: ["*"]}}]
  - when: [{key: connection.sni, values: ["*"]}]
