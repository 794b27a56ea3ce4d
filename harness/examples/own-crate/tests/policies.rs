fn main() -> std::process::ExitCode {
    meshverdict::test_cases("cases")
}
