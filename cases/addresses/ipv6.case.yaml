description: IPv6 addresses and ranges match as IPv4 ones do.
workloads:
  field: {ports: {8080: http, 5432: tcp}}
  not-field: {ports: {8080: http, 5432: tcp}}
  when: {ports: {8080: http, 5432: tcp}}
  not-when: {ports: {8080: http, 5432: tcp}}
requests:
- from: [shop/web, unmeshed]
  to: everywhere
  ip: ["2001:db8:a::1", "2001:db8:a:ffff::1", "2001:db8:c::7"]
  expect: allow
  except: [{to: [not-field, not-when], expect: deny}]
- from: [shop/web, unmeshed]
  to: everywhere
  ip: ["2001:db8:b::1", "2001:db8:c::8", 192.0.2.7]
  expect: deny
  except: [{to: [not-field, not-when], expect: allow}]
---
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {name: field}
spec:
  selector: {matchLabels: {app: field}}
  rules:
  - from: [{source: {ipBlocks: ["2001:db8:a::/48", "2001:DB8:C:0:0:0:0:7"]}}]
---
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {name: not-field}
spec:
  selector: {matchLabels: {app: not-field}}
  rules:
  - from: [{source: {notIpBlocks: ["2001:db8:a::/48", "2001:DB8:C:0:0:0:0:7"]}}]
---
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {name: when}
spec:
  selector: {matchLabels: {app: when}}
  rules:
  - when: [{key: source.ip, values: ["2001:db8:a::/48", "2001:DB8:C:0:0:0:0:7"]}]
---
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {name: not-when}
spec:
  selector: {matchLabels: {app: not-when}}
  rules:
  - when: [{key: source.ip, notValues: ["2001:db8:a::/48", "2001:DB8:C:0:0:0:0:7"]}]
