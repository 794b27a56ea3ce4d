description: On newer Envoys one good value among repeated headers satisfies an ALLOW; older ones match the joined text.
workloads: {exact: {}, prefix: {}}
requests:
- from: default/cli
  to: everywhere
  headers: {x-team: {repeat: [green, red]}}
  expect: allow
  except: [{envoy: ["<1.36.5", "=1.37.0"], expect: deny}]
- from: default/cli
  to: everywhere
  headers: {x-team: {repeat: [red, green]}}
  expect: allow
  except: [{to: exact, envoy: ["<1.36.5", "=1.37.0"], expect: deny}]
- {from: default/cli, to: everywhere, headers: {x-team: {repeat: [green, blue]}}, expect: deny}
---
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {name: exact}
spec:
  selector: {matchLabels: {app: exact}}
  rules:
  - when: [{key: "request.headers[x-team]", values: [red]}]
---
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {name: prefix}
spec:
  selector: {matchLabels: {app: prefix}}
  rules:
  - when: [{key: "request.headers[x-team]", values: ["red*"]}]
