//! What is in the input, is not modelled, and could change a verdict: which pods each such thing
//! reaches, and when it matters. A probe that one of them could change gets no verdict.

mod ambient;
mod authorizers;
mod calls;
mod cause;
mod control_plane;
mod discovery;
mod extensions;
mod hooks;
mod injector;
mod issuers;
mod listeners;
mod load_balancers;
mod network_policies;
mod order;
mod pods;
mod proxy_settings;
mod redirection;
mod routes;
mod scope;
mod servers;

use std::collections::HashMap;
use std::sync::{Arc, OnceLock};

pub(crate) use cause::Cause;

use super::{Mesh, Workload, WorkloadKind};
use crate::input::load::Input;
use crate::input::objects::{Labels, Object, ObjectMeta, ObjectName, PodOwner, Typed};
use crate::model::source::Span;
use crate::model::{Text, WorkloadId};

/// One object or setting, as it bears on one kind of traffic.
#[derive(Clone, Debug)]
pub(crate) struct Unsupported {
    /// What `ignore` calls it.
    pub name: ObjectName,
    pub span: Span,
    pub cause: Cause,
    pub traffic: Traffic,
    pub condition: Condition,
}

/// The traffic of a pod that something can touch.
#[derive(Clone, Debug, Default)]
pub(crate) struct Traffic {
    pub inbound: bool,
    pub outbound: bool,
    pub http_only: bool,
    /// Service ports or container ports. Empty for all.
    pub ports: Vec<u16>,
}

/// Which of those requests it could change.
#[derive(Clone, Debug)]
pub(crate) enum Condition {
    Any,
    /// It can only block, so it spoils no denial.
    Allowed,
    FromGateway,
    FromSidecar,
    /// It comes through a tunnel, or goes into one.
    Tunnelled,
    /// It does not come through a tunnel.
    Plaintext,
    /// It comes from ztunnel, or for a service from a gateway too.
    MayUseWaypoint {
        is_for_pod: bool,
    },
    /// An ambient pod dials this workload, wherever the call then goes.
    DialledThroughZtunnel,
    /// Likewise, and at the workload's own address.
    DialledAtItsAddress,
    /// It is for an address that only ztunnel's DNS answers with.
    NeedsCapturedDns,
    /// It runs after the pod's authorization filters.
    PassedAuthorization,
    /// It is part of the application's gRPC library.
    MayBeGrpc,
    /// The gateway does not see the client's address as its peer. `remote_too` says that it does
    /// not learn it by other means either.
    ClientAddressDecides {
        remote_too: bool,
    },
    /// The caller's sidecar has no service for it.
    UnknownToSidecar,
    /// It changes how a sidecar tells external hosts apart.
    MissedExternalHost,
    /// Whether the caller's sidecar sees the call depends on an address that is not known.
    InterceptionUnknown,
    /// The caller's sidecar has listeners of two kinds on the port that it dials.
    MixedListeners,
    /// It has a token of this issuer, or an authorizer may give it one. An empty issuer is any.
    MayHaveTokenOf(Text),
    /// A CUSTOM rule of the pod matches.
    NeedsCheck,
    /// A proxy starts TLS that is not Istio's, and the pod answers with Istio's certificate.
    OrdinaryTlsToIstio,
    /// This provider is asked, and its own sidecar would not let the check through.
    CheckIsStopped(Text),
    /// The mesh may be another one, and that gives another verdict.
    DiffersIn(Alternative),
}

/// Another reading of the input. Its mesh is built when it is first needed.
#[derive(Clone, Debug)]
pub(crate) struct Alternative {
    input: Arc<Input>,
    edit: Edit,
    mesh: Arc<OnceLock<Option<Mesh>>>,
}

#[derive(Clone, Debug)]
enum Edit {
    /// No istiod of the pod's reads the object.
    Remove(Arc<Object>),
    /// The object was applied before all others that are as old, or as undated.
    ApplyFirst(Arc<Object>),
}

impl Alternative {
    /// Whether istiod itself may take either reading of one input.
    pub fn is_left_to_chance(&self) -> bool {
        matches!(&self.edit, Edit::ApplyFirst(object) if object.meta().created.is_some() || matches!(object.typed, Typed::ServiceEntry(_)))
    }

    /// `None` if that reading is no valid mesh.
    pub fn mesh(&self) -> Option<&Mesh> {
        let build = || {
            let mut input = Input::clone(&self.input);
            match &self.edit {
                Edit::Remove(object) => input.remove(object),
                Edit::ApplyFirst(object) => {
                    input.set_created(object, object.meta().created.unwrap_or(i64::MAX) - 1)
                }
            }
            Mesh::build(&input).ok()
        };
        self.mesh.get_or_init(build).as_ref()
    }
}

/// Everything unsupported in one mesh, by the pods that it reaches.
#[derive(Clone, Debug, Default)]
pub(crate) struct UnsupportedIndex {
    all: Vec<Unsupported>,
    by_workload: HashMap<WorkloadId, Vec<usize>>,
    /// For callers that are known only by their account: by namespace, and `None` for any.
    by_namespace: HashMap<Option<String>, Vec<usize>>,
}

