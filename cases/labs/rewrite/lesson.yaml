order: 15
title: A rewrite that slips past a DENY
steps:
- title: A DENY at the gateway
  case: 1-at-the-gateway.case.yaml
  say: |
    The gateway `door` sends everything to `orders`, and strips /v1/ for older clients.
    The policy is meant to keep /admin from the outside.
  ask: [verdict]
  then: |
    A gateway's policies run before its route edits the request. They saw /v1/admin, and
    `orders` got /admin. `meshverdict lint` reports this as `rewrite-bypass`.
- title: A DENY at the server
  case: 2-doubled-slash.case.yaml
  say: |
    The policy moves to `orders`, which sees the path after the rewrite. Meanwhile someone
    has tidied the route's prefix.
  ask: [verdict]
  then: |
    A rewrite replaces just the text that matched, so /v1/admin became //admin. By default
    Istio does not merge slashes, and many applications do.
- title: Mend the route
  case: 3-mend.case.yaml
  say: |
    Change the route so that any path below /v1/ arrives without that prefix, and with one
    slash: /v1/cart as /cart. This policy then stops /v1/admin.
  edit: {file: route.yaml, from: route.skeleton.yaml}
  then: |
    The route no longer doubles the slash, but a caller can still send //admin itself.
    Set the mesh's `pathNormalization` to MERGE_SLASHES, or ALLOW only the paths you mean.
