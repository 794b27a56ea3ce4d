//! A route's regular expression, in RE2's syntax.
//!
//! The `regex` crate matches as RE2 does, but reads some texts otherwise: its `\d`, `\s`, `\w` and
//! `\b` are not ASCII, its classes have operators, and it lacks `\Q`, octal escapes and a literal
//! `{`. So each expression is written out again in terms that mean the same to both.

use regex::Regex;

/// RE2 refuses a larger count.
const MAX_REPEAT: u32 = 1000;

/// An expression as it is written, and compiled.
#[derive(Clone, Debug)]
pub(crate) struct Pattern {
    pub text: String,
    pub regex: Regex,
}

impl Pattern {
    /// One that must cover the whole text, as in a match.
    pub fn whole(text: &str) -> Result<Self, &'static str> {
        Self::compile(text, &format!(r"\A(?:{})\z", translate(text)?))
    }

    /// One that is searched for, as in a rewrite.
    pub fn anywhere(text: &str) -> Result<Self, &'static str> {
        Self::compile(text, &translate(text)?)
    }

    fn compile(text: &str, translated: &str) -> Result<Self, &'static str> {
        let regex = Regex::new(translated).map_err(|error| match error {
            regex::Error::CompiledTooBig(_) => "it is too large",
            _ => "a group, a class or a repetition is malformed",
        })?;
        Ok(Self { text: text.into(), regex })
    }
}

/// What stands for one character.
enum Atom {
    Literal(char),
    Class(String),
}

/// The part of an expression that is still to be read.
struct Rest<'a>(&'a str);

fn translate(text: &str) -> Result<String, &'static str> {
    let (mut rest, mut out) = (Rest(text), String::new());
    let (mut open_groups, mut was_repetition) = (0_usize, false);
    while !rest.0.is_empty() {
        if let Some(repetition) = rest.repetition()? {
            if std::mem::replace(&mut was_repetition, true) {
                return Err("a repetition is repeated");
            }
            out.push_str(repetition);
            continue;
        }
        was_repetition = false;
        match rest.next()? {
            '(' => {
                let opening = rest.group()?;
                open_groups += usize::from(!opening.ends_with(')'));
                out.push_str(&opening);
            }
            ')' => {
                open_groups = open_groups.checked_sub(1).ok_or("a `)` closes no group")?;
                out.push(')');
            }
            '[' => out.push_str(&rest.class()?),
            operator @ ('.' | '^' | '$' | '|') => out.push(operator),
            '\\' if rest.skip("A") => out.push_str(r"\A"),
            '\\' if rest.skip("z") => out.push_str(r"\z"),
            '\\' if rest.skip("b") => out.push_str(r"(?-u:\b)"),
            '\\' if rest.skip("B") => out.push_str(r"(?-u:\B)"),
            '\\' if rest.skip("Q") => {
                let (quoted, after) = rest.0.split_once(r"\E").unwrap_or((rest.0, ""));
                out.extend(quoted.chars().map(|literal| Atom::Literal(literal).spelt()));
                rest.0 = after;
            }
            '\\' => out.push_str(&rest.escape()?.spelt()),
            literal => out.push_str(&Atom::Literal(literal).spelt()),
        }
    }
    if open_groups == 0 { Ok(out) } else { Err("a group is not closed") }
}

impl Atom {
    fn spelt(self) -> String {
        match self {
            Self::Literal(literal) => format!(r"\x{{{:x}}}", u32::from(literal)),
            Self::Class(class) => class,
        }
    }
}

