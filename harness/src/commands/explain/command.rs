//! `meshverdict explain`.

use std::net::IpAddr;
use std::path::PathBuf;
use std::time::Instant;

use clap::builder::{PossibleValuesParser, TypedValueParser};
use serde_json::json;

use crate::check::Testbed;
use crate::check::{self, RunOutcome};
use crate::commands::explain::{
    self, AuthorizerFlags, Claim, Explanation, Promotion, RequestFlags,
};
use crate::commands::flags::{FormatFlag, ManifestFlags, TestbedFlags};
use crate::commands::replay::LoggedRequest;
use crate::commands::{Finish, output};
use crate::input::case::{
    RequestKeys, check_header, check_host, check_ip, check_method, check_name, check_path,
    check_sni,
};
use crate::input::load::{Input, Loader};
use crate::mesh::Mesh;
use crate::model::source::{Diagnostic, SourceFile, Span, Spanned};
use crate::model::{CertState, Keyword, Note, Protocol, Text, TokenState};
use crate::report::{Report, json, text};
use crate::runtime::SkipSidecars;

/// Say why one request is allowed or denied: each hop, policy, rule and field
#[derive(clap::Args)]
#[command(after_help = "Example:\n  \
    meshverdict explain k8s/ --from shop/web --to orders:8080 --method POST --path /refunds")]
pub(in crate::commands) struct Args {
    /// Manifests or case files: files, folders, or - for standard input
    #[arg(value_name = "PATH", required = true)]
    paths: Vec<PathBuf>,
    /// Start no Envoy
    #[arg(long, conflicts_with_all = ["envoy", "istiod", "istiod_env"])]
    predict_only: bool,
    #[command(flatten)]
    testbed: TestbedFlags,
    #[command(flatten)]
    manifests: ManifestFlags,
    #[command(flatten)]
    format: FormatFlag,
    #[command(flatten)]
    request: Request,
}

#[derive(clap::Args)]
#[command(next_help_heading = "The request")]
struct Request {
    /// A line of an access log, for all that the other flags leave out
    #[arg(long, value_name = "TEXT")]
    log_line: Option<String>,
    /// A workload, NAMESPACE/ACCOUNT, a full principal, or `unmeshed`
    #[arg(long, value_name = "CALLER", value_parser = check_name, required_unless_present = "log_line")]
    from: Option<Text>,
    /// A workload or a Service, and its port if it has several [default: wherever --via sends it]
    #[arg(long, value_name = "WORKLOAD:PORT", value_parser = check_name, required_unless_present_any = ["via", "log_line"])]
    to: Option<Text>,
    /// A gateway that the request crosses first
    #[arg(long, value_name = "GATEWAY:PORT", value_parser = check_name)]
    via: Option<Text>,
    /// Dial the pod's address: the port is a container port, listed by a Service or not
    #[arg(long)]
    direct: bool,
    /// What the calling application speaks [default: what suits the port]
    #[arg(long, value_parser = keyword::<Protocol>())]
    protocol: Option<Protocol>,
    /// The HTTP method [default: GET, or POST for gRPC]
    #[arg(long, value_parser = check_method)]
    method: Option<Text>,
    /// The path and query, sent byte for byte [default: /]
    #[arg(long, value_parser = check_path)]
    path: Option<Text>,
    /// The Host header [default: the Service's full name]
    #[arg(long, value_parser = check_host)]
    host: Option<Text>,
    /// A header; may be repeated
    #[arg(long, short = 'H', value_name = "NAME: VALUE", value_parser = check_header)]
    header: Vec<(Text, Text)>,
    /// A token that a case file among the paths defines
    #[arg(long, value_name = "NAME", value_parser = check_name)]
    token: Option<Text>,
    /// A claim of the token to send: NAME=TEXT or NAME:=JSON; repeating a name makes a list
    #[arg(long, value_name = "NAME=VALUE")]
    claim: Vec<Claim>,
    /// Whether the token can be verified [default: valid]
    #[arg(long, value_name = "STATE", value_parser = keyword::<TokenState>())]
    token_state: Option<TokenState>,
    /// The caller's address [default: its workload's, else 192.0.2.10]
    #[arg(long, value_parser = check_ip)]
    ip: Option<IpAddr>,
    /// The server name of the application's own TLS [default: the host]
    #[arg(long, value_name = "NAME", value_parser = check_sni)]
    sni: Option<Text>,
    /// The caller's certificate [default: valid]
    #[arg(long, value_parser = keyword::<CertState>())]
    cert: Option<CertState>,
    /// What a CUSTOM provider does if it is asked: allow, deny, down, or a reply that a case file among the paths defines [default: allow]
    #[arg(long, value_name = "REPLY", value_parser = check_name)]
    authorizer: Option<Text>,
    /// A header that the authorizer returns; may be repeated
    #[arg(long, value_name = "NAME: VALUE", value_parser = check_header)]
    authorizer_header: Vec<(Text, Text)>,
    /// A claim of the token that the authorizer returns, as for --claim
    #[arg(long, value_name = "NAME=VALUE")]
    authorizer_claim: Vec<Claim>,
    /// Where a route splits its traffic, the branch to explain: any part of its name
    #[arg(long, value_name = "HOST:PORT")]
    branch: Option<String>,
}

