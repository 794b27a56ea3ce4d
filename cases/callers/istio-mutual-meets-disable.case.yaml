description: A DestinationRule with ISTIO_MUTUAL sends mTLS even to a port that has it disabled, where auto mTLS would have sent plaintext.
workloads: {client: {}, forced: {labels: {mtls: disabled}}, automatic: {labels: {mtls: disabled}}}
requests:
- {from: client, to: automatic, expect: allow}
- {from: client, to: forced, expect: {verdict: refused, status: 503, at: forced}}
---
apiVersion: networking.istio.io/v1
kind: DestinationRule
metadata: {name: forced}
spec:
  host: forced
  trafficPolicy: {tls: {mode: ISTIO_MUTUAL}}
---
apiVersion: security.istio.io/v1
kind: PeerAuthentication
metadata: {name: disabled}
spec:
  selector: {matchLabels: {mtls: disabled}}
  mtls: {mode: DISABLE}
