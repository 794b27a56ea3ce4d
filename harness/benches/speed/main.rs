//! The harness's speed and memory, each as a ratio to a baseline taken in the same run.
//!
//! `cargo bench -- WORD` runs the groups whose names contain the word. It needs Linux, `h2load`
//! and `jq`.

#![expect(clippy::unwrap_used, clippy::print_stdout, reason = "a benchmark prints, or stops")]

mod bare;
mod inputs;
mod istiod;
mod measure;
mod replay;
mod shapes;
mod tables;

use std::path::Path;
use std::process::Command;

use measure::{Cost, alternate, cost, median};

const BINARY: &str = env!("CARGO_BIN_EXE_meshverdict");
/// Makes this program the baseline that only parses a file.
const PARSE_ONLY: &str = "--parse-only";
const ON_MANIFESTS: [&str; 4] = [
    "lint old.yaml",
    "inventory old.yaml",
    "explain old.yaml --from team-0/app-1 --to app-0.team-0:80 --predict-only",
    "diff old.yaml new.yaml --predict-only",
];

type Group = (&'static str, fn(&Path));

fn main() {
    let arguments: Vec<_> =
        std::env::args().skip(1).filter(|argument| argument != "--bench").collect();
    if let [flag, file] = &arguments[..]
        && flag == PARSE_ONLY
    {
        let text = std::fs::read_to_string(file).unwrap();
        for event in granit_parser::Parser::new_from_str(&text) {
            std::hint::black_box(event.unwrap());
        }
        return;
    }
    let against: &[Group] = &[
        ("throughput", throughput),
        ("starts", starts),
        ("istiod", istiod::istiod),
        ("manifests", manifests),
        ("replay", replay::replay),
    ];
    let growing: &[Group] = &[("growth", growth), ("shapes", shapes::shapes)];
    for (head, groups) in
        [(tables::AGAINST_A_BASELINE, against), (tables::TEN_TIMES_THE_INPUT, growing)]
    {
        let is_asked_for = |(name, _): &&Group| arguments.iter().all(|word| name.contains(word));
        for (index, (_, group)) in groups.iter().filter(is_asked_for).enumerate() {
            if index == 0 {
                println!("\n{head}");
            }
            group(tempfile::tempdir().unwrap().path());
        }
    }
}

fn meshverdict(folder: &Path, arguments: &str) -> Cost {
    cost(Command::new(BINARY).args(arguments.split(' ')).current_dir(folder))
}

fn throughput(folder: &Path) {
    inputs::matrix(&folder.join("direct.case.yaml"), 100_000, 2);
    inputs::through_a_gateway(&folder.join("gateway.case.yaml"), 10_000);
    let (ours, bare) = alternate(
        3,
        || ["run direct.case.yaml", "run gateway.case.yaml"].map(|run| meshverdict(folder, run)),
        || bare::Envoy::start(folder).requests_per_second(100_000),
    );
    let (direct, gateway): (Vec<_>, Vec<_>) = ours.into_iter().map(Into::into).unzip();
    let bare = ("`h2load` on a bare Envoy", median(bare));
    let [direct, gateway] = [direct, gateway].map(|costs| Cost::median(&costs));
    let work = format!("100,000 mTLS probes, in {} MB", tables::rounded(direct.megabytes));
    tables::against(&work, 100_000.0 / direct.seconds, bare, "/s");
    tables::against("10,000 probes through a gateway", 10_000.0 / gateway.seconds, bare, "/s");
}

fn starts(folder: &Path) {
    inputs::small_cases(&folder.join("many"), 500);
    inputs::small_cases(&folder.join("one"), 1);
    let start = || bare::Envoy::start(folder).seconds_to_start;
    let rows = [
        ("500 small cases with `--jobs 1`, per case", "run many --jobs 1", 500.0, 3),
        ("One small case", "run one", 1.0, 21),
    ];
    for (work, arguments, cases, rounds) in rows {
        let (ours, bare) = alternate(
            rounds,
            || meshverdict(folder, arguments).seconds / cases,
            || median((0..21 / rounds).map(|_| start())),
        );
        tables::against(work, median(ours) * 1e3, ("one Envoy start", median(bare) * 1e3), " ms");
    }
}

fn manifests(folder: &Path) {
    inputs::clusters(folder, 100);
    let parser = std::env::current_exe().unwrap();
    let parse = || cost(Command::new(&parser).args([PARSE_ONLY, "old.yaml"]).current_dir(folder));
    for arguments in ON_MANIFESTS {
        let (ours, bare) =
            alternate(21, || meshverdict(folder, arguments).seconds, || parse().seconds);
        let work = named(arguments, "1,000 policies over 100 workloads");
        tables::against(&work, median(ours) * 1e3, ("parsing the YAML", median(bare) * 1e3), " ms");
    }
}

fn growth(folder: &Path) {
    for (size, times) in [("small", 1), ("large", 10)] {
        inputs::matrix(&folder.join(size).join("probes.case.yaml"), 10_000 * times, 2);
        inputs::small_cases(&folder.join(size).join("cases"), 100 * times);
        inputs::clusters(&folder.join(size), 100 * times);
    }
    tenfold(folder, "100,000 probes", "run probes.case.yaml");
    tenfold(folder, "1,000 cases", "run cases --jobs 1");
    for arguments in ON_MANIFESTS {
        tenfold(folder, &named(arguments, "10,000 policies over 1,000 workloads"), arguments);
    }
    replay::growth(folder);
}

/// A command's name, and what it is given.
fn named(arguments: &str, input: &str) -> String {
    format!("`{}`, {input}", arguments.split(' ').next().unwrap())
}

/// The same command in the folders `large` and `small`. Processor time varies little, so the large
/// one runs once.
fn tenfold(folder: &Path, work: &str, arguments: &str) {
    let run = |size| meshverdict(&folder.join(size), arguments);
    let [first, large, second, third] = ["small", "large", "small", "small"].map(run);
    tables::growth(work, large, Cost::median(&[first, second, third]));
}
