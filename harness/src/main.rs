//! The `meshverdict` command.

fn main() -> std::process::ExitCode {
    meshverdict::command_line()
}
