description: A header's value matches exactly, by prefix or by suffix, in its own letter case, and notValues also matches when it is missing.
workloads: {when: {}, not-when: {}}
requests:
- from: default/cli
  to: everywhere
  protocol: [http1, http2]
  headers: {x-team: [red, blue-, blue-2, night-ops]}
  expect: allow
  except: [{to: not-when, expect: deny}]
- from: default/cli
  to: everywhere
  protocol: [http1, http2]
  headers:
  - {x-team: [Red, reds, blue, Blue-2, night-ops-2, "red,green", ""]}
  - {x-teams: red}
  expect: deny
  except: [{to: not-when, expect: allow}]
- {from: default/cli, to: everywhere, expect: deny, except: [{to: not-when, expect: allow}]}
---
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {name: when}
spec:
  selector: {matchLabels: {app: when}}
  rules:
  - when: [{key: "request.headers[x-team]", values: [red, "blue-*", "*-ops"]}]
---
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {name: not-when}
spec:
  selector: {matchLabels: {app: not-when}}
  rules:
  - when: [{key: "request.headers[x-team]", notValues: [red, "blue-*", "*-ops"]}]
