//! The chains of a config dump, by port.

use super::filters::{Chain, FilterLists, FilterOverride, leave_out};
use crate::input::yaml::Cursor;
use crate::model::FiltersPart;

/// The port of `virtualInbound` itself, which Istio blackholes.
const INBOUND_PORT: u16 = 15006;

/// The listeners of an admin dump or of `istioctl proxy-config listener -o json`. Nothing if the
/// document is neither.
pub(super) fn listeners(document: Cursor<'_>) -> Option<Vec<Cursor<'_>>> {
    let configs = document.peek("configs");
    let entries = if configs.is_list() { configs } else { document };
    let mut listeners = Vec::new();
    for entry in entries.one_or_many().filter(|entry| entry.is_map()) {
        let nested = entry.field("dynamicListeners").list().chain([entry]);
        let active = nested.map(|wrapper| wrapper.field("activeState").get("listener"));
        let fixed = entry.field("staticListeners").list().map(|wrapper| wrapper.get("listener"));
        listeners.extend(
            active
                .chain(fixed)
                .chain([entry])
                .filter(|listener| chains(*listener).next().is_some()),
        );
    }
    (configs.is_list() || !listeners.is_empty()).then_some(listeners)
}

fn chains(listener: Cursor<'_>) -> impl Iterator<Item = Cursor<'_>> {
    listener.field("filterChains").list().chain(listener.field("defaultFilterChain").present())
}

pub(super) fn read(
    document: Cursor,
    listeners: &[Cursor],
    filters: &mut FilterOverride,
    left_out: &mut Vec<FiltersPart>,
) {
    let named =
        |name| listeners.iter().find(|listener| listener.get("name").as_text() == Some(name));
    if let Some(inbound) = named("virtualInbound") {
        for chain in chains(*inbound) {
            match chain.field("filterChainMatch").field("destinationPort").port() {
                Some(INBOUND_PORT) => {}
                Some(port) => add(filters.ports.entry(port).or_default(), chain, left_out),
                None => add(&mut filters.others, chain, left_out),
            }
        }
    } else if listeners.is_empty() || named("virtualOutbound").is_some() {
        document.report_with(
            "the config dump has no inbound listener",
            "dump all of the proxy's listeners",
        );
    } else {
        for listener in listeners {
            let port = listener.get("address").field("socketAddress").field("portValue").port();
            for (port, chain) in chains(*listener).filter_map(|chain| Some((port?, chain))) {
                add(filters.ports.entry(port).or_default(), chain, left_out);
            }
        }
    }
}

/// A port's chains differ in their transport, and Istio gives all of one kind the same filters.
fn add(lists: &mut FilterLists, item: Cursor, left_out: &mut Vec<FiltersPart>) {
    let chain = Chain::read(item.get("filters").list(), left_out);
    if chain.reads_http && !chain.tcp.is_empty() {
        leave_out(left_out, FiltersPart::NetworkFiltersOfHttpChain);
    }
    let (list, filters) =
        if chain.reads_http { (&mut lists.http, chain.http) } else { (&mut lists.tcp, chain.tcp) };
    match list {
        Some(earlier) if *earlier != filters => item.report_with(
            "this chain's authorization filters differ from those of another chain on its port",
            "remove the chains that are not under test",
        ),
        _ => *list = Some(filters),
    }
}
