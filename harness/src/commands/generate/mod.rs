//! A case file whose requests sit on both sides of every rule.

pub(super) mod command;
mod header;
mod mesh_keys;
mod outputs;
mod paths;
mod recorded;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use self::header::CaseHeader;
use crate::analysis::pick::{self, Section, Unreached};
use crate::analysis::{MeshPair, has_proxies, imply, scopes};
use crate::check::{self, CaseOutcome, Field, PreparedCase};
use crate::input::load::{CaseFile, Loader, Options, is_stdin};
use crate::input::yaml::emit;
use crate::mesh::Mesh;
use crate::model::source::{Diagnostic, Diagnostics, printable};
use crate::model::{Answer, DryRun, Keyword, Token, Versions};
use crate::report::answers;

/// The manifests, loaded as the case that is to be written will load them.
pub(crate) struct Source {
    header: CaseHeader,
    loader: Loader,
    output: PathBuf,
    meshes: MeshPair,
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
            paths.iter().cloned().partition(|path| is_stdin(path));
        let loader = Loader::new(Options { include: piped.clone(), ..options.clone() });

        // A case file lends its namespace. Those inside a folder are left out, as `include` does.
        let files: Vec<_> = paths.iter().filter(|path| !path.is_dir()).cloned().collect();
        let named = loader.manifests(&files)?;
        let mut header = CaseHeader {
            namespace: named.namespace_given.then_some(named.namespace),
            include: paths::includes(&on_disk, output).map_err(|error| vec![error])?,
            ignore: options.ignore.iter().map(ToString::to_string).collect(),
            ..CaseHeader::default()
        };
        let trial =
            format!("{}requests: [{{from: unmeshed, to: everywhere}}]\n", header.render(None));
        let mut input = loader.case(&CaseFile::in_memory("", output, trial))?;
        header.mesh = options.mesh.as_ref().map(|_| mesh_keys::of(&input.config));

        let mut mesh = Mesh::build(&input)?;
        if let Some(file) = &options.mesh {
            mesh_keys::check_complete(&mesh, file).map_err(|error| vec![error])?;
        }
        if !has_proxies(&mesh) {
            let selected: BTreeSet<_> =
                scopes(&input).into_iter().flat_map(|(.., selectors)| selectors).collect();
            header.implied = imply(&selected, std::slice::from_mut(&mut input));
            mesh = Mesh::build(&input)?;
        }
        let piped = piped.first().map(|_| paths::piped(&input)).transpose();
        let piped = piped.map_err(|error| vec![error])?;
        let piped = piped.map(|text| (outputs::manifests_file(output), text));
        Ok(Self { header, loader, output: output.into(), meshes: MeshPair::new(mesh), piped })
    }

    pub fn mesh(&self) -> &Mesh {
        &self.meshes.mesh
    }

    pub fn has_implied_workloads(&self) -> bool {
        !self.header.implied.is_empty()
    }

    /// The case that has these `tokens` and `requests`, loaded from its own text.
    fn prepare(&self, body: &str) -> Result<PreparedCase, Diagnostics> {
        let (name, text) = (self.output.to_string_lossy(), self.header.render(None) + body);
        check::prepare(&self.loader, &CaseFile::in_memory(name, &self.output, text))
    }

    pub fn suite(&self, versions: &Versions) -> Result<Suite<'_>, Diagnostic> {
        let (sections, tokens, unreached) = pick::requests(&self.meshes, versions);
        if sections.is_empty() {
            return Err(Diagnostic::new("the input has no workload that a request can be sent to")
                .help("include their Services too; `meshverdict inventory` shows what was found"));
        }
        Ok(Suite { source: self, sections, tokens, unreached })
    }
}

impl Suite<'_> {
    pub fn prepare(&self) -> Result<PreparedCase, Diagnostics> {
        self.source.prepare(&self.body(None))
    }

    /// With `recorded`, each request expects what Envoy did with it.
    pub fn text(&self, recorded: Option<&CaseOutcome>) -> String {
        let piped = self.source.piped.as_ref().and_then(|(path, _)| path.file_name());
        self.source.header.render(piped.map(|name| name.to_string_lossy()).as_deref())
            + &self.body(recorded)
    }

    fn body(&self, recorded: Option<&CaseOutcome>) -> String {
        let mut lines = Vec::new();
        lines.extend((!self.tokens.is_empty()).then(|| "tokens:".to_owned()));
        lines.extend(self.tokens.iter().map(|token| header::token(token)));
        lines.push("requests:".into());
        // An entry whose route splits is several probes, and expects only what they share.
        let mut observed = recorded.into_iter().flat_map(|outcome| {
            outcome.case.plan.matrices.iter().map(|matrix| {
                let of = |probe| Some(expectation(&outcome.probe(probe).observed?.answer));
                matrix
                    .probes
                    .clone()
                    .map(of)
                    .reduce(|one, other| one.filter(|one| Some(one) == other.as_ref()))?
            })
        });
        for Section { title, entries } in &self.sections {
            lines.extend([String::new(), format!("# {}", printable(title))]);
            for (keys, remark) in entries {
                let mut fields: Vec<_> =
                    keys.iter().map(|(key, value)| (*key, emit::flow(value))).collect();
                fields.extend(observed.next().flatten().map(|seen| ("expect", seen)));
                let remark = remark.as_ref().map(|remark| format!("  # {}", printable(remark)));
                lines.push(format!("- {}{}", emit::map(fields), remark.unwrap_or_default()));
            }
        }
        if !self.unreached.is_empty() {
            lines.extend([String::new(), "# No request above matches:".into()]);
            let line = |missed: &Unreached| {
                format!("#   {}: {}", printable(&missed.rule.to_string()), printable(missed.why))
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
        Field::Policy => answer.policy().is_some(),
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
