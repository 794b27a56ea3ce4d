//! What a real mesh leaves to chance: which of a route's destinations, and which pod behind it.

use crate::model::{Pick, Probe, WHOLE_SHARE, WorkloadPort, prefer};

/// The ways that a request could take from one pod, where there is more than one.
pub(crate) struct Draw {
    pub ways: Vec<Way>,
    pub taken: Pick,
}

/// One outcome of a [`Draw`].
pub(crate) struct Way {
    pub pick: Pick,
    /// The destination, as `HOST:PORT` with any subset.
    pub destination: String,
    /// Whether other workloads are behind that destination too.
    pub has_peers: bool,
    /// What the destination's weight gives it, out of [`WHOLE_SHARE`].
    pub share: u32,
}

/// One destination of a route.
pub(super) struct Leg {
    pub weight: u32,
    pub endpoints: Vec<WorkloadPort>,
}

/// The draws of one probe.
pub(in crate::predict) struct Chance<'r> {
    probe: &'r Probe,
    /// How many gateways have had the request.
    pub depth: usize,
    pub draws: Vec<Draw>,
}

impl<'r> Chance<'r> {
    pub fn new(probe: &'r Probe) -> Self {
        Self { probe, depth: 0, draws: Vec::new() }
    }

    /// The position of one of the `legs`, and its endpoint if it has any.
    pub(super) fn draw(
        &mut self,
        legs: &[Leg],
        name: impl Fn(usize) -> String,
    ) -> (usize, Option<WorkloadPort>) {
        if let [Leg { endpoints, .. }] = legs
            && endpoints.len() < 2
        {
            return (0, endpoints.first().copied());
        }
        let (depth, preferred) = (self.depth, self.probe.preferred(self.depth));
        let leading_to = |id: &_| {
            legs.iter().position(|leg| leg.endpoints.iter().any(|pod| pod.workload == *id))
        };
        let picked = self
            .probe
            .pick(depth)
            .map(|pick| pick.destination)
            .filter(|picked| *picked < legs.len());
        let destination = picked.or_else(|| preferred.iter().find_map(leading_to)).unwrap_or(0);
        let endpoint = prefer(legs[destination].endpoints.iter().copied(), &preferred);

        let total: u64 = legs.iter().map(|leg| u64::from(leg.weight)).sum();
        let mut ways = Vec::new();
        for (destination, Leg { weight, endpoints }) in legs.iter().enumerate() {
            let share = (u64::from(*weight) * u64::from(WHOLE_SHARE))
                .checked_div(total)
                .map_or(WHOLE_SHARE, |share| share as u32);
            let pods = endpoints
                .iter()
                .map(|pod| Some(pod.workload))
                .chain(endpoints.is_empty().then_some(None));
            ways.extend(pods.map(|endpoint| Way {
                pick: Pick { depth, destination, endpoint },
                destination: name(destination),
                has_peers: endpoints.len() > 1,
                share,
            }));
        }
        let taken = Pick { depth, destination, endpoint: endpoint.map(|pod| pod.workload) };
        self.draws.push(Draw { ways, taken });
        (destination, endpoint)
    }
}
