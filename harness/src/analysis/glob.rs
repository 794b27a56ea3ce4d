//! Text with wildcards, in which the search describes a pattern or the shape of a value.

use crate::predict::StringMatch;

/// Which characters a wildcard takes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(super) enum Chars {
    Any,
    /// Anything but white space and control characters.
    Visible,
    /// What a header's value may hold.
    Field,
    /// Before the query.
    Path,
    NoSlash,
    /// The value of a query parameter.
    Parameter,
    /// What `{*}` takes.
    Segment,
    /// What `{**}` takes.
    Segments,
    /// One part of a SPIFFE ID.
    Name,
    Host,
    Dns,
    Method,
}

impl Chars {
    pub fn admits(self, c: char) -> bool {
        let word = |extra: &str| c.is_ascii_alphanumeric() || extra.contains(c);
        match self {
            Self::Any => true,
            Self::Visible => !c.is_control() && c != ' ',
            Self::Field => !c.is_control() || c == '\t',
            Self::Path => Self::Visible.admits(c) && !"?#".contains(c),
            Self::Parameter => Self::Visible.admits(c) && !"&#".contains(c),
            Self::NoSlash => c != '/',
            Self::Segment => word("-._~%!$&'()*+,;:@="),
            Self::Segments => c == '/' || Self::Segment.admits(c),
            Self::Name => word("._-"),
            Self::Host => word("-._~!$&'()*+,;=:@[]%"),
            Self::Dns => word("._-") && !c.is_ascii_uppercase(),
            Self::Method => word("!#$%&'*+-.^_`|~"),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(super) enum Piece {
    Char(char),
    /// A letter in either case.
    Letter(char),
    One(Chars),
    Many(Chars),
}

impl Piece {
    pub fn takes(self, c: char) -> bool {
        match self {
            Self::Char(wanted) => wanted == c,
            Self::Letter(wanted) => wanted.eq_ignore_ascii_case(&c),
            Self::One(chars) | Self::Many(chars) => chars.admits(c),
        }
    }
}

/// Text with wildcards.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(super) struct Glob(Vec<Piece>);

impl Glob {
    pub fn pieces(&self) -> &[Piece] {
        &self.0
    }

    pub fn exact(text: &str) -> Self {
        Self::default().text(text)
    }

    pub fn in_any_case(text: &str) -> Self {
        let piece =
            |c: char| if c.is_ascii_alphabetic() { Piece::Letter(c) } else { Piece::Char(c) };
        Self(text.chars().map(piece).collect())
    }

    pub fn then(mut self, rest: &Self) -> Self {
        self.0.extend(&rest.0);
        self
    }

    /// What may follow `start` in a match.
    pub fn after(&self, start: &str) -> Vec<Self> {
        fn step(pieces: &[Piece], c: char) -> Vec<&[Piece]> {
            match pieces {
                [Piece::Many(chars), rest @ ..] => {
                    chars.admits(c).then_some(pieces).into_iter().chain(step(rest, c)).collect()
                }
                [first, rest @ ..] if first.takes(c) => vec![rest],
                _ => Vec::new(),
            }
        }
        let mut rests = vec![&self.0[..]];
        for c in start.chars() {
            rests = rests.iter().flat_map(|rest| step(rest, c)).collect();
            rests.sort_by_key(|rest| rest.len());
            rests.dedup();
        }
        rests.into_iter().map(|rest| Self(rest.into())).collect()
    }

    pub fn text(mut self, text: &str) -> Self {
        self.0.extend(text.chars().map(Piece::Char));
        self
    }

    pub fn one(mut self, chars: Chars) -> Self {
        self.0.push(Piece::One(chars));
        self
    }

    pub fn many(mut self, chars: Chars) -> Self {
        self.0.push(Piece::Many(chars));
        self
    }

    pub fn some(self, chars: Chars) -> Self {
        self.one(chars).many(chars)
    }

    /// The parts, with any run of `chars` between them.
    pub fn joined(parts: &[String], chars: Chars) -> Self {
        let first = Self::exact(parts.first().map_or("", String::as_str));
        parts.iter().skip(1).fold(first, |glob, part| glob.many(chars).text(part))
    }

    pub fn of(pattern: &StringMatch) -> Self {
        match pattern {
            StringMatch::NotEmpty => Self::default().some(Chars::Any),
            StringMatch::Suffix(suffix) => Self::default().many(Chars::Any).text(suffix),
            StringMatch::Prefix(prefix) => Self::exact(prefix).many(Chars::Any),
            StringMatch::Exact(text) => Self::exact(text),
        }
    }

    pub fn template(template: &str) -> Self {
        let operator = |glob: Self, piece: &str| match piece.split_once('}') {
            Some(("**", rest)) => glob.many(Chars::Segments).text(rest),
            Some((_, rest)) => glob.some(Chars::Segment).text(rest),
            None => glob.text(piece),
        };
        let mut pieces = template.split('{');
        let first = Self::exact(pieces.next().unwrap_or_default());
        pieces.fold(first, operator)
    }

    /// A match that a person might have written: an `x` for each wildcard.
    pub fn example(&self) -> String {
        let mut after_one = false;
        let letter = |piece: &Piece| {
            let follows = std::mem::replace(&mut after_one, matches!(piece, Piece::One(_)));
            match piece {
                Piece::Char(c) | Piece::Letter(c) => Some(*c),
                Piece::Many(_) if follows => None,
                _ => Some('x'),
            }
        };
        self.0.iter().filter_map(letter).collect()
    }
}
