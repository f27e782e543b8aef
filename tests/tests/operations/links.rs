//! The manual's links lead somewhere, and a link that names a test leads to that test.

use std::fs;
use std::path::Path;

#[test]
fn every_link_in_the_manual_leads_to_what_it_names() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("..");
    let pages = fs::read_dir(root.join("docs")).unwrap().map(|entry| entry.unwrap().path());
    let mut broken = Vec::new();
    for page in pages.chain([root.join("README.md")]) {
        let text = fs::read_to_string(&page).unwrap();
        let prose: String = text.split("```").step_by(2).collect();
        for (at, _) in prose.match_indices("](") {
            let label = prose[..at].rsplit('[').next().unwrap();
            let target = prose[at + 2..].split(')').next().unwrap();
            if !target.starts_with("https://") && !leads_somewhere(&page, label, target) {
                broken.push(format!("{}: [{label}]({target})", page.display()));
            }
        }
    }
    assert!(broken.is_empty(), "{broken:#?}");
}

fn leads_somewhere(page: &Path, label: &str, target: &str) -> bool {
    let (file, heading) = target.split_once('#').unwrap_or((target, ""));
    let file = if file.is_empty() { page.to_owned() } else { page.with_file_name(file) };
    let text = fs::read_to_string(&file).unwrap_or_default();
    if page.ends_with("guarantees.md") && target.ends_with(".rs") {
        return text.contains(&format!("fn {}(", label.trim_matches('`')));
    }
    let mut headings = text.lines().filter(|line| line.starts_with('#'));
    file.exists() && (heading.is_empty() || headings.any(|line| anchor(line) == heading))
}

fn anchor(heading: &str) -> String {
    let words = heading.trim_start_matches(['#', ' ']).to_lowercase().replace(' ', "-");
    words.chars().filter(|c| c.is_alphanumeric() || matches!(c, '-' | '_')).collect()
}
