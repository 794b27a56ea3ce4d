//! Host names and the patterns that cover them.

/// Whether `pattern`, a name or `*` and a suffix, covers `host`.
pub(crate) fn covers(pattern: &str, host: &str) -> bool {
    let Some(suffix) = pattern.strip_prefix('*') else { return pattern.eq_ignore_ascii_case(host) };
    let end = host.len().checked_sub(suffix.len()).and_then(|start| host.get(start..));
    end.is_some_and(|end| end.eq_ignore_ascii_case(suffix))
}

/// Higher for the pattern that wins: a name over a wildcard, then the longer suffix.
pub(crate) fn specificity(pattern: &str) -> (bool, usize) {
    (!pattern.starts_with('*'), pattern.len())
}

pub(crate) fn without_port(host: &str) -> &str {
    match host.rsplit_once(':') {
        Some((name, port)) if port.parse::<u16>().is_ok() => name,
        _ => host,
    }
}

/// Whether some name is covered by both.
pub(crate) fn overlap(left: &str, right: &str) -> bool {
    covers(left, right) || covers(right, left)
}

/// The narrower of each pair that overlaps, once.
pub(super) fn common_hosts(left: &[impl AsRef<str>], right: &[impl AsRef<str>]) -> Vec<String> {
    let pairs =
        left.iter().flat_map(|left| right.iter().map(move |right| (left.as_ref(), right.as_ref())));
    let narrower = pairs
        .filter(|(left, right)| overlap(left, right))
        .map(|(left, right)| if covers(left, right) { right } else { left });
    let hosts: std::collections::BTreeSet<_> = narrower.map(str::to_ascii_lowercase).collect();
    hosts.into_iter().collect()
}
