description: When a proxy takes a token out of the query, it sorts the other parameters and decodes their values.
workloads: {orders: {}}
tokens: {alice: {claims: {iss: idp, sub: alice}}}
requests:
- {from: shop/web, to: orders, token: alice, path: "/a?w=1&v=2&v=1&flag", expect: {received: {path: "/a?flag=&v=2&v=1&w=1"}}}
- {from: shop/web, to: orders, token: alice, path: "/a?q=%2Fb%41+c%zz", expect: {received: {path: "/a?q=/bA+c%zz"}}}
- {from: shop/web, to: orders, path: "/a?w=1&q=%2F", expect: {received: {path: "/a?w=1&q=%2F"}}}
---
apiVersion: security.istio.io/v1
kind: RequestAuthentication
metadata: {name: orders}
spec: {jwtRules: [{issuer: idp, jwksUri: "https://idp.test/keys", fromParams: [token]}]}
