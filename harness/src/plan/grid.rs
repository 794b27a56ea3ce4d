//! One matrix with its names resolved, and the product of its lists.

use std::collections::{BTreeMap, BTreeSet};
use std::net::IpAddr;
use std::sync::Arc;

use super::callers::{Callers, Row};
use super::targets::{self, Address, EVERYWHERE, NONE};
use super::{Findings, MAX_PROBES, defaults};
use crate::case::{Matrix, RequestKeys};
use crate::mesh::{Mesh, Workload};
use crate::model::{Authorizer, Cert, Headers, Probe, Protocol, Target, Text, Token};
use crate::source::{Diagnostic, Spanned, did_you_mean};

pub(super) struct Grid<'a> {
    mesh: &'a Mesh,
    keys: &'a RequestKeys,
    pub rows: Vec<Row<'a>>,
    columns: Vec<Column>,
    tokens: Vec<Option<Arc<Token>>>,
}

/// One combination of `to`, `via` and `direct`, with the defaults that follow from it.
struct Column {
    to: Target,
    via: Option<Target>,
    direct: bool,
    protocol: Protocol,
    host: Text,
}

impl<'a> Grid<'a> {
    /// Whatever does not resolve is left out and recorded as an error.
    pub fn resolve(
        mesh: &'a Mesh,
        callers: &Callers<'a>,
        tokens: &[Arc<Token>],
        matrix: &'a Matrix,
        findings: &mut Findings,
    ) -> Self {
        let keys = &matrix.keys;
        let errors_before = findings.errors.len();
        let columns = columns(mesh, matrix, findings);
        let namespaces: BTreeSet<&str> =
            columns.iter().map(|column| mesh[column.to.workload].namespace.as_str()).collect();
        let rows = callers.rows(&keys.from, &namespaces, findings);
        let tokens =
            keys.token.iter().filter_map(|name| findings.keep(token(tokens, name))).collect();

        let grid = Self { mesh, keys, rows, columns, tokens };
        grid.check_unsent_keys(matrix, findings);
        grid.check_address_families(matrix, findings);
        if grid.size() == 0 && findings.errors.len() == errors_before {
            let error = Diagnostic::at(&matrix.span, "this entry has no request to send");
            findings.errors.push(error.help("it needs a `from`, and a `to` that has a port"));
        }
        grid
    }

