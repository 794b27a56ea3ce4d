//! One matrix with its names resolved, and the product of its lists.

use std::net::IpAddr;
use std::sync::Arc;

use super::callers::ANYONE;
use super::columns::{Column, columns};
use super::rows::{CallerRow, Rows};
use super::targets::{EVERYWHERE, NONE};
use super::{MAX_PROBES, Messages, call, defaults};
use crate::input::case::{Matrix, RequestKeys};
use crate::mesh::{Mesh, Workload};
use crate::model::source::{Diagnostic, Spanned, did_you_mean};
use crate::model::{
    Assumption, AuthorizerReply, Call, CertState, Headers, Note, Probe, Protocol, Text, Token,
};

pub(super) struct ResolvedMatrix<'a> {
    mesh: &'a Mesh,
    keys: &'a RequestKeys,
    pub rows: Vec<CallerRow>,
    columns: Vec<Column>,
    tokens: Vec<Option<Arc<Token>>>,
}

impl<'a> ResolvedMatrix<'a> {
    /// Whatever does not resolve is left out and recorded as an error.
    pub fn resolve(
        mesh: &'a Mesh,
        rows: &Rows,
        tokens: &[Arc<Token>],
        matrix: &'a Matrix,
        messages: &mut Messages,
    ) -> Self {
        let keys = &matrix.keys;
        let errors_before = messages.errors.len();
        let columns = columns(mesh, matrix, messages);
        let rows = rows.of(matrix, &columns, messages);
        let tokens =
            keys.token.iter().filter_map(|name| messages.keep(token(tokens, name))).collect();

        let resolved = Self { mesh, keys, rows, columns, tokens };
        resolved.check_unsent_keys(matrix, messages);
        resolved.check_address_families(matrix, messages);
        if resolved.size() == 0 && messages.errors.len() == errors_before {
            let error = Diagnostic::at(&matrix.span, "this entry has no request to send");
            messages.errors.push(error.help("it needs a `from`, and a `to` that has a port"));
        }
        resolved
    }

