//! The request of one line of a log, for `explain`.

use super::logged::{Reader, Skip};
use super::readings::{Callers, readings};
use super::view::why_skipped;
use crate::analysis::PartialRequest;
use crate::input::access_log::{self, Line};
use crate::input::load::Input;
use crate::mesh::Mesh;
use crate::model::source::Diagnostic;
use crate::model::{Assumption, Note, Text};
use crate::plan::target_of;

/// What the line shows, in the terms of `explain`'s flags.
pub(in crate::commands) struct LoggedRequest {
    /// Absent if the caller has an identity, and the line does not show which.
    pub from: Option<Text>,
    pub to: Text,
    pub via: Option<Text>,
    /// With what something reads of its query. Absent too if the line has it only as it was before
    /// a gateway.
    pub path: Option<Text>,
    /// The parameters of that query that the input does not name, and that may so be secrets.
    pub unnamed_parameters: Vec<String>,
    pub known: PartialRequest,
    /// What the line does not show.
    pub note: Note,
}

impl LoggedRequest {
    pub fn of(line: &str, input: &Input, mesh: &Mesh) -> Result<Self, Diagnostic> {
        let mut reader = Reader::new(input, mesh);
        let logged = match access_log::parse(line) {
            _ if line.trim().contains('\n') => {
                return Err(Diagnostic::new("`--log-line` takes one line")
                    .help("`meshverdict replay` takes a whole log"));
            }
            Line::Entry(entry) => reader.read(&entry),
            Line::Unreadable => Err(Skip::Unreadable),
            Line::Other => Err(Skip::NoEntry),
        };
        let logged = logged.map_err(|reason| {
            Diagnostic::new(format!("the line cannot be explained: {}", why_skipped(reason)))
                .help("paste a whole line of the server's or the gateway's `istio-proxy`")
        })?;
        let known = readings(&reader, &Callers::default(), &logged).into_iter().next().ok_or_else(
            || {
                Diagnostic::new("the line's server is not in the input")
                    .help("add its manifests, or describe the request with `--from` and `--to`")
            },
        )?;
        let with_query = |path: &Text| {
            known.query.as_ref().map_or(path.clone(), |query| format!("{path}?{query}").into())
        };
        let parameters = known.query.iter().flat_map(|query| query.split(['&', '#']));
        let unnamed = parameters.filter(|pair| !reader.reads.names(pair));
        Ok(Self {
            unnamed_parameters: unnamed.map(String::from).collect(),
            from: known.from.as_ref().and_then(|from| Some(from.callers[0].as_ref()?.name.clone())),
            to: target_of(&mesh[known.to], known.port.number).name,
            via: known
                .gateway
                .zip(known.port.via)
                .map(|(id, port)| target_of(&mesh[id], port).name),
            path: known.fixed.path.as_ref().map(with_query),
            note: Note::new(Assumption::OnlyWhatIsLogged(logged.decision.verdict)),
            known,
        })
    }
}
