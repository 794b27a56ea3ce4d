//! Which workload a pod's name or address in a log belongs to.

use std::collections::HashMap;
use std::net::IpAddr;

use crate::mesh::{Mesh, WorkloadKind};
use crate::model::WorkloadId;

/// No cluster has more pods.
const MAX_ADDRESSES: usize = 200_000;
/// The characters of the suffixes that Kubernetes makes up.
const GENERATED: &str = "bcdfghjklmnpqrstvwxz0123456789";

pub(super) struct Pods<'m> {
    by_name: HashMap<&'m str, Vec<WorkloadId>>,
    /// `None` for an address that several workloads have had.
    by_address: HashMap<IpAddr, Option<WorkloadId>>,
}

impl<'m> Pods<'m> {
    pub fn new(mesh: &'m Mesh) -> Self {
        let mut pods = Self { by_name: HashMap::new(), by_address: HashMap::new() };
        for workload in
            mesh.workloads.iter().filter(|workload| workload.kind != WorkloadKind::External)
        {
            pods.by_name.entry(&workload.name).or_default().push(workload.id);
            workload.ip.into_iter().for_each(|ip| pods.learn(ip, Some(workload.id)));
        }
        mesh.pod_ips.iter().for_each(|(ip, id)| pods.learn(*ip, Some(*id)));
        pods
    }

    /// `owner` is `None` for a pod that is of no one workload in the input.
    pub fn learn(&mut self, ip: IpAddr, owner: Option<WorkloadId>) {
        let has_room = self.by_address.len() < MAX_ADDRESSES;
        match self.by_address.get_mut(&ip) {
            Some(known) if *known != owner => *known = None,
            None if has_room => _ = self.by_address.insert(ip, owner),
            _ => {}
        }
    }

    pub fn at(&self, ip: IpAddr) -> Option<WorkloadId> {
        *self.by_address.get(&ip)?
    }

    /// A pod's name has no namespace, so it may fit a workload in each.
    pub fn named(&self, pod: &str) -> &[WorkloadId] {
        fn owner<'n>(name: &&'n str) -> Option<&'n str> {
            let (rest, suffix) = name.rsplit_once('-')?;
            let is_ordinal = suffix.chars().all(|c| c.is_ascii_digit());
            (is_ordinal || suffix.len() >= 5 && suffix.chars().all(|c| GENERATED.contains(c)))
                .then_some(rest)
        }
        let mut names = std::iter::successors(Some(pod), owner).take(3);
        names.find_map(|name| self.by_name.get(name)).map_or(&[], Vec::as_slice)
    }
}
