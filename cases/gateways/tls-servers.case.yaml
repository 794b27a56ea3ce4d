description: A TLS server that terminates is still a TCP chain, with the SNI in both modes and an identity only under MUTUAL.
workloads:
  door:
    kind: gateway
    ports: {7443: {protocol: tls, tls: SIMPLE}, 8443: {protocol: tls, tls: MUTUAL}}
  db: {ports: {5432: tcp}}
requests:
- from: [partner/billing, partner/other]
  via: ["door:7443", "door:8443"]
  to: db
  protocol: tls
  sni: [public.example.test, private.example.test]
  expect: {verdict: deny, policy: none, at: door}
  except:
  - {from: partner/billing, via: "door:8443", expect: {verdict: allow, rule: 1}}
  - {sni: public.example.test, expect: {verdict: allow, rule: 0}}
---
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {name: door}
spec:
  selector: {matchLabels: {app: door}}
  rules:
  - when: [{key: connection.sni, values: [public.example.test]}]
  - from: [{source: {principals: [cluster.local/ns/partner/sa/billing]}}]
  - to: [{operation: {methods: ["*"]}}]
