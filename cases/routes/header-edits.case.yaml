description: The next hop's policy sees a route's header edits, where set overwrites a forged value, add keeps it beside the new one, and remove runs before both.
namespace: shop
workloads: {door: {kind: gateway, ports: {80: http}}, orders: {}}
requests:
- from: unmeshed
  via: door:80
  to: orders
  path: [/kept, /set, /add, /remove, /remove-and-add, /per-destination]
  headers: [{}, {x-role: admin}]
  expect: {verdict: allow, received: {headers: {x-role: guest}}}
  except:
  - {path: [/kept, /remove], expect: {verdict: deny, at: orders}}
  - {path: /kept, headers: {x-role: admin}, expect: {verdict: allow, received: {headers: {x-role: admin}}}}
  - {path: /add, headers: {x-role: admin}, expect: {verdict: allow, received: {headers: {x-role: "admin,guest"}}}}
  - {path: /add, headers: {x-role: admin}, envoy: ["<1.36.5", "=1.37.0"], expect: {verdict: deny, at: orders}}
- {from: unmeshed, via: "door:80", to: orders, path: /remove, headers: {x-role: root}, expect: {verdict: deny, at: door}}
---
apiVersion: networking.istio.io/v1
kind: Gateway
metadata: {name: door}
spec:
  selector: {app: door}
  servers: [{port: {number: 80, name: http, protocol: HTTP}, hosts: ["*"]}]
---
apiVersion: networking.istio.io/v1
kind: VirtualService
metadata: {name: shop}
spec:
  hosts: ["*"]
  gateways: [door]
  http:
  - match: [{uri: {exact: /set}}]
    headers: {request: {set: {X-Role: guest}}}
    route: [{destination: {host: orders}}]
  - match: [{uri: {exact: /add}}]
    headers: {request: {add: {x-role: guest}}}
    route: [{destination: {host: orders}}]
  - match: [{uri: {exact: /remove}}]
    headers: {request: {remove: [x-role]}}
    route: [{destination: {host: orders}}]
  - match: [{uri: {exact: /remove-and-add}}]
    headers: {request: {add: {x-role: guest}, remove: [x-role]}}
    route: [{destination: {host: orders}}]
  - match: [{uri: {exact: /per-destination}}]
    headers: {request: {set: {x-role: nobody}}}
    route: [{destination: {host: orders}, headers: {request: {set: {x-role: guest}}}}]
  - route: [{destination: {host: orders}}]
---
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {name: no-root}
spec:
  selector: {matchLabels: {app: door}}
  action: DENY
  rules: [{when: [{key: "request.headers[x-role]", values: [root]}]}]
---
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {name: roles}
spec:
  selector: {matchLabels: {app: orders}}
  rules: [{when: [{key: "request.headers[x-role]", values: [guest, admin]}]}]
