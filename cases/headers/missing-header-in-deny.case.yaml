description: On HTTP a missing header does not match a DENY's values; requiring the header takes notValues.
workloads: {by-values: {}, by-not-values: {}}
requests:
- {from: default/cli, to: everywhere, headers: {x-plan: member}, expect: allow}
- {from: default/cli, to: everywhere, headers: {x-plan: guest}, expect: deny}
- {from: default/cli, to: by-values, expect: allow}
- {from: default/cli, to: by-not-values, expect: deny}
---
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {name: by-values}
spec:
  selector: {matchLabels: {app: by-values}}
  action: DENY
  rules:
  - when: [{key: "request.headers[x-plan]", values: [guest]}]
---
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {name: by-not-values}
spec:
  selector: {matchLabels: {app: by-not-values}}
  action: DENY
  rules:
  - when: [{key: "request.headers[x-plan]", notValues: [member]}]
