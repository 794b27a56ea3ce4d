description: A dry-run denial or an AUDIT match on either hop is reported for the request.
workloads:
  door: {kind: gateway, ports: {80: http}}
  web: {}
requests:
- {from: unmeshed, via: "door:80", to: web, expect: {verdict: allow, dryRun: allow, audit: false}}
- {from: unmeshed, via: "door:80", to: web, path: [/door, /web], expect: {verdict: allow, dryRun: deny, audit: false}}
- {from: unmeshed, via: "door:80", to: web, method: PUT, expect: {verdict: allow, dryRun: allow, audit: true}}
stats:
  door: {"http.outbound_0.0.0.0_80;.rbac.istio_dry_run_deny_.shadow_denied": 1}
  web: {"http.inbound_0.0.0.0_8080;.rbac.istio_dry_run_deny_.shadow_denied": 1}
---
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {name: door, annotations: {istio.io/dry-run: "true"}}
spec:
  selector: {matchLabels: {app: door}}
  action: DENY
  rules:
  - to: [{operation: {paths: [/door]}}]
---
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {name: web, annotations: {istio.io/dry-run: "true"}}
spec:
  selector: {matchLabels: {app: web}}
  action: DENY
  rules:
  - to: [{operation: {paths: [/web]}}]
---
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {name: writes}
spec:
  selector: {matchLabels: {app: door}}
  action: AUDIT
  rules:
  - to: [{operation: {methods: [PUT]}}]
