description: gRPC reports a bad token as status 16, and a TCP port never reads one.
workloads: {web: {ports: {9090: grpc, 5432: tcp}}}
tokens:
  good: {claims: {iss: "https://login.example.test", sub: ana}}
  forged: {claims: {iss: "https://login.example.test", sub: ana}, state: forged}
requests:
- {from: shop/web, to: "web:9090", token: good, expect: allow}
- {from: shop/web, to: "web:9090", token: forged, expect: {verdict: bad-token, status: 200, grpcStatus: 16}}
- {from: shop/web, to: "web:5432", token: [good, forged], expect: allow}
---
apiVersion: security.istio.io/v1
kind: RequestAuthentication
metadata: {name: issuer}
spec:
  jwtRules:
  - {issuer: "https://login.example.test", jwksUri: "https://login.example.test/keys"}
