//! Builds mimalloc with one option changed.
//!
//! By default it staggers blocks whose size is a multiple of 4 KiB, at the price of one block in
//! each of its pages: an eighth of the 8 KiB blocks that dense bitmaps are made of. The key table's
//! pages need their 4 KiB alignment too. `libmimalloc-sys` takes options only from the environment,
//! which `cargo install` gives a package no way to set, so its sources are compiled again here.

use std::env;
use std::path::PathBuf;

fn main() {
    let include = PathBuf::from(env::var_os("DEP_MIMALLOC_INCLUDE").expect("its crate sets it"));
    let mut build = cc::Build::new();
    if env::var("CARGO_CFG_TARGET_ENV").is_ok_and(|libc| libc == "musl") {
        build.define("MI_LIBC_MUSL", "1");
    } else {
        build.flag("-ftls-model=initial-exec");
    }
    build
        .file(include.with_file_name("src").join("static.c"))
        .include(&include)
        .define("MI_PAGE_LARGE_CACHE_OFFSET", "0")
        .define("MI_DEBUG", "0")
        .define("NDEBUG", "1")
        .define("MI_NO_CXX_NEW_HANDLER", "1")
        .flag("-fvisibility=hidden")
        .opt_level(3)
        .debug(false)
        .warnings(false)
        // With every symbol defined here, the linker takes nothing from the crate's own copy.
        .link_lib_modifier("+whole-archive")
        .compile("mimalloc_unstaggered");
    println!("cargo::rerun-if-changed=build.rs");
}
