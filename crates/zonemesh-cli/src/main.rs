//! The `zonemesh` command, with the coin game.

fn main() -> std::process::ExitCode {
    zonemesh_cli::main::<zonemesh_cli::coins::Coins>()
}
