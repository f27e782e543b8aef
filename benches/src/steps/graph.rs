//! Resources that take 20 to 200 ms to acquire, and as long to release.
//!
//! A graph is chosen at run time, so this fills in by hand the table that the macro would emit.

use std::sync::Mutex;
use std::time::{Duration, Instant};

use anyhow::Result;
use lifespan::__private::{self as generated, Code, Declared, Deps, Kind, Release, Steps, Table};
use lifespan::Lifespan;
use tokio::time::sleep;

pub struct Graph<const SIZE: usize>(Vec<Resource>);

#[derive(Clone)]
struct Resource {
    takes: Duration,
    needs: Vec<usize>,
}

impl<const SIZE: usize> Graph<SIZE> {
    /// Each resource needs one or two of the level before.
    pub fn in_levels(levels: usize) -> Self {
        let width = SIZE / levels;
        Self::seeded(|index, random| match (index / width).checked_sub(1) {
            Some(level) => (0..2).map(|_| level * width + random.usize(..width)).collect(),
            None => Vec::new(),
        })
    }

    /// Each resource needs up to two earlier ones.
    pub fn random() -> Self {
        Self::seeded(|index, random| {
            (0..random.usize(..=index.min(2))).map(|_| random.usize(..index)).collect()
        })
    }

    fn seeded(needs: impl Fn(usize, &mut fastrand::Rng) -> Vec<usize>) -> Self {
        let mut random = fastrand::Rng::with_seed(SIZE as u64);
        let resource = |index| Resource {
            takes: Duration::from_millis(random.u64(20..=200)),
            needs: needs(index, &mut random),
        };
        Self((0..SIZE).map(resource).collect())
    }

    /// Up and down again.
    pub fn critical_path(&self) -> f64 {
        let mut ready: Vec<Duration> = Vec::new();
        for resource in &self.0 {
            let begins = resource.needs.iter().map(|need| ready[*need]).max();
            ready.push(begins.unwrap_or_default() + resource.takes);
        }
        2.0 * ready.into_iter().max().unwrap_or_default().as_secs_f64()
    }

    pub async fn in_sequence(&self) -> f64 {
        let began = Instant::now();
        for resource in self.0.iter().chain(self.0.iter().rev()) {
            sleep(resource.takes).await;
        }
        began.elapsed().as_secs_f64()
    }

    pub async fn concurrently(&self) -> Result<f64> {
        *CURRENT.lock().expect("nothing panics under it") = self.0.clone();
        let began = Instant::now();
        generated::builder::<Self>(Vec::new()).scope(async |_| ()).await?;
        Ok(began.elapsed().as_secs_f64())
    }
}

/// A table's functions can capture nothing.
static CURRENT: Mutex<Vec<Resource>> = Mutex::new(Vec::new());

impl<const SIZE: usize> Lifespan for Graph<SIZE> {
    const FIELDS: usize = SIZE;
    const SCOPES: usize = 1;

    fn table() -> Table {
        let mut table = generated::table::<Self>("Graph", true, |_| Box::new(Self(Vec::new())));
        let graph = CURRENT.lock().expect("nothing panics under it").clone();
        for (index, resource) in graph.into_iter().enumerate() {
            let mut step =
                Declared::new(index.to_string().leak(), Kind::Resource, Steps::new::<()>());
            step.after = resource.needs.leak();
            step.code.start = Some(Code::Async(|deps, _| {
                Box::pin(async {
                    sleep(takes(deps)).await;
                    Ok(Some(Box::new(()) as _))
                })
            }));
            step.code.release = Some(Release::Async(|deps, args| {
                Box::pin(args.finish(async move {
                    sleep(takes(&deps)).await;
                    Ok(())
                }))
            }));
            table.fields.push(step);
        }
        table
    }
}

fn takes(deps: &Deps) -> Duration {
    let index: usize = deps.path().parse().expect("a step is named by its index");
    CURRENT.lock().expect("nothing panics under it")[index].takes
}