fn keyword<W: Keyword + Send + Sync>() -> impl TypedValueParser<Value = W> {
    PossibleValuesParser::new(W::ALL.iter().map(|value| value.keyword()))
        .try_map(|word| W::from_keyword(&word).ok_or("unknown word"))
}

impl Args {
    pub fn execute(self) -> Finish {
        let started = Instant::now();
        let loader = Loader::new(self.manifests.options());
        let prepared = loader.manifests(&self.paths).and_then(|input| {
            let (mut mesh, mut request) = (Mesh::build(&input)?, self.request);
            if let Some(line) = request.log_line.take() {
                let logged =
                    LoggedRequest::of(&line, &input, &mesh).map_err(|error| vec![error])?;
                mesh.credentials.add_logged(logged.unnamed_parameters.iter().map(String::as_str));
                mesh.notes.push(request.fill_in(logged).map_err(|error| vec![error])?);
            }
            let flags = request.into_flags(&input);
            Ok((flags.prepare(mesh)?, flags))
        });
        let (case, flags) = match prepared {
            Ok(prepared) => prepared,
            Err(errors) => {
                let report = Report { errors, elapsed: started.elapsed(), ..Report::default() };
                if self.format.is_json() {
                    output::stream(|out| json::write(&report, &[], out));
                }
                return Err(report.errors.into());
            }
        };
        let testbed =
            (!self.predict_only).then(|| self.testbed.start_or_report(&self.format)).transpose()?;
        let testbed = testbed.as_ref();

        let mut outcome = check::check(&case, testbed, SkipSidecars::default(), &|_| ());
        let unsupported = outcome.probe(0).unsupported();
        if let Some(fault) = unsupported.filter(|_| !self.format.is_json()) {
            return Err(fault.clone().into());
        }
        let probe = &case.plan.probes[0].probe;
        let explanation = (unsupported.is_none() && outcome.probe(0).predicted.is_some())
            .then(|| Explanation::of(&case.mesh, probe, &outcome.versions));
        let promotions = match explanation {
            Some(_) => explain::promotions(&flags, &case, testbed)?,
            None => Vec::new(),
        };
        let programs = testbed.map(Testbed::programs).unwrap_or_default();
        if !self.format.is_json() {
            let body = explain::text::render(&outcome, explanation.as_ref(), &promotions);
            let notes = text::notes(std::slice::from_ref(&outcome));
            let gap = if notes.is_empty() { "" } else { "\n" };
            output::text(&format!("{}{body}{gap}{notes}", text::versions(&programs)));
        }
        outcome.status = promotions
            .iter()
            .map(|promotion| promotion.outcome.status)
            .fold(outcome.status, Ord::max);

        let runs = vec![RunOutcome { programs, cases: vec![outcome] }];
        let report = Report { runs, elapsed: started.elapsed(), ..Report::default() };
        if self.format.is_json() {
            let promotions = promotions.iter().map(Promotion::json).collect();
            let extra = [("explanation", json!(explanation)), ("promotions", promotions)];
            output::stream(|out| json::write(&report, &extra, out));
        }
        Ok(report.status())
    }
}

