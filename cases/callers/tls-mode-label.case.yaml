description: Auto mTLS goes by the pod's tlsMode label, so a pod that sets it to disabled is called in plaintext.
namespace: shop
workloads:
  opted-out: {labels: {security.istio.io/tlsMode: disabled}}
  usual: {labels: {security.istio.io/tlsMode: istio}}
requests:
- {from: shop/web, to: opted-out, expect: refused}
- {from: shop/web, to: usual, expect: allow}
---
apiVersion: security.istio.io/v1
kind: PeerAuthentication
metadata: {name: default}
spec: {mtls: {mode: STRICT}}
