- name: envoy.filters.http.rbac
  typed_config:
    "@type": type.googleapis.com/envoy.extensions.filters.http.rbac.v3.RBAC
    shadow_rules_stat_prefix: istio_dry_run_deny_
    shadow_rules:
      action: DENY
      policies:
        ns[shop]-policy[deny-admin]-rule[0]:
          permissions: [{url_path: {path: {prefix: /admin}}}]
          principals: [{any: true}]
