//! Container images for tests, built with the `docker` command and without a registry.

use std::fs;
use std::io::{self, Error};
use std::path::Path;
use std::process::{Command, Stdio};

/// As in `envoyproxy/envoy`: starts as root, takes bare flags as Envoy's, and drops to user 101.
const ENTRYPOINT: &str = r#"#!/bin/sh
set -e
case "$1" in -*) set -- envoy "$@" ;; esac
chown 101:101 /dev/stdout /dev/stderr
exec setpriv --reuid=101 --regid=101 --clear-groups "$@"
"#;

/// The programs that the entrypoint needs, which come from the host.
const TOOLS: [&str; 3] = ["/bin/sh", "/bin/chown", "/usr/bin/setpriv"];

/// Whether a container engine is running.
pub fn docker_is_running() -> bool {
    let mut version = Command::new("docker");
    version.arg("version").stdout(Stdio::null()).stderr(Stdio::null());
    version.status().is_ok_and(|status| status.success())
}

/// Builds an image shaped like the official one on `base`, a tag from `meshverdict envoy image`,
/// and returns its tag.
pub fn official_shaped(base: &str) -> io::Result<String> {
    let tag = format!("{base}-official-shaped");
    let thread = format!("{:?}", std::thread::current().id());
    let context = std::env::temp_dir().join(format!("meshverdict-{}-{thread}", std::process::id()));
    fs::create_dir(&context)?;
    let built = fill(&context, base).and_then(|()| {
        stdout_of(Command::new("docker").args(["build", "--force-rm", "--tag", &tag]).arg(&context))
    });
    fs::remove_dir_all(&context)?;
    built.map(|_| tag)
}

fn fill(context: &Path, base: &str) -> io::Result<()> {
    let root = context.join("root");
    for tool in TOOLS {
        let listing = stdout_of(Command::new("ldd").arg(tool))?;
        let libraries = listing.split_whitespace().filter_map(|word| word.strip_prefix('/'));
        for file in libraries.chain(tool.strip_prefix('/')) {
            let copy = root.join(file);
            copy.parent().map(fs::create_dir_all).transpose()?;
            fs::copy(Path::new("/").join(file), copy)?;
        }
    }
    fs::write(root.join("docker-entrypoint.sh"), ENTRYPOINT)?;
    stdout_of(Command::new("chmod").args(["-R", "755"]).arg(&root))?;
    let dockerfile = format!(
        r#"FROM {base}
COPY root /
USER 0:0
EXPOSE 10000
ENTRYPOINT ["/docker-entrypoint.sh"]
CMD ["envoy", "-c", "/etc/envoy/envoy.yaml"]
"#
    );
    fs::write(context.join("Dockerfile"), dockerfile)
}

fn stdout_of(command: &mut Command) -> io::Result<String> {
    let output = command.output()?;
    if !output.status.success() {
        let stderr = String::from_utf8_lossy(&output.stderr);
        return Err(Error::other(format!("{command:?} failed: {stderr}")));
    }
    Ok(String::from_utf8_lossy(&output.stdout).into_owned())
}
