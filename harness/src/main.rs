//! The `meshverdict` command.

fn main() {}
