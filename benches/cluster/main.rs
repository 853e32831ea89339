//! The figures in docs/performance.md. `cargo bench --bench cluster -- <part>` runs one part, and none runs all.
//! That page lists what they need.

mod dispatch;
mod faults;
mod ledger;
mod legacy;
mod measure;
mod others;
mod reports;
mod saves;
mod soak;
mod stand_in;
mod watching;
mod wrk;

/// The peers that run in this process get the allocator that `a2z` has.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() {
    let parts: &[(&str, fn())] = &[
        ("dispatch", dispatch::peers),
        ("extras", dispatch::extras),
        ("encrypted", dispatch::encrypted),
        #[cfg(unix)]
        ("together", dispatch::together),
        ("ledger", ledger::run),
        ("others", others::run),
        ("reports", reports::run),
        ("saves", saves::run),
        ("faults", faults::run),
        ("files", legacy::files),
        ("shim", legacy::shim),
        ("watching", watching::run),
        ("soak", soak::run),
    ];
    let asked: Vec<_> = std::env::args().skip(1).filter(|argument| !argument.starts_with('-')).collect();
    for (name, run) in parts.iter().filter(|(name, _)| asked.is_empty() || asked.iter().any(|part| part == name)) {
        println!("\n## {name}\n");
        run();
    }
}
