//! Prints results as Markdown tables, a row as soon as it is known.

/// What a figure counts. Less is better for all but `PerSecond`.
#[derive(Clone, Copy, PartialEq)]
pub enum Unit {
    Seconds,
    PerSecond,
    Bytes,
    Count,
}

#[derive(Clone, Copy)]
pub enum Target {
    None,
    /// At least this many times as good as the alternative.
    Better(f64),
    /// At most this many times the alternative's cost.
    Within(f64),
    /// No more than this figure, whatever the alternative's is.
    Under(f64),
}

pub fn heading(group: &str) {
    println!("\n## {group}\n");
    println!("| work | lifespan | beside | its figure | times as good | target |");
    println!("|---|--:|---|--:|--:|---|");
}

pub fn row(work: &str, ours: f64, beside: &str, theirs: f64, unit: Unit, target: Target) {
    let ratio = if unit == Unit::PerSecond { ours / theirs } else { theirs / ours };
    let verdict = |met: bool| if met { "met" } else { "**missed**" };
    let target = match target {
        Target::None => String::new(),
        Target::Better(least) => format!("{least}×: {}", verdict(ratio >= least)),
        Target::Within(most) => {
            format!("at most {most}× the cost: {}", verdict(ratio * most >= 1.0))
        }
        Target::Under(most) => format!("under {}: {}", unit.show(most), verdict(ours <= most)),
    };
    let (ours, theirs) = (unit.show(ours), unit.show(theirs));
    let digits = if ratio < 0.1 || (0.99..1.01).contains(&ratio) { 4 } else { 2 };
    println!("| {work} | {ours} | {beside} | {theirs} | {ratio:.digits$} | {target} |");
}

impl Unit {
    fn show(self, value: f64) -> String {
        let scales: &[(f64, &str)] = match self {
            Self::Seconds => &[(1.0, " s"), (1e-3, " ms"), (1e-6, " µs"), (1e-9, " ns")],
            Self::PerSecond => &[(1e3, "k/s"), (1.0, "/s")],
            Self::Bytes => &[(1e6, " MB"), (1e3, " kB"), (1.0, " B")],
            Self::Count => return format!("{value:.0}"),
        };
        let smallest = &scales[scales.len() - 1];
        let (scale, name) = scales.iter().find(|scale| value >= scale.0).unwrap_or(smallest);
        let value = value / scale;
        let digits = usize::from(value < 100.0) + usize::from(value < 10.0);
        format!("{value:.digits$}{name}")
    }
}
