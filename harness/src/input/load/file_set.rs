//! The files of one load: arguments, folders, and what case files include.

use std::collections::HashSet;
use std::os::unix::fs::FileTypeExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::assemble::{LoadedFile, assemble};
use super::files::{self, CASE_SUFFIXES};
use super::stream::{FileRole, Stream};
use super::{Input, Loader, kustomize};
use crate::input::objects::Typed;
use crate::model::source::{Diagnostic, Diagnostics, Spanned, quoted};

/// How deep case files may include one another.
const MAX_INCLUDE_DEPTH: usize = 32;

pub(super) struct FileSet<'l> {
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
    pub fn new(loader: &'l Loader, with_cases: bool) -> Self {
        Self {
            loader,
            with_cases,
            loaded: Vec::new(),
            seen: HashSet::new(),
            depth: 0,
            errors: Vec::new(),
        }
    }

    /// The case whose load this is.
    pub fn add_case(&mut self, path: &Path, stream: Arc<Stream>) {
        self.seen.insert(files::identity(path));
        self.add(path, stream);
    }

    pub fn namespace_of_first_case(&self) -> Option<&str> {
        let first = self.loaded.iter().find(|file| file.stream.case.is_some())?;
        Some(&first.stream.namespace)
    }

    /// Whether there is no object of any kind, no case, and no error that explains why.
    pub fn is_empty(&self) -> bool {
        self.errors.is_empty() && self.loaded.iter().all(|file| file.stream.is_empty())
    }

    /// Reports the `arguments` if they hold nothing together, or else each that has no text at all,
    /// which is what a failed `helm template > FILE` leaves.
    pub fn refuse_empty(&mut self, arguments: &[PathBuf]) {
        let all = self.is_empty();
        let is_blank =
            |path: &Path| path.metadata().is_ok_and(|file| file.is_file() && file.len() == 0);
        let empty = arguments.iter().filter(|path| all || is_blank(path));
        self.errors.extend(empty.map(|path| is_empty(path)));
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
        if kustomize::is_kustomization(path) {
            self.errors.extend(kustomize::refuse([path.to_owned()].iter()).err());
            return true;
        }
        let identity = files::identity(path);
        let is_new = self.seen.insert(identity.clone());
        match self.loader.stream(path, identity, role, namespace) {
            // An empty pipe is what a failed command leaves.
            Ok(stream) if self.with_cases && named && stream.is_empty() && is_pipe(path) => {
                self.errors.push(is_empty(path));
                true
            }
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
    pub fn argument(&mut self, path: &Path, namespace: &str) {
        let holds = if path.is_dir() && !files::is_stdin(path) {
            files::manifests(path, |_| true)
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
                self.found(&files::manifests(&path, |_| true)?, false, namespace)
            }
            Ok(metadata) => metadata.is_file() && self.file(&path, true, namespace),
            Err(_) if include.contains(['*', '?', '[']) => {
                self.found(&files::glob(folder, include)?, false, namespace)
            }
            Err(error) => return Err(files::unreadable(&path, &error)),
        };
        if holds { Ok(()) } else { Err(yields_nothing(include)) }
    }

    pub fn finish(mut self, namespace: &str) -> Result<Input, Diagnostics> {
        let options = &self.loader.options;
        self.with_cases = false;
        options.include.iter().for_each(|path| self.argument(path, namespace));
        let mesh = self.loader.mesh();
        self.errors.extend(mesh.as_ref().err().into_iter().flatten().cloned());
        if !self.errors.is_empty() {
            return Err(self.errors);
        }
        let mut input = assemble(&self.loaded, namespace, &options.ignore, mesh?)?;
        input.namespace_given |= options.namespace.is_some();
        Ok(input)
    }
}

fn is_pipe(path: &Path) -> bool {
    files::is_stdin(path) || path.metadata().is_ok_and(|file| file.file_type().is_fifo())
}

fn described(path: &str) -> String {
    if path == "-" { "standard input".into() } else { quoted(path) }
}

fn is_empty(path: &Path) -> Diagnostic {
    Diagnostic::new(format!("{} contains no Kubernetes object", described(&path.to_string_lossy())))
        .help("if a command renders it, check that the command succeeded")
}

fn yields_nothing(path: &str) -> Diagnostic {
    Diagnostic::new(format!("{} yields no workload, Service or Istio object", described(path)))
}
