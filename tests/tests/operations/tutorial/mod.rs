//! The tutorial's program compiles, and its test passes.
//!
//! The page builds one file from several snippets, so they cannot be doctests.

#[allow(dead_code, reason = "nothing calls its `main`")]
mod program;

#[test]
fn the_program_is_the_pages_snippets_in_order() {
    let page = include_str!("../../../../docs/tutorial.md");
    let snippets: Vec<_> =
        page.split("```").filter_map(|block| block.strip_prefix("rust\n")).collect();
    assert_eq!(snippets.join("\n"), include_str!("program.rs"));
}
