order: 8
title: CUSTOM comes first and skips nothing
steps:
- title: Ask someone else
  case: 1-asks.case.yaml
  say: |
    A CUSTOM policy hands requests to an external authorizer. It approves whatever it is
    asked, unless the request below says `authorizer=deny` or `authorizer=down`.
  ask: [verdict]
  then: |
    The rules only choose what to ask about. An authorizer that is down denies, unless
    its provider sets `failOpen`.
- title: CUSTOM and DENY
  case: 2-first.case.yaml
  say: |
    Both policies match this request, and the authorizer would approve it.
  ask: [verdict, authorizerCalled]
  then: |
    CUSTOM runs first, so the authorizer's log shows an approval for a request that
    never arrived.
- title: CUSTOM and ALLOW
  case: 3-no-allow.case.yaml
  say: |
    An ALLOW for the catalogue takes the DENY's place. The authorizer approves everything.
  ask: [verdict]
  then: |
    An authorizer can only say no. Its yes means "ask the next filter", and there the
    request still needs an ALLOW rule.
