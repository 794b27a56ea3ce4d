//! istiod, built with Go as an ordinary tool dependency.

use std::path::{Path, PathBuf};
use std::process::Command;

use semver::Version;

use crate::model::{Fault, FaultKind};
use crate::runtime::launch::cache::{Cache, Release};
use crate::runtime::launch::error_text::one_line;
use crate::runtime::launch::process::Process;
use crate::runtime::launch::progress::Progress;
use crate::runtime::launch::{Program, lines};

pub(crate) const ISTIOD: Program = Program {
    name: "istiod",
    file: "pilot-discovery",
    variable: "MESHVERDICT_ISTIOD",
    usual: Version::new(1, 30, 4),
    official_image: "istio/pilot:",
};

const PACKAGE: &str = "istio.io/istio/pilot/cmd/pilot-discovery";
/// About how many packages a build compiles, and after how many it reports its progress.
const PACKAGES: usize = 1_600;
const REPORT_EVERY: usize = 100;

/// A version that can be built. Istio's tags are no Go versions, so each is pinned by its commit.
pub(super) struct Pin {
    pub version: Version,
    pub commit: &'static str,
    module: &'static str,
    sums: &'static str,
}

macro_rules! pin {
    ($minor:literal, $patch:literal, $commit:literal) => {
        Pin {
            version: Version::new(1, $minor, $patch),
            commit: $commit,
            module: include_str!(concat!("../../../istiod/1.", $minor, ".", $patch, "/go.mod")),
            sums: include_str!(concat!("../../../istiod/1.", $minor, ".", $patch, "/go.sum")),
        }
    };
}

pub(super) static PINS: [Pin; 2] = [pin!(30, 4, "9739e10eb9d7"), pin!(31, 0, "eed52ebb66ad")];

/// The path of this version's binary, which is built unless it is cached.
pub(crate) async fn install(version: &Version) -> Result<PathBuf, Fault> {
    let activity = format!("building istiod {version} with Go, which takes up to ten minutes");
    let Some(pin) = PINS.iter().find(|pin| pin.version == *version) else {
        let cached = list()?.into_iter().find(|release| release.version == *version);
        return cached.and_then(|release| release.path).ok_or_else(|| {
            let pinned = PINS.each_ref().map(|pin| pin.version.to_string()).join(" and ");
            let image = ISTIOD.official_image;
            failed(format!("only istiod {pinned} can be built; use docker:{image}{version}"))
        });
    };
    let build = async |folder: &Path, progress: &Progress| build(pin, folder, progress).await;
    Cache::of(&ISTIOD)?.install(version, activity, build).await
}

/// Oldest first.
pub(crate) fn list() -> Result<Vec<Release>, Fault> {
    Ok(Cache::of(&ISTIOD)?.list(&PINS.each_ref().map(|pin| pin.version.clone())))
}

async fn build(pin: &Pin, folder: &Path, progress: &Progress) -> Result<PathBuf, Fault> {
    let Pin { version, commit, .. } = pin;
    let mut process = Process::prepare(folder)?;
    process.write("go.mod", pin.module.as_bytes())?;
    process.write("go.sum", pin.sums.as_bytes())?;
    let binary =
        std::path::absolute(folder.join(ISTIOD.file)).map_err(|error| failed(error.to_string()))?;
    let stamp = "-X istio.io/istio/pkg/version.build";
    let mut go = Command::new("go");
    go.current_dir(process.folder()).env("GOWORK", "off");
    go.args([
        "build",
        "-v",
        "-mod=readonly",
        "-buildvcs=false",
        "-tags",
        "vtprotobuf,disable_pgv",
        "-ldflags",
    ]);
    go.arg(format!("-s -w {stamp}Version={version} {stamp}GitRevision={commit}"));
    go.arg("-o").arg(&binary).arg(PACKAGE);
    let (stdout, stderr, mut lines) = lines::channel();
    process.run(go, stdout, stderr).map_err(|fault| {
        failed(format!("{fault}; install Go, or use docker:{}{version}", ISTIOD.official_image))
    })?;

    let (mut compiled, mut complaints) = (0, Vec::new());
    while let Some(line) = lines.recv().await {
        if line.contains(' ') {
            complaints.extend((!line.starts_with("go: downloading")).then_some(line));
            continue;
        }
        compiled += 1;
        if compiled % REPORT_EVERY == 0 {
            let share = (compiled * 100 / PACKAGES).min(99);
            progress
                .update(format!("building istiod {version}: {compiled} packages, about {share}%"));
        }
    }
    // Go renames the binary into place, so it is whole if it is there.
    match binary.is_file() {
        true => Ok(binary),
        false => Err(failed(format!(
            "Go cannot build istiod {version}: {}",
            one_line(&complaints.join(" "))
        ))),
    }
}

pub(super) fn failed(message: impl Into<String>) -> Fault {
    Fault::new(FaultKind::Istiod, message)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_module_file_pins_the_commit_that_is_reported() {
        for Pin { commit, module, sums, .. } in &PINS {
            for text in [module, sums] {
                assert!(
                    text.lines()
                        .any(|line| line.contains("istio.io/istio v") && line.contains(commit))
                );
            }
        }
    }
}
