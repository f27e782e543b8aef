//! A timeline as bars in a terminal, in plain text so that a log can hold it too.

use std::fmt;
use std::time::Duration;

use super::{Bar, Subject, Timeline};

const COLUMNS: usize = 40;

impl fmt::Display for Timeline {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let verb = match self.subject {
            Subject::Start => "started in",
            Subject::FailedStart => "failed to start after",
            Subject::InterruptedStart => "was stopped during its start, after",
            Subject::Reload => "reloaded in",
            Subject::FailedReload => "failed to reload after",
            Subject::Stop => "stopped in",
        };
        write!(f, "{} {verb} {}", self.state, rounded(self.took))?;

        let names = self.bars.iter().map(|bar| bar.name.chars().count()).max().unwrap_or(0);
        for bar in &self.bars {
            let (name, track, took) = (&bar.name, self.track(bar), rounded(bar.took));
            let line = format!("  {name:names$}  {track}  {took:>6}  {}", bar.note);
            write!(f, "\n{}", line.trim_end())?;
        }

        let path: Vec<_> = self.critical_path().collect();
        if !path.is_empty() {
            let took = self.bars.iter().filter(|bar| bar.critical).map(|bar| bar.took).sum();
            write!(f, "\n  critical path: {} ({})", path.join(" → "), rounded(took))?;
        }
        if self.saving >= Duration::from_millis(1) {
            write!(f, "\n  `concurrent` would save {}", rounded(self.saving))?;
        }
        Ok(())
    }
}

impl Timeline {
    fn track(&self, bar: &Bar) -> String {
        let total = self.took.as_nanos().max(1);
        let column =
            |at: Duration| ((at.as_nanos() * COLUMNS as u128 + total / 2) / total) as usize;
        let first = column(bar.from).min(COLUMNS - 1);
        let (mark, end) = match column(bar.from + bar.took) {
            end if end == column(bar.from) => ('▏', first + 1),
            end => (if bar.critical { '█' } else { '░' }, end),
        };
        (0..COLUMNS).map(|at| if (first..end).contains(&at) { mark } else { '·' }).collect()
    }
}

/// To about three digits.
fn rounded(time: Duration) -> String {
    match time.as_millis() {
        0 if time.is_zero() => "0ms".to_owned(),
        0 => format!("{}µs", time.as_micros()),
        1..10 => format!("{time:.1?}"),
        10..1000 => format!("{time:.0?}"),
        1000..10_000 => format!("{time:.2?}"),
        _ => format!("{time:.1?}"),
    }
}
