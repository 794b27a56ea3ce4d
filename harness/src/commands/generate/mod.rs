//! A case file whose requests sit on both sides of every rule.

pub(super) mod command;
mod header;
mod mesh_keys;
mod paths;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

pub(crate) use crate::analysis::pick::Unreached;
pub(crate) use paths::{check_replaceable, sealed};

use self::header::CaseHeader;
use crate::analysis::pick::{self, Section};
use crate::analysis::{MeshPair, has_proxies, imply, scopes};
use crate::check::{self, CaseOutcome, Field, PreparedCase};
use crate::input::load::{CaseFile, Loader, Options};
use crate::input::yaml::emit;
use crate::mesh::Mesh;
use crate::model::source::{Diagnostic, Diagnostics, printable};
use crate::model::{Answer, DryRun, EnvoyVersion, Keyword, Token};
use crate::report::answers;

/// The manifests, loaded as the case that is to be written will load them.
pub(crate) struct Source {
    head: CaseHeader,
    loader: Loader,
    output: PathBuf,
    cluster: MeshPair,
    /// What came on standard input, and the file beside the case that is to keep it.
    pub piped: Option<(PathBuf, String)>,
}

/// The requests for a case.
pub(crate) struct Suite<'s> {
    source: &'s Source,
    sections: Vec<Section>,
    tokens: Vec<Arc<Token>>,
    pub unreached: Vec<Unreached>,
}

impl Source {
    pub fn load(paths: &[PathBuf], output: &Path, options: Options) -> Result<Self, Diagnostics> {
        let (piped, on_disk): (Vec<_>, Vec<_>) =
            paths.iter().cloned().partition(|it| crate::input::load::is_stdin(it));
        let loader = Loader::new(Options { include: piped.clone(), ..options.clone() });

        // A case file lends its namespace. Those inside a folder are left out, as `include` does.
        let files: Vec<_> = paths.iter().filter(|path| !path.is_dir()).cloned().collect();
        let named = loader.manifests(&files)?;
        let mut head = CaseHeader {
            namespace: named.namespace_given.then_some(named.namespace),
            include: paths::includes(&on_disk, output).map_err(|it| vec![it])?,
            ..CaseHeader::default()
        };
        let trial =
            format!("{}requests: [{{from: unmeshed, to: everywhere}}]\n", head.render(None));
        let mut input = loader.case(&CaseFile::in_memory("", output, trial))?;
        head.mesh = options.mesh.map(|_| mesh_keys::of(&input.config));

        let mut mesh = Mesh::build(&input)?;
        if !has_proxies(&mesh) {
            let selected: BTreeSet<_> = scopes(&input).into_iter().flat_map(|it| it.2).collect();
            head.implied = imply(&selected, std::slice::from_mut(&mut input));
            mesh = Mesh::build(&input)?;
        }
        let piped = piped
            .first()
            .map(|_| paths::piped(&input, output))
            .transpose()
            .map_err(|it| vec![it])?;
        Ok(Self { head, loader, output: output.into(), cluster: MeshPair::new(mesh), piped })
    }

    pub fn mesh(&self) -> &Mesh {
        &self.cluster.mesh
    }

    pub fn has_implied_workloads(&self) -> bool {
        !self.head.implied.is_empty()
    }

    pub fn suite(&self, envoy: &EnvoyVersion) -> Result<Suite<'_>, Diagnostic> {
        let (sections, tokens, unreached) = pick::requests(&self.cluster, envoy);
        if sections.is_empty() {
            return Err(Diagnostic::new("the input has no workload that a request can be sent to")
                .help("include their Services too; `meshverdict inventory` shows what was found"));
        }
        Ok(Suite { source: self, sections, tokens, unreached })
    }
}

impl Suite<'_> {
    /// The case, loaded from its own text.
    pub fn subject(&self) -> Result<PreparedCase, Diagnostics> {
        let Source { head, loader, output, .. } = self.source;
        let text = head.render(None) + &self.body(None);
        check::prepare(loader, &CaseFile::in_memory(output.to_string_lossy(), output, text))
    }

    /// With `recorded`, each request expects what Envoy did with it.
    pub fn text(&self, recorded: Option<&CaseOutcome>) -> String {
        let piped = self.source.piped.as_ref().and_then(|(path, _)| path.file_name());
        self.source.head.render(piped.map(|it| it.to_string_lossy()).as_deref())
            + &self.body(recorded)
    }

    fn body(&self, recorded: Option<&CaseOutcome>) -> String {
        let mut lines = Vec::new();
        lines.extend((!self.tokens.is_empty()).then(|| "tokens:".to_owned()));
        lines.extend(self.tokens.iter().map(|token| header::token(token)));
        lines.push("requests:".into());
        // Each entry is one probe, so they pair up in order.
        let mut observed = recorded.into_iter().flat_map(CaseOutcome::probes).map(|it| it.observed);
        for Section { title, entries } in &self.sections {
            lines.extend([String::new(), format!("# {}", printable(title))]);
            for (keys, remark) in entries {
                let mut fields: Vec<_> =
                    keys.iter().map(|(key, it)| (*key, emit::flow(it))).collect();
                fields.extend(
                    observed.next().flatten().map(|it| ("expect", expectation(&it.answer))),
                );
                let remark = remark.as_ref().map(|it| format!("  # {}", printable(it)));
                lines.push(format!("- {}{}", emit::map(fields), remark.unwrap_or_default()));
            }
        }
        if !self.unreached.is_empty() {
            lines.extend([String::new(), "# No request above matches:".into()]);
            let line = |it: &Unreached| {
                format!("#   {}: {}", printable(&it.rule.to_string()), printable(it.why))
            };
            lines.extend(self.unreached.iter().map(line));
        }
        lines.join("\n") + "\n"
    }
}

/// The verdict and the policy behind it. A rule's index and a status would break on harmless edits.
fn expectation(answer: &Answer) -> String {
    let mut fields = answers::of_answer(answer);
    fields.retain(|(field, _)| match field {
        Field::Verdict => true,
        Field::Policy => answer.rule.is_some(),
        Field::DryRun => answer.dry_run != DryRun::None,
        Field::Audit => answer.audit,
        Field::AuthorizerCalled => answer.authorizer_called,
        _ => false,
    });
    match &fields[..] {
        [(_, verdict)] => emit::flow(verdict),
        _ => emit::map(fields.iter().map(|(field, value)| (field.keyword(), emit::flow(value)))),
    }
}
