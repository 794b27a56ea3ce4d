//! Which parts of a request are secret, and what is shown in their place.
//!
//! A mask carries four hex digits of the value's SHA-256. So a probe keeps its id from run to run,
//! and a value that was sent can be told from the one that a rule wants.

use std::borrow::Cow;
use std::collections::BTreeSet;

use super::{Probe, Text};

const MASK_START: &str = "<masked:";
/// What `explain` shows for a token that was minted for the run.
const MINTED_TOKEN: &str = "<token>";

/// How every such token starts, and so does a prediction's placeholder for one.
const MINTED_START: &str = "eyJhbGciOiJFUzI1NiIsInR5cCI6IkpXVCJ9.";

/// `text` with `<token>` in place of each minted token, whose text differs from run to run.
pub(crate) fn without_token(text: &str) -> String {
    let in_token = |c: char| c.is_ascii_alphanumeric() || "-_.".contains(c);
    let mut parts = text.split(MINTED_START);
    let start = parts.next().unwrap_or_default().to_owned();
    parts.fold(start, |text, part| text + MINTED_TOKEN + part.trim_start_matches(in_token))
}

/// A name is a credential's if it has one of these, whatever its punctuation and letter case.
const ANYWHERE_IN_NAME: [&str; 9] = [
    "authorization",
    "cookie",
    "token",
    "secret",
    "password",
    "passwd",
    "passphrase",
    "apikey",
    "credential",
];
/// These count only at the end: `x-auth-user` and `x-jwt-claim-sub` say who, and prove nothing.
const END_OF_NAME: [&str; 11] = [
    "key",
    "auth",
    "authentication",
    "jwt",
    "bearer",
    "assertion",
    "session",
    "sessionid",
    "signature",
    "sig",
    "pwd",
];
/// Keys that look something up, and open nothing.
const LOOKUP_KEYS: [&str; 6] =
    ["idempotencykey", "cachekey", "partitionkey", "routingkey", "shardkey", "sortkey"];
/// They stay readable, because Envoy looks for a token only after the right one.
const SCHEMES: [&str; 5] = ["bearer ", "basic ", "digest ", "negotiate ", "token "];

/// Masks credentials. It knows the usual names, and the names that it was collected from.
#[derive(Clone, Debug, Default)]
pub(crate) struct Credentials {
    /// Of headers and query parameters, in lower case.
    names: BTreeSet<String>,
    /// Parameters of real traffic, each as `NAME=VALUE` or a bare value, whatever their names say.
    logged: BTreeSet<String>,
}

impl<'a> FromIterator<&'a str> for Credentials {
    fn from_iter<I: IntoIterator<Item = &'a str>>(names: I) -> Self {
        Self { names: names.into_iter().map(str::to_ascii_lowercase).collect(), ..Self::default() }
    }
}