    /// The workloads that the requests go to or through.
    pub fn hops(&self) -> impl Iterator<Item = &'a Workload> {
        let targets = self.columns.iter().flat_map(|column| column.via.iter().chain([&column.to]));
        targets.map(|target| &self.mesh[target.workload])
    }

    /// How many probes [`Self::for_each`] makes, saturating.
    pub fn size(&self) -> usize {
        let mut within = BTreeMap::<&str, usize>::new();
        for column in &self.columns {
            *within.entry(&self.mesh[column.to.workload].namespace).or_default() += 1;
        }
        let cells = self.rows.iter().map(|row| match row.only_within {
            Some(namespace) => within.get(namespace).copied().unwrap_or(0),
            None => self.columns.len(),
        });
        let cells = cells.fold(0, usize::saturating_add);
        self.lengths().into_iter().fold(cells, usize::saturating_mul)
    }

    /// The lengths of the lists that multiply within one row and column.
    fn lengths(&self) -> [usize; 10] {
        let keys = self.keys;
        [
            keys.protocol.len(),
            keys.method.len(),
            keys.path.len(),
            keys.host.len(),
            keys.headers.len(),
            self.tokens.len(),
            keys.ip.len(),
            keys.sni.len(),
            keys.cert.len(),
            keys.authorizer.len(),
        ]
        .map(|length| length.max(1))
    }

    pub fn for_each(&self, mut emit: impl FnMut(Probe)) {
        let (keys, lengths) = (self.keys, self.lengths());
        let [grpc_method, other_method] = [Protocol::Grpc, Protocol::Http1]
            .map(|protocol| Text::from(defaults::method(protocol)));
        let (root, no_headers) = (Text::from(defaults::PATH), Headers::default());

        for row in &self.rows {
            let own_ip = defaults::ip(self.mesh, &row.caller);
            let in_reach = |column: &&Column| {
                row.only_within.is_none_or(|it| it == self.mesh[column.to.workload].namespace)
            };
            for column in self.columns.iter().filter(in_reach) {
                for_each_position(lengths, |position| {
                    let [protocol, method, path, host, headers, token, ip, sni, cert, authorizer] =
                        position;
                    let protocol = *keys.protocol.get(protocol).unwrap_or(&column.protocol);
                    let own_method =
                        if protocol == Protocol::Grpc { &grpc_method } else { &other_method };
                    let host = keys.host.get(host).unwrap_or(&column.host);
                    emit(Probe {
                        from: row.caller.clone(),
                        to: column.to.clone(),
                        via: column.via.clone(),
                        direct: column.direct,
                        protocol,
                        method: keys.method.get(method).unwrap_or(own_method).clone(),
                        path: keys.path.get(path).unwrap_or(&root).clone(),
                        host: host.clone(),
                        headers: keys.headers.get(headers).unwrap_or(&no_headers).clone(),
                        token: self.tokens.get(token).cloned().flatten(),
                        ip: *keys.ip.get(ip).unwrap_or(&own_ip),
                        sni: keys.sni.get(sni).unwrap_or(host).clone(),
                        cert: *keys.cert.get(cert).unwrap_or(&Cert::Valid),
                        authorizer: *keys.authorizer.get(authorizer).unwrap_or(&Authorizer::Allow),
                    });
                });
            }
        }
    }

    /// A key that no probe of the matrix would send is an error; one that only some send is noted.
    fn check_unsent_keys(&self, matrix: &Matrix, findings: &mut Findings) {
        let keys = self.keys;
        let http: fn(&Protocol) -> bool = |protocol| protocol.is_http();
        // The host is also the default server name of the application's own TLS.
        let named: fn(&Protocol) -> bool = |protocol| *protocol != Protocol::Tcp;
        let written = [
            ("method", !keys.method.is_empty(), http),
            ("path", !keys.path.is_empty(), http),
            ("host", !keys.host.is_empty(), named),
            ("headers", keys.headers.iter().any(|headers| !headers.is_empty()), http),
            ("token", self.tokens.iter().any(Option::is_some), http),
        ];
        for (key, _, sends) in written.into_iter().filter(|(_, is_written, _)| *is_written) {
            let Some(silent) = keys.protocol.iter().find(|protocol| !sends(protocol)) else {
                continue;
            };
            let sentence = format!("`{key}` is not sent with `protocol: {silent}`");
            if keys.protocol.iter().any(sends) {
                findings.assume(sentence);
            } else {
                let help = "leave `protocol` out: HTTP can go to any port, and travels inside TLS \
                            to a `tls` or `https` one";
                findings.errors.push(Diagnostic::at(&matrix.span, sentence).help(help));
                return;
            }
        }
    }

    /// A connection cannot join an IPv4 address to an IPv6 one.
    fn check_address_families(&self, matrix: &Matrix, findings: &mut Findings) {
        let sources: Vec<IpAddr> = match &self.keys.ip[..] {
            [] => self.rows.iter().map(|row| defaults::ip(self.mesh, &row.caller)).collect(),
            stated => stated.to_vec(),
        };
        let one_of_each =
            [IpAddr::is_ipv4, IpAddr::is_ipv6].map(|is| sources.iter().copied().find(is));
        let clash = self.hops().find_map(|hop| {
            let ip = hop.ip?;
            Some((one_of_each[usize::from(ip.is_ipv4())]?, hop, ip))
        });
        if let Some((source, hop, ip)) = clash {
            let message = format!("a caller at {source} cannot reach `{}` at {ip}", hop.label);
            let help = "give the request and the workload an `ip` of the same family";
            findings.errors.push(Diagnostic::at(&matrix.span, message).help(help));
        }
    }
}