impl<'a> Rest<'a> {
    fn next(&mut self) -> Result<char, &'static str> {
        let next = self.0.chars().next().ok_or("it ends too early")?;
        self.0 = &self.0[next.len_utf8()..];
        Ok(next)
    }

    fn skip(&mut self, start: &str) -> bool {
        self.0.strip_prefix(start).map(|after| self.0 = after).is_some()
    }

    fn until(&mut self, end: &str) -> Result<&'a str, &'static str> {
        let (inside, after) = self.0.split_once(end).ok_or("it ends too early")?;
        self.0 = after;
        Ok(inside)
    }

    /// Braces that hold anything but `n`, `n,` or `n,m` are literal.
    fn repetition(&mut self) -> Result<Option<&'a str>, &'static str> {
        let start = self.0;
        if !(self.skip("*") || self.skip("+") || self.skip("?")) {
            let braced = start.strip_prefix('{').and_then(|after| after.split_once('}'));
            let Some((counts, after)) = braced else { return Ok(None) };
            let count = |text: &str| text.parse::<u32>().ok().filter(|n| n.to_string() == text);
            let (least, most) = counts.split_once(',').unwrap_or((counts, ""));
            let most = if most.is_empty() { least } else { most };
            let Some((least, most)) = count(least).zip(count(most)) else { return Ok(None) };
            if least.max(most) > MAX_REPEAT {
                return Err("a repetition counts past 1000");
            }
            self.0 = after;
        }
        self.skip("?");
        Ok(Some(&start[..start.len() - self.0.len()]))
    }

    /// After `(`. A rewrite can refer to a group only by its number, so a name is dropped.
    fn group(&mut self) -> Result<String, &'static str> {
        if ["?=", "?!", "?<=", "?<!"].iter().any(|start| self.0.starts_with(start)) {
            return Err("RE2 has no lookahead or lookbehind");
        }
        if self.skip("?P<") || self.skip("?<") {
            self.until(">")?;
        } else if self.skip("?") {
            let (flags, after) = self.0.split_at(self.0.find([':', ')']).map_or(0, |at| at + 1));
            if flags.trim_start_matches(['i', 'm', 's', 'U', '-']).len() != 1 {
                return Err("RE2's flags are `i`, `m`, `s` and `U`");
            }
            self.0 = after;
            return Ok(format!("(?{flags}"));
        }
        Ok("(".into())
    }

    /// After `[`. A `]` at the start is literal.
    fn class(&mut self) -> Result<String, &'static str> {
        let mut class = String::from(if self.skip("^") { "[^" } else { "[" });
        loop {
            let member = self.member()?;
            let is_range = matches!(member, Atom::Literal(_)) && !self.0.starts_with("-]");
            class.push_str(&member.spelt());
            if is_range && self.skip("-") {
                class.extend(["-", &self.member()?.spelt()]);
            }
            if self.skip("]") {
                return Ok(class + "]");
            }
        }
    }

    fn member(&mut self) -> Result<Atom, &'static str> {
        if self.0.contains(":]") && self.skip("[:") {
            return Ok(Atom::Class(format!("[:{}:]", self.until(":]")?)));
        }
        match self.next()? {
            '\\' => self.escape(),
            literal => Ok(Atom::Literal(literal)),
        }
    }

    /// After `\`.
    fn escape(&mut self) -> Result<Atom, &'static str> {
        const UNKNOWN: &str = "it has a backreference, or an escape that RE2 lacks";
        let code = |digits: &str, radix| {
            let code = u32::from_str_radix(digits, radix).ok();
            code.and_then(char::from_u32).map(Atom::Literal).ok_or(UNKNOWN)
        };
        let octal = self.0.bytes().take(3).take_while(|byte| matches!(byte, b'0'..=b'7')).count();
        if octal > 1 || self.0.starts_with('0') {
            let (digits, after) = self.0.split_at(octal);
            self.0 = after;
            return code(digits, 8);
        }
        let letter = self.next()?;
        let negation = if letter.is_ascii_uppercase() { "^" } else { "" };
        Ok(match letter {
            'd' | 'D' => Atom::Class(format!("[{negation}0-9]")),
            's' | 'S' => Atom::Class(format!(r"[{negation}\t\n\f\r ]")),
            'w' | 'W' => Atom::Class(format!("[{negation}0-9A-Za-z_]")),
            'p' | 'P' => {
                let name =
                    if self.skip("{") { self.until("}")?.into() } else { self.next()?.to_string() };
                let letter = if name.starts_with('^') == (letter == 'P') { 'p' } else { 'P' };
                Atom::Class(format!(r"\{letter}{{{}}}", name.trim_start_matches('^')))
            }
            'x' if self.skip("{") => code(self.until("}")?, 16)?,
            'x' => code(&String::from_iter([self.next()?, self.next()?]), 16)?,
            'a' => Atom::Literal('\x07'),
            'f' => Atom::Literal('\x0c'),
            'n' => Atom::Literal('\n'),
            'r' => Atom::Literal('\r'),
            't' => Atom::Literal('\t'),
            'v' => Atom::Literal('\x0b'),
            _ if letter.is_ascii() && !letter.is_ascii_alphanumeric() => Atom::Literal(letter),
            _ => return Err(UNKNOWN),
        })
    }
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::Pattern;

    #[rstest]
    #[case::covers_the_whole_text("/a|/b", "/b", "/ab")]
    #[case::digits_are_ascii(r"\d+", "12", "١٢")]
    #[case::words_are_ascii(r"\w", "_", "é")]
    #[case::space_lacks_the_vertical_tab(r"\s", "\t", "\x0b")]
    #[case::boundary_is_ascii(r"a\b.", "aé", "ab")]
    #[case::quoted(r"\Q.*\E+", ".**", "ab")]
    #[case::octal(r"\101", "A", "101")]
    #[case::literal_brace("/{id}", "/{id}", "/id")]
    #[case::no_lower_bound("a{,2}", "a{,2}", "aa")]
    #[case::counted("a{1,2}?", "aa", "aaa")]
    #[case::no_intersection("[a&&b]", "&", "c")]
    #[case::no_nesting("[a[b]]", "[]", "b")]
    #[case::hyphen_after_a_class(r"[\w-.]", "-", ",")]
    #[case::bracket_first("[]a]", "]", "b")]
    #[case::posix("[[:alpha:]/]", "/", "1")]
    #[case::angle_bracket(r"\<a", "<a", "a")]
    #[case::negated_script(r"\p{^Greek}", "a", "α")]
    #[case::flags("(?i)/a(?-i:b)", "/Ab", "/AB")]
    #[case::named_group("(?P<id>a)", "a", "id")]
    fn it_means_what_re2_does(#[case] text: &str, #[case] hit: &str, #[case] miss: &str) {
        let regex = Pattern::whole(text).unwrap().regex;
        assert_eq!((regex.is_match(hit), regex.is_match(miss)), (true, false));
    }

    #[rstest]
    fn what_re2_refuses_is_refused(
        #[values(
            "*", "a**", "a{1001}", "(?!a)", r"(a)\1", "(?x)a", "a)(b", "[a", r"\u0041", "[z-a]"
        )]
        text: &str,
    ) {
        assert!(Pattern::whole(text).is_err());
    }
}
