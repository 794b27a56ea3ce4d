description: Envoy removes its own control headers and an invalid Referer before any rule sees them, and a gateway removes more.
workloads:
  door: {kind: gateway}
  web: {}
requests:
- from: unmeshed
  to: [web, door]
  headers:
  - {x-envoy-retry-on: 5xx}
  - {referer: ["a b", "about:blank", "https://user@example.test/", "https://example.test/#top"]}
  expect: deny
- from: unmeshed
  to: [web, door]
  headers: [{x-envoy-team: blue}, {referer: ["https://example.test/a?b", "/a:b"]}]
  expect: allow
- {from: unmeshed, to: web, headers: {x-envoy-original-path: /old}, expect: allow}
- {from: unmeshed, to: door, headers: {x-envoy-original-path: /old}, expect: deny}
- from: unmeshed
  to: web
  headers: {x-envoy-upstream-stream-duration-ms: "60000"}
  expect: deny
  except: [{envoy: "<1.40.0", expect: allow}]
# The caller's own sidecar uses this header up.
- {from: shop/client, to: web, headers: {x-envoy-upstream-stream-duration-ms: "60000"}, expect: deny}
---
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {name: any-of-these}
spec:
  rules:
  - when: [{key: "request.headers[referer]", values: ["*"]}]
  - when: [{key: "request.headers[x-envoy-team]", values: ["*"]}]
  - when: [{key: "request.headers[x-envoy-retry-on]", values: ["*"]}]
  - when: [{key: "request.headers[x-envoy-original-path]", values: ["*"]}]
  - when: [{key: "request.headers[x-envoy-upstream-stream-duration-ms]", values: ["*"]}]