impl Request {
    /// Gives the note on what the line does not show.
    fn fill_in(
        &mut self,
        LoggedRequest { from, to, via, path, known, note, .. }: LoggedRequest,
    ) -> Result<Note, Diagnostic> {
        let is_http = known.fixed.method.is_some();
        self.from = self.from.take().or(from);
        self.to = self.to.take().or(Some(to));
        self.via = self.via.take().or(via);
        self.direct |= known.port.direct;
        self.protocol = self.protocol.or(known.protocol);
        self.method = self.method.take().or(known.fixed.method);
        self.path = self.path.take().or(path);
        self.host = self.host.take().or(known.fixed.host);
        self.ip = self.ip.or(known.ip);
        self.sni = self.sni.take().or(known.sni);
        self.header
            .extend(known.headers.into_iter().filter_map(|(name, value)| Some((name, value?))));
        match (&self.from, &self.path) {
            (_, None) if is_http => Err(Diagnostic::new("the request came through a gateway, and the line has its path as it was before any rewrite")
                .help("paste the gateway's line for the same request id, or add `--from` and `--path`")),
            (None, _) => Err(Diagnostic::new("the line does not show who called, and no Pod in the input has its address").help("add `--from`")),
            _ => Ok(note),
        }
    }

    fn into_flags(self, input: &Input) -> RequestFlags {
        let name = |flag: &str, value: Option<Text>| {
            let spanned = |value: Text| {
                let span = command_line(format!("--{flag} {value}"), flag.len() + 3);
                Spanned { value, span }
            };
            Vec::from_iter(value.map(spanned))
        };
        let to = self.to.as_ref().map(|to| format!("--to {to}"));
        let target =
            to.or_else(|| Some(format!("--via {}", self.via.as_ref()?))).unwrap_or_default();
        let span = command_line(
            format!("--from {} {target}", self.from.as_deref().unwrap_or_default()),
            0,
        );
        let keys = RequestKeys {
            from: name("from", self.from),
            to: name("to", self.to),
            via: name("via", self.via),
            direct: vec![self.direct],
            protocol: Vec::from_iter(self.protocol),
            method: Vec::from_iter(self.method),
            path: Vec::from_iter(self.path),
            host: Vec::from_iter(self.host),
            headers: Vec::from_iter((!self.header.is_empty()).then(|| self.header.into())),
            token: name("token", self.token),
            ip: Vec::from_iter(self.ip),
            sni: Vec::from_iter(self.sni),
            cert: Vec::from_iter(self.cert),
            authorizer: Vec::new(),
        };
        let tokens = input.cases.iter().flat_map(|outcome| &outcome.tokens).cloned().collect();
        let authorizer = AuthorizerFlags {
            name: name("authorizer", self.authorizer).pop(),
            stated: input.cases.iter().flat_map(|case| &case.authorizers).cloned().collect(),
            headers: self.authorizer_header,
            claims: self.authorizer_claim,
        };
        RequestFlags {
            keys,
            claims: self.claim,
            token_state: self.token_state,
            tokens,
            authorizer,
            branch: self.branch,
            span,
        }
    }
}

/// A span in `text` from byte `start` on, so that an error can point at a flag as it does at a line
/// of a file.
fn command_line(text: String, start: usize) -> Span {
    let (column, width) = (start as u32 + 1, (text.len() - start) as u32);
    Span { file: SourceFile::new("<command line>", text), line: 1, column, width }
}
