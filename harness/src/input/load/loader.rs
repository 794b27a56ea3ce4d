//! Gathers the files of a case or of a command, reading each shared one once.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use super::assemble::{LoadedFile, assemble};
use super::files::{self, CASE_SUFFIXES, MANIFEST_SUFFIXES};
use super::stream::{Context, FileRole, Stream};
use super::{CaseFile, Input, mesh_file};
use crate::input::objects::{MeshSettings, ObjectName, Typed, is_dns_label};
use crate::model::source::{Diagnostic, Diagnostics, SourceFile, Spanned, quoted};

/// How deep case files may include one another.
const MAX_INCLUDE_DEPTH: usize = 32;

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
}

type Loaded = Result<Arc<Stream>, Diagnostics>;

/// A file, and what it held each time that it was read in a new way.
struct Cached {
    file: Result<Arc<SourceFile>, Diagnostic>,
    readings: Vec<(FileRole, String, Loaded)>,
}

/// Loads cases and manifests, from any number of threads.
pub(crate) struct Loader {
    options: Options,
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
        let help = "list at least one entry under `requests`, with `from` and `to`";
        let Some(document) = &stream.case else {
            return Err(vec![
                Diagnostic::new(format!("there is no case in {}", file.name)).help(help),
            ]);
        };
        if document.case.requests.is_empty() {
            return Err(vec![
                Diagnostic::at(&document.case.span, "the case has no requests").help(help),
            ]);
        }
        let mut set = FileSet::new(self, false);
        set.seen.insert(files::identity(&case.path));
        set.add(&case.path, stream.clone());
        let mut input = set.finish(&stream.namespace)?;
        for included in input.cases.iter_mut().skip(1) {
            included.requests.clear();
            included.stats.clear();
        }
        Ok(input)
    }

    /// The manifests at `paths`. The first case file among them lends them its `namespace`.
    pub fn manifests(&self, paths: &[PathBuf]) -> Result<Input, Diagnostics> {
        let gather = |namespace: &str| {
            let mut set = FileSet::new(self, true);
            paths.iter().for_each(|path| set.argument(path, namespace));
            set
        };
        let namespace = self.namespace()?;
        let set = gather(namespace);
        let first_case = set.loaded.iter().find(|file| file.stream.case.is_some());
        match first_case.map(|file| file.stream.namespace.clone()) {
            Some(lent) if lent != namespace => gather(&lent).finish(&lent),
            _ => set.finish(namespace),
        }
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

    fn stream(&self, path: &Path, identity: PathBuf, role: FileRole, namespace: &str) -> Loaded {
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

/// The files of one load.
struct FileSet<'l> {
    loader: &'l Loader,
    /// Whether case files count that are found in a folder named on the command line.
    with_cases: bool,
    loaded: Vec<LoadedFile>,
    /// By [`files::identity`].
    seen: HashSet<PathBuf>,
    depth: usize,
    errors: Diagnostics,
}

impl<'l> FileSet<'l> {
    fn new(loader: &'l Loader, with_cases: bool) -> Self {
        Self {
            loader,
            with_cases,
            loaded: Vec::new(),
            seen: HashSet::new(),
            depth: 0,
            errors: Vec::new(),
        }
    }

    fn add(&mut self, path: &Path, stream: Arc<Stream>) {
        let folder = path.parent().unwrap_or(path);
        self.loaded.push(LoadedFile { folder: folder.into(), stream: stream.clone() });
        self.depth += 1;
        for include in stream.case.iter().flat_map(|case| &case.include) {
            if let Err(error) = self.include(folder, include, &stream.namespace) {
                self.errors.push(Diagnostic { span: Some(include.span.clone()), ..error });
            }
        }
        self.depth -= 1;
    }

    /// Answers whether the file holds anything. One that has errors is taken to.
    fn file(&mut self, path: &Path, named: bool, namespace: &str) -> bool {
        let role = match (files::ends_in(path, CASE_SUFFIXES), named) {
            (true, _) => FileRole::Case,
            (false, true) => FileRole::Either,
            (false, false) => FileRole::Manifests,
        };
        let identity = files::identity(path);
        let is_new = self.seen.insert(identity.clone());
        match self.loader.stream(path, identity, role, namespace) {
            Ok(stream) => {
                let holds =
                    stream.objects.iter().any(|object| !matches!(object.typed, Typed::Other(_)))
                        || !stream.rejections.is_empty()
                        || stream.case.is_some();
                if is_new {
                    self.add(path, stream);
                }
                holds
            }
            Err(errors) => {
                self.errors.extend(errors.into_iter().filter(|_| is_new));
                true
            }
        }
    }

    /// Files found by a search. Other cases' pasted objects are theirs alone, unless `with_cases`.
    fn found(&mut self, paths: &[PathBuf], with_cases: bool, namespace: &str) -> bool {
        let wanted = paths.iter().filter(|path| with_cases || !files::ends_in(path, CASE_SUFFIXES));
        wanted.filter(|path| self.file(path, false, namespace)).count() > 0
    }

    /// A path on the command line.
    fn argument(&mut self, path: &Path, namespace: &str) {
        let holds = if path.is_dir() && !files::is_stdin(path) {
            files::walk(path, MANIFEST_SUFFIXES)
                .map(|paths| self.found(&paths, self.with_cases, namespace))
        } else {
            Ok(self.file(&files::tidy(path), true, namespace))
        };
        match holds {
            Err(error) => self.errors.push(error),
            Ok(false) if !self.with_cases => {
                self.errors.push(yields_nothing(&path.to_string_lossy()))
            }
            Ok(_) => {}
        }
    }

    /// An entry of a case's `include`.
    fn include(
        &mut self,
        folder: &Path,
        include: &Spanned<String>,
        namespace: &str,
    ) -> Result<(), Diagnostic> {
        if self.depth > MAX_INCLUDE_DEPTH {
            return Err(Diagnostic::new(format!(
                "includes are nested more than {MAX_INCLUDE_DEPTH} deep"
            )));
        }
        let path = files::tidy(&Path::new(".").join(folder).join(&**include));
        let holds = match path.metadata() {
            Ok(metadata) if metadata.is_dir() => {
                self.found(&files::walk(&path, MANIFEST_SUFFIXES)?, false, namespace)
            }
            Ok(metadata) => metadata.is_file() && self.file(&path, true, namespace),
            Err(_) if include.contains(['*', '?', '[']) => {
                self.found(&files::glob(folder, include)?, false, namespace)
            }
            Err(error) => return Err(files::unreadable(&path, &error)),
        };
        if holds { Ok(()) } else { Err(yields_nothing(include)) }
    }

    fn finish(mut self, namespace: &str) -> Result<Input, Diagnostics> {
        let Loader { options, mesh, .. } = self.loader;
        self.with_cases = false;
        options.include.iter().for_each(|path| self.argument(path, namespace));
        let mesh = mesh.get_or_init(|| options.mesh.as_deref().map(mesh_file::read).transpose());
        self.errors.extend(mesh.as_ref().err().into_iter().flatten().cloned());
        if !self.errors.is_empty() {
            return Err(self.errors);
        }
        let mut input = assemble(
            &self.loaded,
            namespace,
            &options.ignore,
            mesh.as_ref().ok().and_then(Option::as_ref),
        )?;
        input.namespace_given |= options.namespace.is_some();
        Ok(input)
    }
}

fn yields_nothing(path: &str) -> Diagnostic {
    let path = if path == "-" { "standard input".into() } else { quoted(path) };
    Diagnostic::new(format!("{path} yields no workload, Service or Istio object"))
}
