//! Every case below `cases/`, each as one test on a real Envoy.

fn main() -> std::process::ExitCode {
    meshverdict::test_cases("cases")
}
