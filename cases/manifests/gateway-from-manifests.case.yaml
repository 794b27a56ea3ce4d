description: A gateway's servers come from its Gateway and its ports from its Service, and a named HTTPS server counts under that name.
workloads: {web: {}}
requests:
- {from: unmeshed, via: "ingress:443", to: web, expect: {verdict: allow, policy: default/web}}
- {from: unmeshed, via: "ingress:80", to: web, expect: {verdict: deny, policy: none, at: ingress}}
stats:
  ingress: {http.public.rbac.allowed: 1, "http.outbound_0.0.0.0_8080;.rbac.denied": 1}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: ingress, namespace: edge}
spec:
  selector: {matchLabels: {istio: ingress}}
  template:
    metadata: {labels: {istio: ingress}, annotations: {inject.istio.io/templates: gateway}}
    spec: {serviceAccountName: door, containers: [{name: istio-proxy, image: auto}]}
---
apiVersion: v1
kind: Service
metadata: {name: ingress, namespace: edge}
spec:
  selector: {istio: ingress}
  ports:
  - {port: 80, name: http2, targetPort: 8080}
  - {port: 443, name: https, targetPort: 8443}
---
apiVersion: networking.istio.io/v1
kind: Gateway
metadata: {name: public, namespace: edge}
spec:
  selector: {istio: ingress}
  servers:
  - {port: {number: 80, name: http, protocol: HTTP}, hosts: ["*"]}
  - name: public
    port: {number: 443, name: https, protocol: HTTPS}
    hosts: ["*"]
    tls: {mode: SIMPLE, credentialName: public}
---
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {name: ingress, namespace: edge}
spec:
  selector: {matchLabels: {istio: ingress}}
  rules:
  - to: [{operation: {ports: ["80", "8443"]}}]
---
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {name: web}
spec:
  selector: {matchLabels: {app: web}}
  rules:
  - from: [{source: {serviceAccounts: [edge/door]}}]
