description: Nothing sets the metadata of an experimental key, so its values never match and its notValues always do.
workloads: {when: {ports: {8080: http, 5432: tcp}}, not-when: {ports: {8080: http, 5432: tcp}}}
requests:
- from: [shop/web, unmeshed]
  to: everywhere
  expect: deny
  except: [{to: not-when, expect: allow}]
---
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {name: when}
spec:
  selector: {matchLabels: {app: when}}
  rules:
  - when: [{key: "experimental.envoy.filters.network.mysql_proxy[shop.orders]", values: ["[update]", "*"]}]
---
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {name: not-when}
spec:
  selector: {matchLabels: {app: not-when}}
  rules:
  - when: [{key: "experimental.envoy.filters.network.mysql_proxy[shop.orders]", notValues: ["[update]", "*"]}]