    /// The workloads that the requests go to or through.
    pub fn hops(&self) -> impl Iterator<Item = &'a Workload> {
        let targets = self.columns.iter().flat_map(|column| column.via.iter().chain([&column.to]));
        targets.map(|target| &self.mesh[target.workload])
    }

    /// How many probes [`Self::try_for_each`] makes, saturating.
    pub fn size(&self) -> usize {
        let cells = (self.rows.iter())
            .map(|row| row.columns.as_ref().map_or(self.columns.len(), |own| own.len()));
        let cells = cells.fold(0, usize::saturating_add);
        self.lengths().into_iter().fold(cells, usize::saturating_mul)
    }

    /// Of all its probes together, saturating.
    pub fn bytes_of_paths(&self) -> usize {
        let paths = &self.keys.path;
        (self.size() / paths.len().max(1)).saturating_mul(paths.iter().map(|path| path.len()).sum())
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

    pub fn try_for_each(
        &self,
        mut emit: impl FnMut(Probe) -> Result<(), Diagnostic>,
    ) -> Result<(), Diagnostic> {
        let (keys, lengths) = (self.keys, self.lengths());
        let [grpc_method, other_method] = [Protocol::Grpc, Protocol::Http1]
            .map(|protocol| Text::from(defaults::method(protocol)));
        let (root, no_headers) = (Text::from(defaults::PATH), Headers::default());

        let all_columns: Vec<_> = (0..self.columns.len()).collect();
        let mut last_call = Arc::<Call>::default();
        for row in &self.rows {
            let own_ip = row.ip.unwrap_or_else(|| defaults::ip(self.mesh, &row.caller));
            for position in row.columns.as_deref().unwrap_or(&all_columns) {
                let column = &self.columns[*position];
                for position in positions(lengths) {
                    let [protocol, method, path, host, headers, token, ip, sni, cert, authorizer] =
                        position;
                    let protocol = *keys.protocol.get(protocol).unwrap_or(&column.protocol);
                    let own_method =
                        if protocol == Protocol::Grpc { &grpc_method } else { &other_method };
                    let host = keys.host.get(host).unwrap_or(&column.host);
                    let mut probe = Probe {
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
                        sni: keys.sni.get(sni).cloned().unwrap_or_else(|| server_name(host)),
                        cert: *keys.cert.get(cert).unwrap_or(&CertState::Valid),
                        authorizer: keys
                            .authorizer
                            .get(authorizer)
                            .unwrap_or(&AuthorizerReply::Allow)
                            .clone(),
                        branch: None,
                        watched: None,
                        call: last_call.clone(),
                    };
                    // Neighbours in a matrix mostly have the same call, and then share it.
                    let call = call(self.mesh, &probe);
                    if call != *last_call {
                        last_call = Arc::new(call);
                        probe.call = last_call.clone();
                    }
                    emit(probe)?;
                }
            }
        }
        Ok(())
    }

    /// A key that no probe of the matrix would send is an error; one that only some send is noted.
    fn check_unsent_keys(&self, matrix: &Matrix, messages: &mut Messages) {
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
            let Some(protocol) = keys.protocol.iter().find(|protocol| !sends(protocol)) else {
                continue;
            };
            let unsent = Assumption::UnsentKey { key, protocol: *protocol };
            if keys.protocol.iter().any(sends) {
                messages.assume(Note::new(unsent));
            } else {
                let help = "leave `protocol` out: HTTP can go to any port, and travels inside TLS \
                            to a `tls` or `https` one";
                messages.errors.push(Diagnostic::at(&matrix.span, unsent.to_string()).help(help));
                return;
            }
        }
    }

    /// A connection cannot join an IPv4 address to an IPv6 one.
    fn check_address_families(&self, matrix: &Matrix, messages: &mut Messages) {
        let sources: Vec<IpAddr> = match &self.keys.ip[..] {
            [] => (self.rows.iter().filter(|row| row.ip.is_none()))
                .map(|row| defaults::ip(self.mesh, &row.caller))
                .collect(),
            stated => stated.to_vec(),
        };
        let one_of_each =
            [IpAddr::is_ipv4, IpAddr::is_ipv6].map(|is| sources.iter().copied().find(is));
        let clash = self.hops().find_map(|hop| {
            let ip = hop.ip?;
            Some((one_of_each[usize::from(ip.is_ipv4())]?, hop, ip))
        });
        if let Some((source, hop, ip)) = clash {
            let message = format!("a caller at {source} cannot reach `{}` at {ip}", hop.short_name);
            let help = "give the request and the workload an `ip` of the same family";
            messages.errors.push(Diagnostic::at(&matrix.span, message).help(help));
        }
    }
}

/// Whether the callers or the targets alone exceed [`MAX_PROBES`]. It counts them without listing them.
pub(super) fn is_too_wide(mesh: &Mesh, keys: &RequestKeys) -> bool {
    let count = |names: &[Spanned<Text>], keyword, each: &dyn Fn(&Workload) -> usize| match names
        .iter()
        .filter(|name| &*name.value == keyword)
        .count()
    {
        0 => names.len(),
        uses => uses.saturating_mul(mesh.workloads.iter().map(each).sum()),
    };
    let targets = count(&keys.to, EVERYWHERE, &|workload| {
        workload.ports.len().max(workload.container_ports.len())
    });
    let ways = keys.via.len().max(1).saturating_mul(keys.direct.len().max(1));
    count(&keys.from, ANYONE, &|_| 1).max(targets.saturating_mul(ways)) > MAX_PROBES
}

/// Shares the host's text where it can, as nearly every probe does.
fn server_name(host: &Text) -> Text {
    let name = defaults::sni(host);
    if name == &**host { host.clone() } else { name.into() }
}

/// Counts through every combination of indexes, the last one fastest.
fn positions<const N: usize>(lengths: [usize; N]) -> impl Iterator<Item = [usize; N]> {
    std::iter::successors(Some([0; N]), move |last| {
        let turning = (0..N).rfind(|&axis| last[axis] + 1 < lengths[axis])?;
        let mut next = *last;
        next[turning] += 1;
        next[turning + 1..].fill(0);
        Some(next)
    })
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
