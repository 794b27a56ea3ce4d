//! The rows of the two tables in `docs/speed.md`, with each figure to two digits.

use crate::measure::Cost;

pub const AGAINST_A_BASELINE: &str = "| Work | Measured | Baseline | Ratio |\n|---|---|---|---|";
pub const TEN_TIMES_THE_INPUT: &str =
    "| Work | Measured | A tenth of it | Ratio of CPU time |\n|---|---|---|---|";

/// `ours` and `baseline` are both in `unit`.
pub fn against(work: &str, ours: f64, (name, baseline): (&str, f64), unit: &str) {
    let [ours, baseline, ratio] = [ours, baseline, ours / baseline].map(rounded);
    println!("| {work} | {ours}{unit} | {name}, {baseline}{unit} | {ratio} |");
}

pub fn growth(work: &str, large: Cost, small: Cost) {
    let ratio = rounded(large.processor_seconds / small.processor_seconds);
    let [large, small] = [large, small].map(|cost| {
        let megabytes = rounded(cost.megabytes + cost.envoy_megabytes);
        format!("{} s, {megabytes} MB", rounded(cost.processor_seconds))
    });
    println!("| {work} | {large} | {small} | {ratio} |");
}

pub fn rounded(value: f64) -> String {
    let places = 1 - value.max(0.001).log10().floor() as i32;
    let value = (value * 10_f64.powi(places)).round() / 10_f64.powi(places);
    match value as u64 {
        whole @ 1000.. => format!("{},{:03}", whole / 1000, whole % 1000),
        _ => format!("{value:.*}", places.max(0) as usize),
    }
}
