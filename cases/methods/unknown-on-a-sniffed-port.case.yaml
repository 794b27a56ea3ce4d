description: On a sniffed port, older Envoys take plaintext with an unknown method for TCP, where a DENY on the path closes it; newer ones answer 400.
workloads:
  web: {ports: {7000: auto}}
  open: {ports: {7000: auto}}
requests:
- {from: unmeshed, to: [web, open], method: [GET, PURGE], expect: allow}
- from: unmeshed
  to: [web, open]
  method: [get, ERASE]
  expect: {verdict: bad-request, status: 400}
  except:
  - {to: web, envoy: "<1.39.0", expect: deny}
  - {to: open, envoy: "<1.39.0", expect: allow}
- from: unmeshed
  to: open
  method: M-SEARCH
  expect: {verdict: bad-request, status: 400}
  except: [{envoy: ">=1.38.0, <1.39.0", expect: allow}]
# The caller's sidecar sniffs too, and sends on as TCP what it does not take for HTTP.
- from: shop/client
  to: [web, open]
  method: ERASE
  expect: {verdict: bad-request, at: shop/client}
  except:
  - {to: web, envoy: "<1.39.0", expect: deny}
  - {to: open, envoy: "<1.39.0", expect: allow}
---
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {name: no-admin}
spec:
  selector: {matchLabels: {app: web}}
  action: DENY
  rules:
  - to: [{operation: {paths: [/admin]}}]
