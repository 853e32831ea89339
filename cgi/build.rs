//! The shim is started for every request, and loading `libgcc_s` is a tenth of that. So its unwinder is linked in.

fn main() {
    let is = |name, value| std::env::var(name).is_ok_and(|given| given == value);
    if is("CARGO_CFG_TARGET_OS", "linux") && is("CARGO_CFG_TARGET_ENV", "gnu") {
        println!("cargo::rustc-link-arg-bins=-Wl,--whole-archive,-l:libgcc_eh.a,--no-whole-archive");
    }
    println!("cargo::rerun-if-changed=build.rs");
}
