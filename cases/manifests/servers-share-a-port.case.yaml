description: The SNI picks among a port's HTTPS servers, each with its own mode, and a name that none serves is refused.
workloads: {web: {}}
requests:
- {from: [partner/billing, unmeshed], via: "ingress:443", to: web, host: www.example.test, expect: {verdict: deny, at: ingress}}
- {from: partner/billing, via: "ingress:443", to: web, host: [api.example.test, eu.try.example.test], expect: allow}
- {from: unmeshed, via: "ingress:443", to: web, host: api.example.test, expect: {verdict: refused, at: ingress}}
- {from: unmeshed, via: "ingress:443", to: web, host: eu.try.example.test, expect: {verdict: deny, at: ingress}}
- {from: partner/billing, via: "ingress:443", to: web, host: other.example.test, expect: {verdict: refused, at: ingress}}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: ingress, namespace: edge}
spec:
  selector: {matchLabels: {app: ingress}}
  template:
    metadata: {labels: {app: ingress}}
    spec: {containers: [{name: istio-proxy, image: auto}]}
---
apiVersion: v1
kind: Service
metadata: {name: ingress, namespace: edge}
spec:
  selector: {app: ingress}
  ports:
  - {port: 443, name: https, targetPort: 8443}
---
apiVersion: networking.istio.io/v1
kind: Gateway
metadata: {name: public, namespace: edge}
spec:
  selector: {app: ingress}
  servers:
  - port: {number: 443, name: https-www, protocol: HTTPS}
    hosts: [www.example.test]
    tls: {mode: SIMPLE, credentialName: www}
  - port: {number: 443, name: https-api, protocol: HTTPS}
    hosts: [api.example.test]
    tls: {mode: MUTUAL, credentialName: api}
  - port: {number: 443, name: https-try, protocol: HTTPS}
    hosts: ["*.try.example.test"]
    tls: {mode: OPTIONAL_MUTUAL, credentialName: try}
---
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {name: ingress, namespace: edge}
spec:
  selector: {matchLabels: {app: ingress}}
  rules:
  - from: [{source: {namespaces: [partner]}}]