impl Credentials {
    /// Masks these parameters of a logged query too, since any of them may be a secret.
    pub fn add_logged<'a>(&mut self, parameters: impl IntoIterator<Item = &'a str>) {
        self.logged.extend(parameters.into_iter().map(String::from));
    }

    /// The probe as it may be shown. It is borrowed if it carries no credential.
    pub fn masked_probe<'p>(&self, probe: &'p Probe) -> Cow<'p, Probe> {
        let (path, host) = (self.masked_path(&probe.path), masked_host(&probe.host));
        let has_secret = |(name, value): &(Text, Text)| self.masked_value(name, value) != **value;
        if path == *probe.path && host == *probe.host && !probe.headers.iter().any(has_secret) {
            return Cow::Borrowed(probe);
        }
        let header =
            |(name, value): &(Text, Text)| (name.clone(), self.masked_value(name, value).into());
        let headers = probe.headers.iter().map(header).collect();
        let sni = masked_host(&probe.sni).into();
        Cow::Owned(Probe { path: path.into(), host: host.into(), sni, headers, ..probe.clone() })
    }

    /// The value of a header, `:path` and `:authority` included.
    pub fn masked_value<'v>(&self, name: &str, value: &'v str) -> Cow<'v, str> {
        let is = |other: &str| name.eq_ignore_ascii_case(other);
        match () {
            () if is(":path") => self.masked_path(value),
            () if is(":authority") || is("host") => masked_host(value),
            () => self.masked_whole(name, value),
        }
    }

    /// The value of an ordinary header or of a parameter.
    fn masked_whole<'v>(&self, name: &str, value: &'v str) -> Cow<'v, str> {
        let (scheme, secret) = split_scheme(value);
        let is_secret = self.is_credential(name)
            || scheme.eq_ignore_ascii_case("bearer ")
            || scheme == "Basic "
            || self.has_credential(value);
        if !is_secret || secret.is_empty() || is_mask(secret) {
            return value.into();
        }
        format!("{scheme}{}", mask(secret)).into()
    }

    /// A rule's value for a header, with its wildcard left in view.
    pub fn masked_pattern(&self, name: &str, pattern: &str) -> String {
        let (before, rest) = pattern.split_at(usize::from(pattern.starts_with('*')));
        let (text, after) = rest.split_at(rest.strip_suffix('*').unwrap_or(rest).len());
        format!("{before}{}{after}", self.masked_value(name, text))
    }

    /// A path with its query.
    pub fn masked_path<'p>(&self, path: &'p str) -> Cow<'p, str> {
        if memchr::memchr2(b'=', b'?', path.as_bytes()).is_none() && !has_jwt(path) {
            return path.into();
        }
        let mut masked = String::with_capacity(path.len());
        for (name, value, separator) in parts(path) {
            let is_logged = !self.logged.is_empty()
                && !value.is_empty()
                && masked.contains('?')
                && self
                    .logged
                    .contains(&name.map_or(value.into(), |name| format!("{name}={value}")));
            let shown = match is_logged {
                true => mask(value).into(),
                false => self.masked_whole(name.unwrap_or_default(), value),
            };
            masked.extend(name.into_iter().flat_map(|name| [name, "="]));
            masked.extend([&*shown, separator]);
        }
        masked.into()
    }

    /// Another program's message, on one line.
    pub fn masked_message(&self, message: &str) -> String {
        let mut follows_scheme = false;
        let words = message.split(' ').map(|word| {
            let is_secret = follows_scheme || self.has_credential(word);
            follows_scheme = word.ends_with("Bearer") || word.ends_with("Basic");
            if is_secret { mask(word) } else { word.into() }
        });
        words.collect::<Vec<_>>().join(" ")
    }

    pub fn is_credential(&self, name: &str) -> bool {
        let mut name = name.to_ascii_lowercase();
        if self.names.contains(&name) {
            return true;
        }
        name.retain(|c| c.is_ascii_alphabetic());
        let ends_in = |endings: &[&str]| endings.iter().any(|ending| name.ends_with(ending));
        // `x-key` does not say what it is the key of.
        ANYWHERE_IN_NAME.iter().any(|word| name.contains(word))
            || ends_in(&END_OF_NAME) && !ends_in(&LOOKUP_KEYS) && name != "xkey"
    }

    /// Whether there is a JWT in the text, a URL with a password, or a parameter with a
    /// credential's name, as there may be in a `referer`.
    fn has_credential(&self, text: &str) -> bool {
        let mut parameters =
            text.split(['?', '&', ';', '#']).filter_map(|part| part.split_once('='));
        let mut hosts = text.split("://").skip(1).filter_map(|url| url.split(['/', '?']).next());
        has_jwt(text)
            || hosts.any(|host| masked_host(host) != host)
            || parameters.any(|(name, value)| !value.is_empty() && self.is_credential(name))
    }
}

/// A host with the password of any `USER:PASSWORD@` masked.
pub(crate) fn masked_host(host: &str) -> Cow<'_, str> {
    let Some((user_info, rest)) = host.rsplit_once('@') else { return host.into() };
    match user_info.split_once(':') {
        Some((user, password)) if !password.is_empty() && !is_mask(password) => {
            format!("{user}:{}@{rest}", mask(password)).into()
        }
        _ => host.into(),
    }
}

/// Whether [`Credentials::masked_value`] has masked this value.
pub(crate) fn is_masked(value: &str) -> bool {
    is_mask(split_scheme(value).1)
}

/// The names of the parameters of a path whose values are masked.
pub(crate) fn masked_parameters(path: &str) -> impl Iterator<Item = &str> {
    parts(path).filter_map(|(name, value, _)| name.filter(|_| is_masked(value)))
}

fn mask(secret: &str) -> String {
    let digest = ring::digest::digest(&ring::digest::SHA256, secret.as_bytes());
    format!("{MASK_START}{:02x}{:02x}>", digest.as_ref()[0], digest.as_ref()[1])
}

fn is_mask(text: &str) -> bool {
    let digits = text.strip_prefix(MASK_START).and_then(|rest| rest.strip_suffix('>'));
    text == MINTED_TOKEN || digits.is_some_and(|digits| digits.len() == 4)
}

fn split_scheme(value: &str) -> (&str, &str) {
    let scheme = SCHEMES.iter().find(|scheme| {
        value.get(..scheme.len()).is_some_and(|start| start.eq_ignore_ascii_case(scheme))
    });
    value.split_at(scheme.map_or(0, |scheme| scheme.len()))
}

/// A JWT is three parts with dots between them, and the first is `{"` in base64.
fn has_jwt(text: &str) -> bool {
    let is_outside = |c: char| !c.is_ascii_alphanumeric() && !"-_.".contains(c);
    let from_header = |word: &'_ str| Some(word[word.find("eyJ")?..].matches('.').count());
    text.contains("eyJ") && text.split(is_outside).filter_map(from_header).any(|dots| dots >= 2)
}

