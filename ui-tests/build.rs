//! Lists each case's corrected twin as a module, so that one crate compiles them all, and a case
//! without a twin does not build.

use std::fmt::Write;
use std::path::Path;
use std::{env, fs};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    println!("cargo::rerun-if-changed=cases");
    let mut modules = String::new();
    for kind in fs::read_dir(Path::new(&env::var("CARGO_MANIFEST_DIR")?).join("cases"))? {
        let kind = kind?;
        for case in fs::read_dir(kind.path())? {
            let file = case?.file_name();
            if let Some(name) = file.to_str().and_then(|file| file.strip_suffix(".rs")) {
                let twin = kind.path().join("fixed").join(&file);
                writeln!(modules, "#[path = {twin:?}] mod {}_{name};", kind.file_name().display())?;
            }
        }
    }
    Ok(fs::write(Path::new(&env::var("OUT_DIR")?).join("twins.rs"), modules)?)
}