/// Counts through every combination of indexes, the last one fastest.
fn for_each_position<const N: usize>(lengths: [usize; N], mut visit: impl FnMut([usize; N])) {
    let mut position = [0; N];
    loop {
        visit(position);
        let Some(turning) = (0..N).rfind(|&axis| position[axis] + 1 < lengths[axis]) else {
            return;
        };
        position[turning] += 1;
        position[turning + 1..].fill(0);
    }
}

fn columns(mesh: &Mesh, matrix: &Matrix, findings: &mut Findings) -> Vec<Column> {
    let keys = &matrix.keys;
    let gateways = gateways(mesh, matrix, findings);
    let directs = if keys.direct.is_empty() { &[false] } else { &keys.direct[..] };
    let has_http_keys = !(keys.method.is_empty()
        && keys.path.is_empty()
        && keys.host.is_empty()
        && keys.headers.is_empty()
        && keys.token.is_empty());

    let mut columns = Vec::new();
    for name in &keys.to {
        let is_everywhere = &*name.value == EVERYWHERE;
        for &direct in directs {
            let found = if is_everywhere {
                targets::everywhere(mesh, direct, findings)
            } else {
                let target =
                    Address::parse(mesh, name, EVERYWHERE).and_then(|it| it.target(direct));
                let Some(target) = findings.keep(target) else { break };
                vec![target]
            };
            for to in found {
                let protocol = defaults::protocol(mesh, &to, direct, has_http_keys);
                let host = Text::from(defaults::host(&mesh[to.workload]));
                for via in &gateways {
                    if via.as_ref().is_none_or(|via| via.workload != to.workload) {
                        let (to, via, host) = (to.clone(), via.clone(), host.clone());
                        columns.push(Column { to, via, direct, protocol, host });
                    } else if !is_everywhere {
                        let message =
                            format!("`{}` is both the target and the gateway", name.value);
                        let help = "to call the gateway itself, leave `via` out";
                        findings.errors.push(Diagnostic::at(&name.span, message).help(help));
                    }
                }
                if columns.len() > MAX_PROBES {
                    return columns;
                }
            }
        }
    }
    columns
}

fn gateways(mesh: &Mesh, matrix: &Matrix, findings: &mut Findings) -> Vec<Option<Target>> {
    let keys = &matrix.keys;
    let gateway = |name: &Spanned<Text>| match &*name.value {
        NONE => Ok(None),
        _ if keys.direct.contains(&true) => {
            Err(Diagnostic::at(&name.span, "`via` cannot go with `direct`")
                .help("a gateway calls a Service, and `direct` dials a pod; write two entries"))
        }
        _ => Address::parse(mesh, name, NONE)?.gateway().map(Some),
    };
    let mut gateways: Vec<_> =
        keys.via.iter().filter_map(|name| findings.keep(gateway(name))).collect();
    for via in gateways.iter().flatten() {
        let name = &via.name;
        findings.assume(format!(
            "{name} has a route to each target called through it, with no rewrite"
        ));
    }
    if gateways.is_empty() {
        gateways.push(None);
    }
    gateways
}

/// A value of `token`.
pub(super) fn token(
    tokens: &[Arc<Token>],
    name: &Spanned<Text>,
) -> Result<Option<Arc<Token>>, Diagnostic> {
    if &*name.value == NONE {
        return Ok(None);
    }
    let found = tokens.iter().find(|token| token.name == name.value).ok_or_else(|| {
        let known = tokens.iter().map(|token| &*token.name).chain([NONE]);
        let help = did_you_mean(name, known).unwrap_or_else(|| "define it under `tokens`".into());
        Diagnostic::at(&name.span, format!("unknown token `{}`", name.value)).help(help)
    })?;
    Ok(Some(found.clone()))
}
