description: A port's settings, found by Service port, replace the rule's own. Where they say nothing about TLS, the rule's own DISABLE still means plaintext.
workloads:
  web: {ports: {80: {protocol: http, targetPort: 8080}, 81: {protocol: http, targetPort: 8081}, 82: http, 83: http}}
requests:
# The policy admits exactly the calls that arrive over mTLS.
- {from: default/cli, to: "web:80", expect: allow}
- {from: default/cli, to: ["web:82", "web:81", "web:83"], expect: deny}
---
apiVersion: networking.istio.io/v1
kind: DestinationRule
metadata: {name: web}
spec:
  host: web
  trafficPolicy:
    tls: {mode: DISABLE}
    portLevelSettings:
    - {port: {number: 80}, tls: {mode: ISTIO_MUTUAL}}
    - {port: {number: 8081}, tls: {mode: ISTIO_MUTUAL}}
    - {port: {number: 82}, loadBalancer: {simple: RANDOM}}
---
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {name: any-identity}
spec:
  rules:
  - from: [{source: {principals: ["*"]}}]
