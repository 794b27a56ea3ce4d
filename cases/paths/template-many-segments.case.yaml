description: The template operator {**} takes any run of segments, even an empty one, but the slashes around it must be there.
workloads: {tail: {}, middle: {}, slash-after: {}, after-one: {}}
requests:
- from: default/cli
  to: everywhere
  path: [/files, /files/, /files/a, /files/a/, /files/a/b.txt, /files/raw, /files//raw, /files/a/b/raw, /filesystem/a]
  expect: deny
  except:
  - {to: tail, expect: allow}
  - {to: middle, path: [/files//raw, /files/a/b/raw], expect: allow}
  - {to: slash-after, path: /files/a/, expect: allow}
  - {to: after-one, path: [/files/a/, /files/a/b.txt, /files/a/b/raw], expect: allow}
  - {path: [/files, /filesystem/a], expect: deny}
---
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {name: tail}
spec:
  selector: {matchLabels: {app: tail}}
  rules:
  - to: [{operation: {paths: ["/files/{**}"]}}]
---
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {name: middle}
spec:
  selector: {matchLabels: {app: middle}}
  rules:
  - to: [{operation: {paths: ["/files/{**}/raw"]}}]
---
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {name: slash-after}
spec:
  selector: {matchLabels: {app: slash-after}}
  rules:
  - to: [{operation: {paths: ["/files/{**}/"]}}]
---
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {name: after-one}
spec:
  selector: {matchLabels: {app: after-one}}
  rules:
  - to: [{operation: {paths: ["/files/{*}/{**}"]}}]
