description: A provider with a bad setting denies what its rules match without being asked, even with failOpen.
mesh:
  extensionProviders:
  - {name: Bad_Name, envoyExtAuthzHttp: {service: authz.auth.svc.cluster.local, port: 8000}}
  - {name: bad-port, envoyExtAuthzHttp: {service: authz.auth.svc.cluster.local, port: 70000}}
  - {name: bad-status, envoyExtAuthzGrpc: {service: authz.auth.svc.cluster.local, port: 9000, statusOnError: "499", failOpen: true}}
  - {name: bad-prefix, envoyExtAuthzHttp: {service: authz.auth.svc.cluster.local, port: 8000, pathPrefix: check}}
  - {name: bad-headers, envoyExtAuthzHttp: {service: authz.auth.svc.cluster.local, port: 8000, includeRequestHeadersInCheck: ["*"]}}
  - {name: sound, envoyExtAuthzHttp: {service: authz.auth.svc.cluster.local, port: 8000, pathPrefix: /check, includeRequestHeadersInCheck: ["x-*"]}}
workloads: {bad-name: {}, bad-port: {}, bad-status: {}, bad-prefix: {}, bad-headers: {}, sound: {}}
requests:
- from: shop/web
  to: everywhere
  path: /account
  expect: {verdict: deny, status: 403, authorizerCalled: false}
  except: [{to: sound, expect: {verdict: allow, authorizerCalled: true}}]
- {from: shop/web, to: everywhere, expect: {verdict: allow, authorizerCalled: false}}
stats:
  bad-port: {"http.inbound_0.0.0.0_8080;.rbac.allowed": 1, "http.inbound_0.0.0.0_8080;.rbac.denied": 1}
---
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {name: bad-name}
spec:
  selector: {matchLabels: {app: bad-name}}
  action: CUSTOM
  provider: {name: Bad_Name}
  rules:
  - to: [{operation: {paths: [/account]}}]
---
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {name: bad-port}
spec:
  selector: {matchLabels: {app: bad-port}}
  action: CUSTOM
  provider: {name: bad-port}
  rules:
  - to: [{operation: {paths: [/account]}}]
---
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {name: bad-status}
spec:
  selector: {matchLabels: {app: bad-status}}
  action: CUSTOM
  provider: {name: bad-status}
  rules:
  - to: [{operation: {paths: [/account]}}]
---
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {name: bad-prefix}
spec:
  selector: {matchLabels: {app: bad-prefix}}
  action: CUSTOM
  provider: {name: bad-prefix}
  rules:
  - to: [{operation: {paths: [/account]}}]
---
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {name: bad-headers}
spec:
  selector: {matchLabels: {app: bad-headers}}
  action: CUSTOM
  provider: {name: bad-headers}
  rules:
  - to: [{operation: {paths: [/account]}}]
---
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {name: sound}
spec:
  selector: {matchLabels: {app: sound}}
  action: CUSTOM
  provider: {name: sound}
  rules:
  - to: [{operation: {paths: [/account]}}]
