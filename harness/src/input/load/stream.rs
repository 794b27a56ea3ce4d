//! The documents of one file, sorted into objects, a case and the rest.

use std::sync::Arc;

use super::{Admission, AdmissionMessage};
use crate::input::case::CaseDocument;
use crate::input::objects::{Object, ObjectKind, Typed, unchecked_meta};
use crate::input::yaml::{self, Cursor, Piece, Reader};
use crate::model::source::{Diagnostics, SourceFile};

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
        let mut documents = DocumentReader { stream, context, case_came_late: false };
        yaml::parse(&file.text, &reader, &mut |node, piece| {
            let item = reader.item(node, "the document");
            // The items of a typed List carry no kind, so they wait for the List's own.
            let waits = piece == Piece::Element && item.is_map() && !item.get("kind").is_present();
            if !waits {
                documents.document(item, piece);
            }
            !waits
        });
        let DocumentReader { stream, case_came_late, .. } = documents;
        if case_came_late {
            return Self::read(
                file,
                Context { namespace: &stream.namespace, forced: true, ..context },
            );
        }
        reader.finish(stream)
    }
}

struct DocumentReader<'a> {
    stream: Stream,
    context: Context<'a>,
    /// Whether objects were put in a namespace before the case named another.
    case_came_late: bool,
}

impl DocumentReader<'_> {
    fn document(&mut self, document: Cursor, piece: Piece) {
        let own = piece == Piece::Document && self.context.role == FileRole::Case;
        if document.is_list() || document.peek("items").is_list() {
            self.list(document, own);
        } else if !document.is_map() {
            if own && document.is_present() {
                document.report("the document is neither a case nor a Kubernetes object");
            }
            self.stream.skipped += 1;
        } else if piece == Piece::Document && self.is_case(document) {
            self.case(document);
        } else {
            let errors = document.reader.error_count();
            let kind = ObjectKind::of(document);
            if own && document.reader.error_count() == errors {
                document.get("apiVersion").required();
                document.get("kind").required();
            }
            let text = |key| document.get(key).as_text();
            self.object(document, text("apiVersion").zip(text("kind")), kind);
        }
    }

    /// What is left of a list once its elements that name a kind have been read.
    fn list(&mut self, list: Cursor, own: bool) {
        let version = list.peek("apiVersion").as_text();
        let kind = list.peek("kind").as_text().and_then(|kind| kind.strip_suffix("List"));
        let implied = version.zip(kind).filter(|(_, kind)| !kind.is_empty());
        let items = if list.is_list() { list } else { list.unique().get("items") };
        for item in items.list() {
            match implied {
                Some((version, kind)) if item.is_map() && !item.get("kind").is_present() => {
                    self.object(item, implied, ObjectKind::find(version, kind))
                }
                None if own && list.is_list() && !item.peek("kind").is_present() => {
                    item.report("the entry is outside the case, and is no Kubernetes object");
                }
                _ => self.document(item, Piece::Element),
            }
        }
    }

    fn is_case(&self, document: Cursor) -> bool {
        let has = |key| document.get(key).is_present();
        let looks_like =
            !has("apiVersion") && (document.get("requests").is_list() || has("workloads"));
        let is_object = ["apiVersion", "kind", "metadata", "spec"].into_iter().any(has);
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
            return document.report_with("a file holds one case, and this would be a second", help);
        }
        let case = CaseDocument::read(document);
        if let Some(namespace) = case.namespace.as_ref().filter(|_| !self.context.forced) {
            self.case_came_late = self.stream.namespace_used && *namespace != self.stream.namespace;
            self.stream.namespace.clone_from(namespace);
        }
        self.stream.case = Some(case);
    }

    /// `named` is its `apiVersion` and `kind`, which a typed List gives for its items.
    fn object(&mut self, document: Cursor, named: Option<(&str, &str)>, kind: Option<ObjectKind>) {
        let keep = |stream: &mut Stream, typed| {
            let object = named.map(|(version, kind)| Object::new(version, kind, typed, document));
            stream.objects.extend(object.map(Arc::new));
        };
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
            return keep(&mut self.stream, Typed::Other(meta.into()));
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
        if is_readable {
            self.stream.warnings.extend(reader.take_warnings().into_iter().map(message));
            keep(&mut self.stream, object);
        } else {
            reader.take_warnings();
        }
    }
}
