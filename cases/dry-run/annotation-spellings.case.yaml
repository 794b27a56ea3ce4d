description: The dry-run annotation takes Go's spellings of a boolean, and a false one enforces the policy.
workloads: {web: {}}
requests:
- {from: default/cli, to: web, path: [/one, /letter-t, /title-true, /upper-true], expect: {verdict: allow, dryRun: deny}}
- {from: default/cli, to: web, path: [/zero, /letter-f, /lower-false], expect: {verdict: deny, dryRun: allow}}
---
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {name: one, annotations: {istio.io/dry-run: "1"}}
spec:
  action: DENY
  rules:
  - to: [{operation: {paths: [/one]}}]
---
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {name: letter-t, annotations: {istio.io/dry-run: "t"}}
spec:
  action: DENY
  rules:
  - to: [{operation: {paths: [/letter-t]}}]
---
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {name: title-true, annotations: {istio.io/dry-run: "True"}}
spec:
  action: DENY
  rules:
  - to: [{operation: {paths: [/title-true]}}]
---
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {name: upper-true, annotations: {istio.io/dry-run: "TRUE"}}
spec:
  action: DENY
  rules:
  - to: [{operation: {paths: [/upper-true]}}]
---
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {name: zero, annotations: {istio.io/dry-run: "0"}}
spec:
  action: DENY
  rules:
  - to: [{operation: {paths: [/zero]}}]
---
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {name: letter-f, annotations: {istio.io/dry-run: "F"}}
spec:
  action: DENY
  rules:
  - to: [{operation: {paths: [/letter-f]}}]
---
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {name: lower-false, annotations: {istio.io/dry-run: "false"}}
spec:
  action: DENY
  rules:
  - to: [{operation: {paths: [/lower-false]}}]
