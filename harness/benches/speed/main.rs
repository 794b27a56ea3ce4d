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

use std::path::Path;
use std::process::Command;

use measure::{Cost, alternate, cost, median};

const BINARY: &str = env!("CARGO_BIN_EXE_meshverdict");
/// Makes this program the baseline that only parses a file.
const PARSE_ONLY: &str = "--parse-only";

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
    let groups = [
        ("throughput", throughput as fn(&Path)),
        ("starts", starts),
        ("istiod", istiod::istiod),
        ("growth", growth),
        ("manifests", manifests),
        ("replay", replay::replay),
    ];
    println!("| Work | Measured | Baseline | Ratio |\n|---|---|---|---|");
    for (name, group) in groups {
        if arguments.iter().all(|word| name.contains(word)) {
            group(tempfile::tempdir().unwrap().path());
        }
    }
}

fn meshverdict(folder: &Path, arguments: &str) -> Cost {
    cost(Command::new(BINARY).args(arguments.split(' ')).current_dir(folder))
}

fn throughput(folder: &Path) {
    const PROBES: usize = 100_000;
    inputs::matrix(&folder.join("big.case.yaml"), PROBES, 2);
    let (ours, bare) = alternate(
        3,
        || meshverdict(folder, "run big.case.yaml"),
        || bare::Envoy::start(folder).requests_per_second(PROBES),
    );
    let (ours, bare) = (Cost::median(&ours), median(bare));
    let rate = PROBES as f64 / ours.seconds;
    println!(
        "| One case of 100,000 mTLS probes | {rate:.0}/s, {:.0} MB | `h2load` on a bare Envoy, {bare:.0}/s | {:.2} |",
        ours.megabytes,
        rate / bare
    );
}

fn starts(folder: &Path) {
    inputs::small_cases(&folder.join("many"), 1000);
    inputs::small_cases(&folder.join("one"), 1);
    let start = || bare::Envoy::start(folder).seconds_to_start;
    let rows = [
        ("1,000 small cases with `--jobs 1`, per case", "run many --jobs 1", 1000.0, 3),
        ("One small case", "run one", 1.0, 21),
    ];
    for (work, arguments, cases, rounds) in rows {
        let (ours, bare) = alternate(
            rounds,
            || meshverdict(folder, arguments).seconds / cases,
            || median((0..21 / rounds).map(|_| start())),
        );
        let (ours, bare) = (median(ours) * 1e3, median(bare) * 1e3);
        println!("| {work} | {ours:.1} ms | one Envoy start, {bare:.1} ms | {:.2} |", ours / bare);
    }
}

fn growth(folder: &Path) {
    for (size, times) in [("small", 1), ("large", 10)] {
        inputs::matrix(&folder.join(size).join("probes.case.yaml"), 10_000 * times, 2);
        inputs::matrix(&folder.join(size).join("policies.case.yaml"), 100, 500 * times);
        inputs::small_cases(&folder.join(size).join("cases"), 100 * times);
    }
    tenfold(folder, "100,000 probes", "run probes.case.yaml");
    tenfold(folder, "1,000 cases", "run cases --jobs 1");
    tenfold(folder, "5,000 policies on one workload", "run policies.case.yaml");
}

fn manifests(folder: &Path) {
    for (size, workloads) in [("small", 100), ("large", 1000)] {
        inputs::cluster(&folder.join(size).join("old.yaml"), workloads, "GET");
        inputs::cluster(&folder.join(size).join("new.yaml"), workloads, "PUT");
    }
    let small = folder.join("small");
    let parse = || {
        cost(
            Command::new(std::env::current_exe().unwrap())
                .arg(PARSE_ONLY)
                .arg(small.join("old.yaml")),
        )
    };
    for (name, arguments) in [
        ("lint", "lint old.yaml"),
        ("inventory", "inventory old.yaml"),
        ("explain", "explain old.yaml --from team-0/app-1 --to app-0.team-0:80 --predict-only"),
        ("diff", "diff old.yaml new.yaml --predict-only"),
    ] {
        let (ours, bare) =
            alternate(21, || meshverdict(&small, arguments).seconds, || parse().seconds);
        let (ours, bare) = (median(ours) * 1e3, median(bare) * 1e3);
        println!(
            "| `{name}`, 1,000 policies over 100 workloads | {ours:.1} ms | parsing the YAML, {bare:.1} ms | {:.2} |",
            ours / bare
        );
        tenfold(folder, &format!("`{name}`, 10,000 policies over 1,000 workloads"), arguments);
    }
}

/// The same command in the folders `large` and `small`.
fn tenfold(folder: &Path, work: &str, arguments: &str) {
    let run = |size| meshverdict(&folder.join(size), arguments);
    let (large, small) = alternate(3, || run("large"), || run("small"));
    let (large, small) = (Cost::median(&large), Cost::median(&small));
    let (time, memory) = (large.seconds / small.seconds, large.megabytes / small.megabytes);
    println!(
        "| {work} | {large} | a tenth of it, {small} | {time:.1} in time, {memory:.1} in memory |"
    );
}
