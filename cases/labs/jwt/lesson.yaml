order: 7
title: 401 against 403; no token is not a bad token
steps:
- title: Check tokens
  case: 1-optional.case.yaml
  say: |
    A RequestAuthentication adds a JWT filter ahead of DENY and ALLOW. Answer `bad-token`
    if that filter stops the request. The last request carries no token.
  ask: [verdict]
  then: |
    The filter checks a token if there is one. Alone, it protects nothing: whoever has a
    bad token can just leave it out.
- title: Require one
  case: 2-required.case.yaml
  say: |
    Requiring a token takes an AuthorizationPolicy. Which HTTP status does each caller get?
    The application answers 200.
  ask: [status]
  then: |
    401 is the JWT filter: "this token is bad". A missing token passes that filter, has
    no request principal, and gets RBAC's 403.
- title: Somebody else's token
  case: 3-audience.case.yaml
  say: |
    This token is fresh and properly signed by the right issuer, for the audience `bank`.
  ask: [verdict, status, counters]
  then: |
    The exception: for a wrong audience the JWT filter answers 403 too. The body and the
    RBAC counters tell the two apart.
