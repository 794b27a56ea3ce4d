//! The shell commands that send a probe, and the files that they need.

use std::collections::BTreeMap;
use std::fmt::Write;

use serde_json::{Value, json};

use super::ports::ServedProbe;
use super::{Folder, Stopped};
use crate::input::objects::Attribute;
use crate::mesh::Mesh;
use crate::model::{CertState, ClientCert, HttpRequest, Protocol};
use crate::report::shell::{printf, word};
use crate::runtime::identity::Keys;
use crate::runtime::observe::SignedTokens;
use crate::runtime::rig::{ConnectionEntry, SidecarTls};

const KEY: &str = "key.pem";
const ROOT: &str = "mesh-ca.pem";
/// Printable text would stall Envoy's protocol inspectors.
const PING: &str = "\0ping\r\n";
/// The headers that curl adds unasked.
const CURL_HEADERS: [&str; 2] = ["user-agent", "accept"];

/// A line for a POSIX shell.
pub(super) struct Example<'s> {
    /// The probe's id.
    pub id: &'s str,
    /// Whether the command takes the place of the caller's sidecar too.
    pub as_sidecar: bool,
    pub port: u16,
    pub command: String,
}

/// Makes commands, and remembers the files that they name.
pub(super) struct CommandWriter<'a> {
    mesh: &'a Mesh,
    keys: &'a Keys,
    folder: &'a Folder,
    /// By file name.
    certificates: BTreeMap<String, ClientCert>,
    /// The commands that send a credential of the case's own, by file name.
    scripts: BTreeMap<String, String>,
    tokens: SignedTokens,
}

impl<'a> CommandWriter<'a> {
    pub fn new(mesh: &'a Mesh, keys: &'a Keys, tokens: SignedTokens, folder: &'a Folder) -> Self {
        Self { mesh, keys, folder, certificates: BTreeMap::new(), scripts: BTreeMap::new(), tokens }
    }

