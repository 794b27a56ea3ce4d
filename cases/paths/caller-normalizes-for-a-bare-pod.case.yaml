description: A pod with no sidecar gets the path as a caller's sidecar normalized it, and as it was sent from a caller with none.
mesh: {pathNormalization: {normalization: MERGE_SLASHES}}
workloads: {web: {}, legacy: {kind: unmeshed}}
requests:
- {from: web, to: legacy, path: //admin, expect: {verdict: allow, received: {path: /admin}}}
- {from: unmeshed, to: legacy, path: //admin, expect: {verdict: allow, received: {path: //admin}}}
