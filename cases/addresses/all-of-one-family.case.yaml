description: A range of every IPv4 address holds no IPv6 one, so a DENY on it leaves IPv6 callers in, and the other way round.
workloads: {no-ipv4: {ports: {8080: http, 5432: tcp}}, no-ipv6: {ports: {8080: http, 5432: tcp}}}
requests:
- from: [shop/web, unmeshed]
  to: everywhere
  ip: [192.0.2.7, "2001:db8::7"]
  expect: allow
  except:
  - {to: no-ipv4, ip: 192.0.2.7, expect: deny}
  - {to: no-ipv6, ip: "2001:db8::7", expect: deny}
---
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {name: no-ipv4}
spec:
  selector: {matchLabels: {app: no-ipv4}}
  action: DENY
  rules:
  - from: [{source: {ipBlocks: [0.0.0.0/0]}}]
---
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {name: no-ipv6}
spec:
  selector: {matchLabels: {app: no-ipv6}}
  action: DENY
  rules:
  - from: [{source: {remoteIpBlocks: ["::/0"]}}]
