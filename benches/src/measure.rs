//! Compares on a noisy machine: contestants take turns, and each gets the median of its rounds.

use std::num::NonZero;
use std::sync::Barrier;
use std::thread;
use std::time::Instant;

use anyhow::Result;

/// The median of each of the `M` figures of each of the `N` contestants.
pub fn in_turns<const N: usize, const M: usize>(
    rounds: usize,
    mut measure: impl FnMut(usize) -> Result<[f64; M]>,
) -> Result<[[f64; M]; N]> {
    let mut samples = [const { Vec::new() }; N];
    for round in 0..rounds {
        // Each goes first as often as the others.
        for contestant in (0..N).map(|turn| (turn + round) % N) {
            samples[contestant].push(measure(contestant)?);
        }
    }
    Ok(samples.map(|rounds| std::array::from_fn(|m| median(rounds.iter().map(|round| round[m])))))
}

/// [`in_turns`] for contestants that give one figure each.
pub fn compare<const N: usize>(
    rounds: usize,
    contestants: [&dyn Fn() -> Result<f64>; N],
) -> Result<[f64; N]> {
    let medians = in_turns(rounds, |contestant| Ok([contestants[contestant]()?]))?;
    Ok(medians.map(|[median]| median))
}

pub fn median(samples: impl IntoIterator<Item = f64>) -> f64 {
    let mut samples: Vec<_> = samples.into_iter().collect();
    samples.sort_by(f64::total_cmp);
    samples[samples.len() / 2]
}

pub fn cores() -> usize {
    thread::available_parallelism().map_or(1, NonZero::get)
}

/// Seconds a call, while `threads` threads each make `calls` calls of what `prepare` gives them.
pub fn per_call<F: FnMut()>(threads: usize, calls: u32, prepare: impl Fn() -> F + Sync) -> f64 {
    let together = Barrier::new(threads);
    let time = || {
        let mut call = prepare();
        together.wait();
        let began = Instant::now();
        (0..calls).for_each(|_| call());
        began.elapsed().as_secs_f64()
    };
    let total: f64 = thread::scope(|scope| {
        let threads: Vec<_> = (0..threads).map(|_| scope.spawn(time)).collect();
        threads.into_iter().map(|thread| thread.join().expect("a benchmark panicked")).sum()
    });
    total / threads as f64 / f64::from(calls)
}