/// Each segment and parameter of a path: its name if it has one, its value, and the separator
/// that follows it.
fn parts(path: &str) -> impl Iterator<Item = (Option<&str>, &str, &str)> {
    let (segments, query) = path.split_at(path.find(['?', '#']).map_or(path.len(), |at| at + 1));
    [(segments, &['/', ';', '?', '#'][..]), (query, &['&', '#'])].into_iter().flat_map(
        |(text, separators)| {
            text.split_inclusive(separators).map(move |part| {
                let bare = part.strip_suffix(separators).unwrap_or(part);
                let (name, value) = bare.split_once('=').unzip();
                (name, value.unwrap_or(bare), &part[bare.len()..])
            })
        },
    )
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;

    /// `#` stands for the mask of `s`.
    fn with_mask(text: &str) -> String {
        text.replace('#', &mask("s"))
    }

    fn credentials() -> Credentials {
        ["X-Badge", "t"].into_iter().collect()
    }

    #[rstest]
    #[case::bearer("authorization", "Bearer s", "Bearer #")]
    #[case::scheme_keeps_its_case("proxy-authorization", "bASIC s", "bASIC #")]
    #[case::cookie("cookie", "s", "#")]
    #[case::api_key("x-api-key-v2", "s", "#")]
    #[case::vendors_key("ocp-apim-subscription-key", "s", "#")]
    #[case::underscores("x_auth_token", "s", "#")]
    #[case::jwt_location("x-badge", "s", "#")]
    #[case::bearer_in_any_header("x-upstream", "Bearer s", "Bearer #")]
    #[case::empty("x-api-key", "", "")]
    #[case::minted("authorization", "Bearer <token>", "Bearer <token>")]
    #[case::ordinary("x-plan", "basic s", "basic s")]
    #[case::identity("x-auth-request-user", "s", "s")]
    #[case::lookup_key("idempotency-key", "s", "s")]
    #[case::path_as_a_header(":path", "/a?token=s&page=2", "/a?token=#&page=2")]
    #[case::password_in_a_host(":authority", "me:s@a.test:80", "me:#@a.test:80")]
    #[case::user_in_a_host("Host", "me@a.test:80", "me@a.test:80")]
    fn values(#[case] name: &str, #[case] value: &str, #[case] shown: &str) {
        let masked = credentials().masked_value(name, value);
        assert_eq!(masked, with_mask(shown));
        assert_eq!(credentials().masked_value(name, &masked), masked);
    }

    #[rstest]
    #[case::jwt("id eyJhbGc.eyJzdWI.c2ln", true)]
    #[case::url_with_a_token("https://a.test/?access_token=s", true)]
    #[case::url_with_a_password("https://me:s@a.test/", true)]
    #[case::url_with_an_address_in_its_path("https://a.test:80/me@b.test", false)]
    #[case::json_in_base64("eyJhIjoxfQ==", false)]
    #[case::plain_url("https://a.test/?page=2", false)]
    fn values_that_contain_a_credential(#[case] value: &str, #[case] masked: bool) {
        assert_eq!(is_masked(&credentials().masked_value("referer", value)), masked);
    }

    #[rstest]
    #[case::default_location("/a?access_token=s&page=2", "/a?access_token=#&page=2")]
    #[case::jwt_location("/?at=s&t=s", "/?at=s&t=#")]
    #[case::path_parameter("/a;jsessionid=s/b", "/a;jsessionid=#/b")]
    #[case::no_value("/?token&key=", "/?token&key=")]
    #[case::only_in_the_value("//token/?file=key.pem", "//token/?file=key.pem")]
    fn paths(#[case] path: &str, #[case] shown: &str) {
        let masked = credentials().masked_path(path);
        assert_eq!(masked, with_mask(shown));
        assert_eq!(credentials().masked_path(&masked), masked);
    }

    #[test]
    fn logged_parameters_are_masked_in_the_query_alone() {
        let mut credentials = credentials();
        credentials.add_logged(["code=s", "s", "empty="]);
        let masked = credentials.masked_path("/s?code=s&s&code=other&empty=");
        assert_eq!(masked, with_mask("/s?code=#&#&code=other&empty="));
    }

    #[rstest]
    #[case::slashes_in_the_value("/?token=a/SECRET;SECRET=")]
    #[case::nested("/login?next=/a?token=SECRET")]
    #[case::fragment("/#access_token=SECRET")]
    #[case::jwt_as_a_segment("/verify/eyJhbGc.SECRET.c2ln/now")]
    fn nothing_of_a_secret_stays_in_a_path(#[case] path: &str) {
        assert!(!credentials().masked_path(path).contains("SECRET"));
    }

    #[rstest]
    #[case::present("*", "*")]
    #[case::any_bearer("Bearer *", "Bearer *")]
    #[case::prefix("s*", "#*")]
    #[case::suffix("*s", "*#")]
    fn patterns(#[case] pattern: &str, #[case] shown: &str) {
        assert_eq!(credentials().masked_pattern("authorization", pattern), with_mask(shown));
    }

    #[test]
    fn messages() {
        let masked = credentials().masked_message("bad regex 'Bearer s in policy=a");
        assert_eq!(masked, with_mask("bad regex 'Bearer # in policy=a"));
    }
}
