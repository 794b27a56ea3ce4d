//! The documents of one file, sorted into objects, a case and the rest.

use std::sync::Arc;

use super::{Admission, AdmissionMessage};
use crate::input::case::CaseDocument;
use crate::input::objects::{Object, ObjectKind, Typed, unchecked_meta};
use crate::input::yaml::{self, Cursor, Piece, Reader};
use crate::model::source::{Diagnostic, Diagnostics, SourceFile};

const OBJECT_KEYS: [&str; 4] = ["apiVersion", "kind", "metadata", "spec"];

/// Whether a document that is no object is the file's case.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum FileRole {
    /// It is.
    Case,
    /// It is if it looks like one. For a file that the user named.
    Either,
    /// It is not. For a file found in a folder, which may be a chart's values.
    Manifests,
}

/// How a file is to be read.
#[derive(Clone, Copy)]
pub(super) struct Context<'a> {
    pub role: FileRole,
    /// For objects that name none, unless the file's case names one.
    pub namespace: &'a str,
    /// Whether `namespace` holds even then.
    pub forced: bool,
    pub admission: Admission,
}

/// What one file holds.
#[derive(Default)]
pub(super) struct Stream {
    pub objects: Vec<Arc<Object>>,
    pub case: Option<CaseDocument>,
    /// The one in which objects that name none were put.
    pub namespace: String,
    pub namespace_used: bool,
    pub skipped: usize,
    pub warnings: Vec<AdmissionMessage>,
    pub rejections: Vec<AdmissionMessage>,
}

impl Stream {
    pub fn read(file: &Arc<SourceFile>, context: Context) -> Result<Self, Diagnostics> {
        let reader = Reader::new(file);
        let stream = Self { namespace: context.namespace.into(), ..Self::default() };
        let mut documents =
            DocumentReader { stream, context, case_came_late: false, first_stray: None };
        yaml::parse(&file.text, &reader, &mut |node, piece| {
            let item = reader.item(node, "the document");
            // The items of a typed List carry no kind, so they wait for the List's own.
            let waits = piece == Piece::Element && !item.peek("kind").is_present();
            if !waits {
                documents.document(item, piece);
            }
            !waits
        });
        let DocumentReader { stream, case_came_late, first_stray, .. } = documents;
        if let Some(stray) = first_stray.filter(|_| !stream.is_empty()) {
            reader.report(stray);
        }
        if case_came_late {
            return Self::read(
                file,
                Context { namespace: &stream.namespace, forced: true, ..context },
            );
        }
        reader.finish(stream)
    }

    /// Whether it holds no object of any kind, and no case.
    pub fn is_empty(&self) -> bool {
        self.objects.is_empty() && self.rejections.is_empty() && self.case.is_none()
    }
}

struct DocumentReader<'a> {
    stream: Stream,
    context: Context<'a>,
    /// Whether objects were put in a namespace before the case named another.
    case_came_late: bool,
    /// In a file found in a folder, a document that is no object. It is an error only beside objects.
    first_stray: Option<Diagnostic>,
}

