//! Near misses of a value: patterns that almost match it, and unusual ways to write it.

use super::rng::Rng;

/// A text that a careless match would take for `text`.
pub(super) fn near_miss(text: &str, rng: &mut Rng) -> String {
    match rng.between(0, 5) {
        0 => format!("{text}x"),
        1 => format!("x{text}"),
        2 => text.to_uppercase(),
        3 => text.replacen('.', "x", 1),
        4 => text[..text.floor_char_boundary(text.len().saturating_sub(1).max(1))].into(),
        _ => text.to_lowercase(),
    }
}

/// A policy value that matches `text`, or looks as if it would.
pub(super) fn pattern(text: &str, rng: &mut Rng) -> String {
    let (head, tail) = rng.cut(text);
    match rng.between(0, 19) {
        0..=8 if !text.is_empty() => text.into(),
        9..=11 => format!("{head}*"),
        12..=14 => format!("*{tail}"),
        15 => format!("{head}*{tail}"),
        16 => format!("*{}*", rng.cut(tail).0),
        17 | 18 if !text.is_empty() => near_miss(text, rng),
        _ => "*".into(),
    }
}

/// A path template made of the segments.
pub(super) fn template(segments: &[&str], rng: &mut Rng) -> String {
    let mut parts: Vec<&str> =
        segments.iter().map(|segment| if rng.chance(40) { "{*}" } else { segment }).collect();
    if rng.chance(50) || !parts.contains(&"{*}") {
        let at = rng.between(0, parts.len());
        parts.truncate(at);
        parts.push("{**}");
        parts.extend(segments.last().filter(|_| rng.chance(30)));
    }
    format!("/{}{}", parts.join("/"), if rng.chance(10) { "/" } else { "" })
}

/// The path, or one that some normalization or some application takes for it.
pub(super) fn odd_path(segments: &[&str], rng: &mut Rng) -> String {
    const JOINTS: &[&str] = &[
        "//",
        "/./",
        "/x/../",
        "/x/%2e%2e/",
        "/x/.%2E/",
        "/%2e/",
        "/x/..;/",
        "/.;a=b/",
        "/x/..;a/",
        "/x;a/../",
        "/;a/",
        ";a=b/",
        "/%2f",
        "/%2F/",
        "/x%2f../",
        "/%5c",
        "/\\",
        "/x\\..\\",
        "/../",
        "/x//../",
        "/.../",
        "/x/%2e%2e;/",
        "/x/..%3b/",
        "/%252e/",
    ];
    const ENDS: &[&str] = &[
        "/",
        "//",
        "x",
        "/x",
        "/x/y",
        "/.",
        "/..",
        "/x/..",
        "/x/..;",
        ";a=b",
        "?a=b",
        "?",
        "?/../x",
        "?a=%2f//b",
        "#f",
        "?a#f",
        "#/../x",
        ".",
        "%2f",
        "%2F%2f",
        "%20",
        "%3f",
        "%23",
        "%zz",
        "%",
        "%2",
        "%7e",
        "%41",
        "%c3%a9",
        "%25",
        "%2541",
        "*",
        "/*",
        "/a:b",
        "/a=b",
        "/[a]",
        "/{a}",
        "/a|b",
        "/a^b",
        "/<a>",
        "/\"",
        "/`",
        "?access_token=x",
        "%0a",
        "%ff",
        "%2e",
        "%5C",
        "%%32e",
    ];
    const BROKEN: &[&str] = &["%00", " x", "é", "\t", "?é", "?a b", "\u{7f}"];
    let mut path = String::new();
    for segment in segments {
        path.push_str(if rng.chance(22) { rng.pick(JOINTS) } else { "/" });
        let (head, tail) = rng.cut(segment);
        match (rng.between(0, 15), tail.bytes().next()) {
            (0, Some(byte)) => path.push_str(&format!("{head}%{byte:02x}{}", &tail[1..])),
            (1, _) => path.push_str(&near_miss(segment, rng)),
            (2, _) => {}
            _ => path.push_str(segment),
        }
    }
    if rng.chance(50) {
        path.push_str(rng.pick(ENDS));
    }
    if rng.chance(2) {
        path.push_str(rng.pick(BROKEN));
    }
    if path.starts_with('/') { path } else { format!("/{path}") }
}

/// The host with a port, a final dot, in capitals, or nearly right.
pub(super) fn odd_host(host: &str, rng: &mut Rng) -> String {
    match rng.between(0, 39) {
        39 => format!("{}{host}", rng.pick(&["u@", "a b.", "a/"])),
        0..=9 => format!("{host}:{}", rng.pick(&[80, 8080])),
        10..=19 => format!("{host}."),
        _ => near_miss(host, rng),
    }
}

/// A CIDR block around `ip`.
pub(super) fn block(ip: &str, rng: &mut Rng) -> String {
    let lengths: &[u8] =
        if ip.contains(':') { &[0, 32, 47, 48, 127, 128] } else { &[0, 8, 23, 24, 29, 30, 32] };
    if rng.chance(30) { ip.into() } else { format!("{ip}/{}", rng.pick(lengths)) }
}
