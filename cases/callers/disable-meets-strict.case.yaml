description: A DestinationRule with DISABLE sends plaintext, which a STRICT server drops and a PERMISSIVE one takes with no identity.
workloads: {client: {}, strict: {ports: {8080: http, 5432: tcp}}, permissive: {ports: {8080: http, 5432: tcp}}}
requests:
- {from: client, to: "strict:8080", expect: {verdict: refused, status: 503, at: strict}}
- {from: client, to: "strict:5432", expect: {verdict: refused, at: strict}}
- {from: client, to: ["permissive:8080", "permissive:5432"], expect: {verdict: deny, at: permissive}}
- {from: shop/web, to: ["strict:8080", "strict:5432", "permissive:8080", "permissive:5432"], expect: allow}
---
apiVersion: networking.istio.io/v1
kind: DestinationRule
metadata: {name: plaintext}
spec:
  host: "*.default.svc.cluster.local"
  trafficPolicy: {tls: {mode: DISABLE}}
  exportTo: [.]
---
apiVersion: security.istio.io/v1
kind: PeerAuthentication
metadata: {name: strict}
spec:
  selector: {matchLabels: {app: strict}}
  mtls: {mode: STRICT}
---
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {name: any-identity}
spec:
  rules:
  - from: [{source: {principals: ["*"]}}]
