description: Envoy keeps some well-known headers in one slot, so a repeat slips past an exact DENY on every version, unless it is empty.
workloads: {web: {}}
requests:
- {from: shop/client, to: web, headers: {user-agent: [crawler, {repeat: ["", crawler]}, {repeat: [crawler, ""]}]}, expect: deny}
- {from: shop/client, to: web, headers: {user-agent: [browser, {repeat: [crawler, browser]}]}, expect: allow}
---
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {name: no-crawlers}
spec:
  action: DENY
  rules:
  - when: [{key: "request.headers[user-agent]", values: [crawler]}]