impl DocumentReader<'_> {
    fn document(&mut self, document: Cursor, piece: Piece) {
        let reader = document.reader;
        if document.is_list() || document.peek("items").is_list() {
            self.list(document);
        } else if !document.is_present()
            || (document.is_map() && document.entries().next().is_none())
        {
            self.stream.skipped += 1;
        } else if !document.is_map() {
            // Text alone is no chart's values: it is a Git LFS pointer, or a command's error.
            self.stray(document, piece == Piece::Document);
        } else if piece == Piece::Document && self.is_case(document) {
            self.case(document);
        } else {
            let errors = reader.error_count();
            let kind = ObjectKind::of(document);
            let text = |key| document.get(key).as_text();
            match text("apiVersion").zip(text("kind")) {
                _ if text("kind") == Some("List") && !document.get("items").is_written() => {
                    document.get("items").required();
                }
                Some(named) => self.object(document, named, kind),
                None if reader.error_count() == errors => {
                    let written = OBJECT_KEYS.iter().filter(|key| document.get(key).is_present());
                    self.stray(document, written.count() > 1);
                }
                None => {}
            }
        }
        if piece == Piece::Document {
            reader.forget_kubectl_differences();
        }
    }

    /// Something that is neither an object nor a case, which kubectl rejects. A folder may hold
    /// files that are not for kubectl, so there it passes unless it `is_surely_wrong`.
    fn stray(&mut self, document: Cursor, is_surely_wrong: bool) {
        self.stream.skipped += 1;
        let lacking =
            ["apiVersion", "kind"].into_iter().find(|key| !document.peek(key).is_present());
        let diagnostic = match (document.as_text(), lacking) {
            (Some(text), _) if text.starts_with("version https://git-lfs") => document
                .diagnostic("this is a Git LFS pointer, not the file itself")
                .help("fetch it with `git lfs pull`"),
            (None, Some(key)) if OBJECT_KEYS.iter().any(|key| document.peek(key).is_present()) => {
                document.diagnostic(format!("missing key `{key}`"))
            }
            _ => document
                .diagnostic("this is neither a case nor a Kubernetes object")
                .help("an object has `apiVersion` and `kind`, and a case has `requests`"),
        };
        if is_surely_wrong || self.context.role != FileRole::Manifests {
            document.reader.report(diagnostic);
        } else {
            self.first_stray.get_or_insert(diagnostic);
        }
    }

    /// What is left of a list once its elements that name a kind have been read.
    fn list(&mut self, list: Cursor) {
        let (version, kind) = (list.peek("apiVersion").as_text(), list.peek("kind").as_text());
        let item_kind = kind.and_then(|kind| kind.strip_suffix("List"));
        let implied = version.zip(item_kind).filter(|(_, kind)| !kind.is_empty());
        let known = implied.and_then(|_| ObjectKind::of_items(list));
        let items = if list.is_list() { list } else { list.unique().get("items") };
        for item in items.list() {
            let lacks_kind = item.is_present() && !item.peek("kind").is_present();
            match implied {
                Some(named) if lacks_kind && item.is_map() => self.object(item, named, known),
                _ if lacks_kind && item_kind.is_some() => self.stray(item, true),
                None if lacks_kind && list.is_list() && self.context.role == FileRole::Case => {
                    item.report("the entry is outside the case, and is no Kubernetes object");
                }
                _ => self.document(item, Piece::Element),
            }
        }
        if item_kind.is_some() {
            list.reader.report_kubectl_differences();
        }
    }

    fn is_case(&self, document: Cursor) -> bool {
        let has = |key| document.get(key).is_present();
        let looks_like =
            !has("apiVersion") && (document.get("requests").is_list() || has("workloads"));
        let is_object = OBJECT_KEYS.into_iter().any(has);
        match self.context.role {
            FileRole::Case => looks_like || (!is_object && document.entries().next().is_some()),
            FileRole::Either => looks_like && !is_object,
            FileRole::Manifests => false,
        }
    }

    fn case(&mut self, document: Cursor) {
        if let Some(first) = &self.stream.case {
            let help = format!(
                "the case starts on line {}; an object needs `apiVersion` and `kind`",
                first.case.span.line
            );
            return document.report_with("a file has one case, and this would be a second", help);
        }
        let case = CaseDocument::read(document);
        if let Some(namespace) = case.namespace.as_ref().filter(|_| !self.context.forced) {
            self.case_came_late = self.stream.namespace_used && *namespace != self.stream.namespace;
            self.stream.namespace.clone_from(namespace);
        }
        self.stream.case = Some(case);
    }

    /// `named` is its `apiVersion` and `kind`, which a typed List gives for its items.
    fn object(&mut self, document: Cursor, named: (&str, &str), kind: Option<ObjectKind>) {
        if let Some(typed) = self.typed(document, kind) {
            let (api_version, kind) = named;
            self.stream.objects.push(Object::new(api_version, kind, typed, document).into());
        }
        document.reader.report_kubectl_differences();
    }

    /// Nothing if the object has errors.
    fn typed(&mut self, document: Cursor, kind: Option<ObjectKind>) -> Option<Typed> {
        let reader = document.reader;
        let errors = reader.error_count();
        let read = kind.and_then(|kind| Some((kind, kind.read(document, &self.stream.namespace)?)));
        let Some((kind, object)) = read else {
            // With its `---` missing, a policy would hide inside the object before it.
            if document.entries().filter(|entry| entry.name == "kind").count() > 1 {
                document.unique();
            }
            self.stream.skipped += 1;
            let meta = unchecked_meta(document, &self.stream.namespace);
            return Some(Typed::Other(meta.into()));
        };
        let written = document.peek("metadata").peek("namespace").as_text().unwrap_or_default();
        self.stream.namespace_used |= written.is_empty() && kind.name != "Namespace";

        let mut rejections = reader.take_rejections();
        let is_readable = reader.error_count() == errors;
        match self.context.admission {
            Admission::Enforce => rejections.drain(..).for_each(|error| reader.report(error)),
            Admission::Report if kind.is_security() => {
                rejections.extend(reader.take_errors_since(errors))
            }
            _ => {}
        }
        let (meta, mut annotations) = (object.meta(), None);
        let mut message = |diagnostic| AdmissionMessage {
            kind: kind.name,
            id: meta.id.clone(),
            annotations: annotations
                .get_or_insert_with(|| Arc::new(meta.annotations.clone()))
                .clone(),
            diagnostic,
        };
        self.stream.rejections.extend(rejections.into_iter().map(&mut message));
        let warnings = reader.take_warnings();
        if !is_readable {
            return None;
        }
        self.stream.warnings.extend(warnings.into_iter().map(message));
        Some(object)
    }
}
