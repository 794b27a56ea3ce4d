description: A lone star asks only that the header be there, so an empty value satisfies it.
workloads: {when: {}, not-when: {}}
requests:
- from: default/cli
  to: everywhere
  protocol: [http1, http2]
  headers: {x-api-key: [k-123, ""]}
  expect: allow
  except: [{to: not-when, expect: deny}]
- from: default/cli
  to: everywhere
  protocol: [http1, http2]
  headers: {x-other: k-123}
  expect: deny
  except: [{to: not-when, expect: allow}]
---
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {name: when}
spec:
  selector: {matchLabels: {app: when}}
  rules:
  - when: [{key: "request.headers[x-api-key]", values: ["*"]}]
---
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {name: not-when}
spec:
  selector: {matchLabels: {app: not-when}}
  rules:
  - when: [{key: "request.headers[x-api-key]", notValues: ["*"]}]
