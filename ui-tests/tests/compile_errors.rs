//! Each file in `cases/<kind>/` has one mistake, and `cases/<kind>/fixed/` has it corrected.
//!
//! After changing a message, run this with `TRYBUILD=overwrite` and read the difference.

use std::fs;
use std::path::{Path, PathBuf};

#[allow(dead_code, unused_assignments, unused_variables, reason = "a twin only has to compile")]
mod twins {
    include!(concat!(env!("OUT_DIR"), "/twins.rs"));
}

/// rustc reports these itself, before or after the macro runs, whatever the macro emits.
const WITH_AN_ERROR_FROM_RUSTC: [&str; 2] =
    ["attributes/default_value.stderr", "structs/module_name_that_is_taken.stderr"];

#[test]
fn each_mistake_gives_its_message() {
    trybuild::TestCases::new().compile_fail("cases/*/*.rs");
}

#[test]
fn each_mistake_gives_one_error_in_the_users_file() {
    let messages = messages();
    assert!(messages.len() >= 60, "found only {} cases", messages.len());
    for (path, message) in messages {
        let is_heading = |line: &&str| line.starts_with("error") || line.starts_with("warning");
        let count = message.lines().filter(is_heading).count();
        let extra = WITH_AN_ERROR_FROM_RUSTC.iter().any(|case| path.ends_with(case));
        assert_eq!(count, 1 + usize::from(extra), "{}:\n{message}", path.display());

        let location = message.lines().find_map(|line| line.trim().strip_prefix("--> "));
        assert!(
            location.is_some_and(|it| it.starts_with("cases/")),
            "{}:\n{message}",
            path.display()
        );
    }
}

/// So the manual's snippets are compiled, and those that must fail do so for the reason it gives.
#[test]
fn the_manual_quotes_the_cases() {
    let page = include_str!("../../docs/compile-errors.md");
    let cases = messages();
    assert!(page.contains(&format!("the {} mistakes", cases.len())), "{} cases", cases.len());

    let blocks: Vec<_> = page.split("```").skip(1).step_by(2).collect();
    assert!(!blocks.is_empty());
    for section in blocks.chunks(3) {
        let languages = ["rust,compile_fail\n", "text\n", "rust\n"];
        let [mistake, message, fix] =
            [0, 1, 2].map(|n| section[n].strip_prefix(languages[n]).unwrap());
        let is_quoted = cases.iter().any(|(path, full_message)| {
            let case = path.with_extension("rs");
            let twin = case.with_file_name("fixed").join(case.file_name().unwrap());
            let has = |file, text| fs::read_to_string(file).unwrap().contains(text);
            full_message.starts_with(message) && has(case, mistake) && has(twin, fix)
        });
        assert!(is_quoted, "no case matches:\n{}", section.concat());
    }
}

fn messages() -> Vec<(PathBuf, String)> {
    let entries = |folder: &Path| fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    entries(&Path::new(env!("CARGO_MANIFEST_DIR")).join("cases"))
        .flat_map(|kind| entries(&kind))
        .filter(|file| file.extension().is_some_and(|extension| extension == "stderr"))
        .map(|file| (file.clone(), fs::read_to_string(file).unwrap()))
        .collect()
}
