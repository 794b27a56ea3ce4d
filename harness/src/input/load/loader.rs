//! Gathers the files of a case or of a command, reading each shared one once.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use super::file_set::FileSet;
use super::stream::{Context, FileRole, Stream};
use super::{CaseFile, Input, files, mesh_file};
use crate::input::objects::{MeshSettings, ObjectName, is_dns_label};
use crate::model::at_once;
use crate::model::source::{Diagnostic, Diagnostics, SourceFile, quoted};

/// What becomes of an object that Istio's admission would reject.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Admission {
    /// It is an error.
    #[default]
    Enforce,
    /// It is kept, and listed in [`Input::rejections`]. One that cannot be read, as with an
    /// unknown key or action, is still an error.
    Collect,
    /// As `Collect`, but a security object that cannot be read is listed too, and left out.
    Report,
}

/// The flags that bear on loading.
#[derive(Clone, Debug, Default)]
pub(crate) struct Options {
    /// Outranks a case's `namespace`.
    pub namespace: Option<String>,
    /// Laid over the mesh ConfigMap and a case's `mesh`.
    pub mesh: Option<PathBuf>,
    /// More manifests for everything that is loaded.
    pub include: Vec<PathBuf>,
    /// What to leave out, besides what the cases' own `ignore` names.
    pub ignore: Vec<ObjectName>,
    pub admission: Admission,
    /// Where a case includes the first file of a pair, the second is read in its place.
    pub substitutes: Vec<(PathBuf, PathBuf)>,
}

type Loaded = Result<Arc<Stream>, Diagnostics>;

/// A file, and what it held each time that it was read in a new way.
struct Cached {
    file: Result<Arc<SourceFile>, Diagnostic>,
    readings: Vec<(FileRole, String, Loaded)>,
}

/// Loads cases and manifests, from any number of threads.
pub(crate) struct Loader {
    pub(super) options: Options,
    mesh: OnceLock<Result<Option<MeshSettings>, Diagnostics>>,
    cache: Mutex<HashMap<PathBuf, Arc<Mutex<Option<Cached>>>>>,
}

impl Loader {
    pub fn new(options: Options) -> Self {
        Self { options, mesh: OnceLock::new(), cache: Mutex::default() }
    }

    /// A case with all that it includes. It is the first of [`Input::cases`]; any others are case
    /// files that it includes by name, without their requests and counters.
    pub fn case(&self, case: &CaseFile) -> Result<Input, Diagnostics> {
        let file = case.source().map_err(|error| vec![error])?;
        let stream =
            Arc::new(Stream::read(&file, self.context(FileRole::Case, self.namespace()?))?);
        let Some(document) = &stream.case else {
            let help = "a case lists `requests`; `meshverdict generate` writes one from manifests";
            return Err(vec![
                Diagnostic::new(format!("there is no case in {}", file.name)).help(help),
            ]);
        };
        if document.case.requests.is_empty() {
            let help = "list at least one entry under `requests`, with `from` and `to`";
            return Err(vec![
                Diagnostic::at(&document.case.span, "the case has no requests").help(help),
            ]);
        }
        let mut set = FileSet::new(self, false);
        set.add_case(&case.path, stream.clone());
        let mut input = set.finish(&stream.namespace)?;
        for included in input.cases.iter_mut().skip(1) {
            included.requests.clear();
            included.stats.clear();
        }
        Ok(input)
    }

    /// The manifests at `paths`. The first case file among them lends them its `namespace`.
    pub fn manifests(&self, paths: &[PathBuf]) -> Result<Input, Diagnostics> {
        let (mut set, namespace) = self.gather(paths)?;
        set.refuse_empty(paths);
        set.finish(&namespace)
    }

    /// The two sides of a comparison. One may be empty, as it is before the first policy.
    pub fn sides(&self, old: &Path, new: &Path) -> Result<[Input; 2], Diagnostics> {
        let (old, new) = at_once(|| self.gather(&[old.into()]), || self.gather(&[new.into()]));
        let ((old_set, old_namespace), (new_set, new_namespace)) = (old?, new?);
        if old_set.is_empty() && new_set.is_empty() {
            let error = Diagnostic::new("neither side has a Kubernetes object");
            return Err(vec![error.help("check that the command that renders them succeeded")]);
        }
        match at_once(|| old_set.finish(&old_namespace), || new_set.finish(&new_namespace)) {
            (Ok(old), Ok(new)) => Ok([old, new]),
            (old, new) => Err(old.err().into_iter().chain(new.err()).flatten().collect()),
        }
    }

    /// The files at `paths`, and the namespace of their objects that name none.
    fn gather(&self, paths: &[PathBuf]) -> Result<(FileSet<'_>, String), Diagnostics> {
        let in_namespace = |namespace: &str| {
            let mut set = FileSet::new(self, true);
            paths.iter().for_each(|path| set.argument(path, namespace));
            (set, namespace.to_owned())
        };
        let (set, namespace) = in_namespace(self.namespace()?);
        Ok(match set.namespace_of_first_case() {
            Some(lent) if lent != namespace => in_namespace(lent),
            _ => (set, namespace),
        })
    }

    fn namespace(&self) -> Result<&str, Diagnostics> {
        match self.options.namespace.as_deref().unwrap_or("default") {
            name if is_dns_label(name) => Ok(name),
            name => {
                Err(vec![Diagnostic::new(format!("{} is not a valid namespace", quoted(name)))])
            }
        }
    }

    fn context<'a>(&self, role: FileRole, namespace: &'a str) -> Context<'a> {
        Context {
            role,
            namespace,
            forced: self.options.namespace.is_some(),
            admission: self.options.admission,
        }
    }

    /// What `--mesh` names, read once.
    pub(super) fn mesh(&self) -> Result<Option<&MeshSettings>, Diagnostics> {
        let read = || self.options.mesh.as_deref().map(mesh_file::read).transpose();
        self.mesh.get_or_init(read).as_ref().map(Option::as_ref).map_err(Clone::clone)
    }

    pub(super) fn stream(
        &self,
        path: &Path,
        identity: PathBuf,
        role: FileRole,
        namespace: &str,
    ) -> Loaded {
        let mut substitutes = self.options.substitutes.iter();
        let substitute = substitutes.find(|(original, _)| files::identity(original) == identity);
        let path = substitute.map_or(path, |(_, substitute)| substitute);
        let slot = self
            .cache
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .entry(identity)
            .or_default()
            .clone();
        let mut slot = slot.lock().unwrap_or_else(PoisonError::into_inner);
        let cached =
            slot.get_or_insert_with(|| Cached { file: files::read(path), readings: Vec::new() });
        let file = cached.file.as_ref().map_err(|error| vec![error.clone()])?;
        let depends_on_namespace =
            |stream: &Arc<Stream>| stream.namespace_used || stream.case.is_some();
        let earlier = cached.readings.iter().find(|(as_role, in_namespace, loaded)| {
            *as_role == role
                && (in_namespace == namespace || !loaded.as_ref().is_ok_and(depends_on_namespace))
        });
        if let Some((.., loaded)) = earlier {
            return loaded.clone();
        }
        let loaded = Stream::read(file, self.context(role, namespace)).map(Arc::new);
        cached.readings.push((role, namespace.into(), loaded.clone()));
        loaded
    }
}