impl UnsupportedIndex {
    /// `pods` has the manifest of each workload, if it has one.
    pub(super) fn new(mesh: &Mesh, input: &Input, pods: &[Option<&PodOwner>]) -> Self {
        let namespaces = input.namespaces.iter().map(|namespace| &namespace.meta);
        let mut finder = Finder {
            mesh,
            input,
            pods,
            namespaces: namespaces.map(|meta| (meta.name.as_str(), &meta.labels)).collect(),
            shared_input: None,
            index: Self::default(),
        };
        for object in &input.objects {
            finder.extension(object);
            finder.network_policy(object);
            finder.control_plane(object);
            finder.proxy_config(object);
            finder.passthrough_balancer(object);
            finder.skipped_verification(object);
            finder.bound_listeners(object);
            finder.untranslated_ports(object);
            finder.odd_servers(object);
            finder.proxy_header_or_tunnel(object);
            finder.load_balancer(object);
            finder.hook(object);
            finder.egress_listeners(object);
            finder.excluded_namespaces(object);
            finder.varying_labels(object);
            finder.unread_routes(object);
            finder.varying_network_labels(object);
        }
        finder.ambient();
        finder.mesh_settings();
        finder.discovery();
        finder.pod_settings();
        finder.redirection();
        finder.webhooks();
        finder.mixed_servers();
        finder.proxyless_pods();
        finder.address_ranges();
        finder.authorizers();
        finder.revisions();
        finder.reordered_jwt_rules();
        finder.rivals();
        finder.index
    }

    pub fn all(&self) -> &[Unsupported] {
        &self.all
    }

    pub fn of_workload(&self, workload: WorkloadId) -> impl Iterator<Item = &Unsupported> {
        self.by_workload.get(&workload).into_iter().flatten().map(|&index| &self.all[index])
    }

    /// What reaches a sidecar in `namespace` whose labels are not known.
    pub fn of_namespace(&self, namespace: &str) -> impl Iterator<Item = &Unsupported> {
        let lists = [None, Some(namespace.to_owned())].map(|key| self.by_namespace.get(&key));
        lists.into_iter().flatten().flatten().map(|&index| &self.all[index])
    }
}

/// Which callers something reaches among those that are known only by their account.
#[derive(Clone, Copy)]
enum OtherCallers<'a> {
    None,
    In(&'a str),
    All,
}

struct Finder<'a> {
    mesh: &'a Mesh,
    input: &'a Input,
    pods: &'a [Option<&'a PodOwner>],
    /// The labels of the Namespaces that are in the input.
    namespaces: HashMap<&'a str, &'a Labels>,
    shared_input: Option<Arc<Input>>,
    index: UnsupportedIndex,
}

impl Finder<'_> {
    fn add(
        &mut self,
        found: Unsupported,
        others: OtherCallers,
        reaches: impl Fn(&Workload) -> bool,
    ) {
        let pods = self.mesh.workloads.iter().filter(|pod| pod.kind != WorkloadKind::External);
        let reached: Vec<_> = pods.filter(|pod| reaches(pod)).map(|pod| pod.id).collect();
        self.add_for(found, others, reached);
    }

    fn add_for(
        &mut self,
        found: Unsupported,
        others: OtherCallers,
        pods: impl IntoIterator<Item = WorkloadId>,
    ) {
        if self.input.ignores(&found.name) {
            return;
        }
        let (index, position) = (&mut self.index, &mut None);
        let mut add = |list: &mut Vec<usize>| list.push(*position.get_or_insert(index.all.len()));
        pods.into_iter().for_each(|pod| add(index.by_workload.entry(pod).or_default()));
        match others {
            OtherCallers::None => {}
            OtherCallers::In(namespace) => {
                add(index.by_namespace.entry(Some(namespace.into())).or_default())
            }
            OtherCallers::All => add(index.by_namespace.entry(None).or_default()),
        }
        index.all.extend(position.map(|_| found));
    }

    fn alternative(&mut self, edit: Edit) -> Condition {
        let input = self.shared_input.get_or_insert_with(|| self.input.clone().into()).clone();
        Condition::DiffersIn(Alternative { input, edit, mesh: Arc::default() })
    }
}

impl Unsupported {
    /// Something that can change any request into or out of a pod.
    fn new(name: ObjectName, span: &Span, cause: Cause) -> Self {
        let traffic = Traffic { inbound: true, outbound: true, ..Traffic::default() };
        Self { name, span: span.clone(), cause, traffic, condition: Condition::Any }
    }

    fn of(object: &Object, cause: Cause) -> Self {
        Self::new(ObjectName::of(object), &object.meta().span, cause)
    }

    /// `why` completes "the object …".
    fn of_shape(kind: &str, meta: &ObjectMeta, why: &'static str) -> Self {
        let name = ObjectName::of_setting(kind, Some((&meta.namespace, &meta.name)));
        Self::new(name, &meta.span, Cause::Shape(why))
    }

    /// For a request that two proxies may each end first. `why` completes "the proxy …".
    pub fn of_timing(proxy: &Workload, why: &'static str) -> Self {
        let name = ObjectName::of_setting("Proxy", Some((&proxy.namespace, &proxy.name)));
        Self::new(name, &proxy.span, Cause::Timing(why))
    }
}

/// The same, only for the requests into a pod that meet the `condition`.
fn inbound(condition: Condition, found: Unsupported) -> Unsupported {
    Unsupported { traffic: Traffic { inbound: true, ..Traffic::default() }, condition, ..found }
}

fn has_proxy(workload: &Workload) -> bool {
    matches!(workload.kind, WorkloadKind::Sidecar | WorkloadKind::Gateway | WorkloadKind::Waypoint)
}
