description: A port that only `portLevelMtls` names is counted with the other undeclared ones.
workloads: {web: {}}
requests:
- {from: unmeshed, to: "web:7000", direct: true, protocol: http1, expect: deny}
stats:
  web: {"http.InboundPassthroughCluster;.rbac.denied": 1}
---
apiVersion: security.istio.io/v1
kind: PeerAuthentication
metadata: {name: web}
spec: {selector: {matchLabels: {app: web}}, mtls: {mode: STRICT}, portLevelMtls: {7000: {mode: DISABLE}}}
---
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {name: nothing}
spec: {}
