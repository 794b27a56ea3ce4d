description: The subjectAltNames of a DestinationRule replace the Service's own identity in the caller's check.
workloads: {client: {}, genuine: {}, stand-in: {impostor: bank/ledger}}
requests:
- {from: client, to: stand-in, expect: allow}
- {from: client, to: genuine, expect: {verdict: refused, at: client}}
---
apiVersion: networking.istio.io/v1
kind: DestinationRule
metadata: {name: ledger-only}
spec:
  host: "*.default.svc.cluster.local"
  trafficPolicy:
    tls: {mode: ISTIO_MUTUAL, subjectAltNames: ["spiffe://cluster.local/ns/bank/sa/ledger"]}
