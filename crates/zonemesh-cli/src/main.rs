//! The `zonemesh` command, with the coin game.

/// With glibc's allocator, an owner pays for tidying up what players in the same process freed.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> std::process::ExitCode {
    zonemesh_cli::main::<zonemesh_cli::coins::Coins>()
}