    pub fn example<'c>(&mut self, served: &ServedProbe<'c>, port: u16) -> Example<'c> {
        let (probe, entry) = (&served.planned.probe, &served.entry);
        let address = format!("127.0.0.1:{port}");
        // Every caller's certificate is saved, for requests that the user makes up.
        if let Some(own) = probe.client_cert() {
            self.certificate(&own);
        }
        let request = self.tokens.request(probe, entry);
        let command = match (entry.sidecar_tls(), &entry.application_tls) {
            (Some(SidecarTls { sni, alpn, client_cert }), _) => {
                let input = if probe.protocol.is_http() { http1(request) } else { PING.into() };
                let client = self.s_client(&address, sni, client_cert.as_ref());
                let (alpn, root) = (alpn.join(","), word(&self.path(ROOT)));
                format!("{} | {client} -alpn {alpn} -CAfile {root}", printf(&input))
            }
            _ if probe.protocol.is_http() => self.curl(&address, entry, &request),
            (_, Some(tls)) => {
                let client = self.s_client(&address, &tls.sni, tls.client_cert.as_ref());
                format!("{} | {client}", printf(PING))
            }
            (_, None) => format!("{} | curl -sS --noproxy '*' telnet://{address}", printf(PING)),
        };
        let has_secret = *self.mesh.credentials.masked_probe(probe) != *probe;
        let command = if has_secret { self.script(command) } else { command };
        Example { id: &served.planned.id, as_sidecar: entry.sidecar_tls().is_some(), port, command }
    }

    /// Writes every file that the examples name, and Envoy's `config`.
    pub fn save(self, config: Value) -> Result<(), Stopped> {
        let certificates = &self.keys.certificates;
        self.folder.write_pem(KEY, &certificates.key_pem())?;
        self.folder.write_pem(ROOT, &certificates.mesh_root())?;
        for (name, client_cert) in &self.certificates {
            self.folder.write_pem(name, &certificates.leaf(client_cert)?.pem)?;
        }
        for (name, command) in &self.scripts {
            self.folder.write_script(name, command)?;
        }
        self.folder.write_json("tokens.json", json!({"tokens": self.tokens.0}))?;
        Ok(self.folder.write_json("envoy.json", config)?)
    }

    /// A command that runs `command` without showing it.
    fn script(&mut self, command: String) -> String {
        let name = format!("request-{}.sh", self.scripts.len() + 1);
        let line = format!("sh {}", word(&self.path(&name)));
        self.scripts.insert(name, command);
        line
    }

    /// No name from the case is resolved: an SNI stands in the URL only beside `--connect-to`.
    fn curl(&mut self, address: &str, entry: &ConnectionEntry, request: &HttpRequest) -> String {
        let mut line = "curl -sSi --noproxy '*'".to_owned();
        let mut add = |flag: &str, value: &str| _ = write!(line, " {flag} {}", word(value));
        match &*request.method {
            "GET" | "HEAD" => {}
            method => add("-X", method),
        }
        let host = [("host".into(), request.host.clone())];
        for (name, value) in host.iter().chain(&request.headers) {
            // To curl, `name:` removes a header and `name;` sends an empty one.
            add(
                "-H",
                &if value.is_empty() { format!("{name};") } else { format!("{name}: {value}") },
            );
        }
        // Near Envoy's limit of 100 headers, curl's own would count.
        let shows = |name: &&&str| self.is_read(name) || request.headers.len() > 90;
        for name in CURL_HEADERS.iter().filter(|name| !request.has(name)).filter(shows) {
            add("-H", &format!("{name}:"));
        }
        let mut origin = format!("http://{address}");
        if let Some(tls) = &entry.application_tls {
            add("-k --connect-to", &format!("::{address}"));
            origin = format!("https://{}", if tls.sni.is_empty() { address } else { &tls.sni });
            if let Some(client_cert) = &tls.client_cert {
                // A bare colon would start a password.
                let file = self.certificate(client_cert).replace('\\', r"\\").replace(':', r"\:");
                add("--cert", &file);
                add("--key", &self.path(KEY));
            }
        }
        if survives_in_a_url(&request.path) {
            origin.push_str(&request.path);
        } else {
            add("--request-target", &request.path);
        }
        let version = match (entry.protocol, &entry.application_tls) {
            (Protocol::Http1, None) => "",
            (Protocol::Http1, Some(_)) => " --http1.1",
            (_, None) => " --http2-prior-knowledge",
            (_, Some(_)) => " --http2",
        };
        let head = if &*request.method == "HEAD" { " --head" } else { "" };
        format!("{line}{version}{head} {}", word(&origin))
    }

    fn s_client(&mut self, address: &str, sni: &str, client_cert: Option<&ClientCert>) -> String {
        let mut line = format!("openssl s_client -quiet -connect {address}");
        if !sni.is_empty() {
            _ = write!(line, " -servername {}", word(sni));
        }
        if let Some(file) = client_cert.map(|client_cert| self.certificate(client_cert)) {
            _ = write!(line, " -cert {} -key {}", word(&file), word(&self.path(KEY)));
        }
        line
    }

    /// Whether a rule could tell that the header is there.
    fn is_read(&self, header: &str) -> bool {
        let rules = self.mesh.policies.iter().flat_map(|policy| &policy.rules);
        rules.flat_map(|rule| rule.constraints()).any(
            |constraint| matches!(&constraint.attribute, Attribute::Header(name) if name.eq_ignore_ascii_case(header)),
        )
    }

    /// The path that the certificate will have.
    fn certificate(&mut self, client_cert: &ClientCert) -> String {
        let ClientCert { identity, state } = client_cert;
        let state = if *state == CertState::Valid { String::new() } else { format!(".{state}") };
        let stem = format!("{}.{}{state}", identity.namespace, identity.account);
        let stem = stem.replace(|c: char| !c.is_ascii_alphanumeric() && !".-".contains(c), "_");
        // Identities that differ only in their trust domain get numbered file names.
        let (mut name, mut number) = (format!("{stem:.200}.pem"), 1);
        while self.certificates.get(&name).is_some_and(|other| other != client_cert) {
            number += 1;
            name = format!("{stem:.200}_{number}.pem");
        }
        self.certificates.insert(name.clone(), client_cert.clone());
        self.path(&name)
    }

    fn path(&self, name: &str) -> String {
        self.folder.path.join(name).to_string_lossy().into_owned()
    }
}

/// curl removes dot segments and fragments from a URL, and expands brackets.
fn survives_in_a_url(path: &str) -> bool {
    let plain = |c: char| c.is_ascii_alphanumeric() || "/-._~?=&".contains(c);
    path.starts_with('/') && !path.contains("/.") && path.chars().all(plain)
}

/// Asks Envoy to close afterwards, which is what ends `s_client -quiet`.
fn http1(HttpRequest { method, path, host, headers }: HttpRequest) -> String {
    let headers: String =
        headers.iter().map(|(name, value)| format!("{name}: {value}\r\n")).collect();
    format!("{method} {path} HTTP/1.1\r\nhost: {host}\r\n{headers}connection: close\r\n\r\n")
}
