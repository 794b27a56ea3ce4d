description: An abort of every request is an answer, while a partial abort, a delay, a mirror and retries change no verdict and no counter.
namespace: shop
workloads: {door: {kind: gateway, ports: {80: http}}, orders: {status: 503}, shadow: {}}
requests:
- {from: unmeshed, via: door, to: orders, path: /abort, expect: {verdict: answered, status: 418, at: door}}
- {from: unmeshed, via: door, to: orders, path: [/some, /delay, /mirror, /retry], expect: {verdict: allow, status: 503}}
stats:
  orders: {http.inbound_0.0.0.0_8080;.rbac.allowed: 4}
---
apiVersion: networking.istio.io/v1
kind: VirtualService
metadata: {name: shop}
spec:
  hosts: ["*"]
  gateways: [door]
  http:
  - match: [{uri: {exact: /abort}}]
    fault: {abort: {httpStatus: 418, percentage: {value: 100}}}
    route: [{destination: {host: orders}}]
  - match: [{uri: {exact: /some}}]
    fault: {abort: {httpStatus: 418, percentage: {value: 99}}}
    route: [{destination: {host: orders}}]
  - match: [{uri: {exact: /delay}}]
    fault: {delay: {fixedDelay: 60s, percentage: {value: 100}}}
    route: [{destination: {host: orders}}]
  - match: [{uri: {exact: /mirror}}]
    mirror: {host: shadow}
    route: [{destination: {host: orders}}]
  - retries: {attempts: 3, retryOn: 5xx}
    route: [{destination: {host: orders}}]
---
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {name: any}
spec:
  selector: {matchLabels: {app: orders}}
  rules: [{}]
