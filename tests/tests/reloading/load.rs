//! Clients that send requests without a pause, and never retry.

use lifespan_tests::soon;
use tokio::sync::watch;
use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;

pub struct Tally<T> {
    pub answers: Vec<T>,
    pub failures: Vec<String>,
}

pub struct Load<T> {
    tally: watch::Sender<Tally<T>>,
    stop: CancellationToken,
    clients: JoinSet<()>,
}

impl<T: Send + Sync + 'static> Load<T> {
    /// `request` is given a number that no other request has.
    pub fn start<F>(clients: usize, request: impl Fn(usize) -> F + Clone + Send + 'static) -> Self
    where
        F: Future<Output = Result<T, lifespan::BoxError>> + Send,
    {
        let tally = watch::Sender::new(Tally { answers: Vec::new(), failures: Vec::new() });
        let stop = CancellationToken::new();
        let client = |first: usize| {
            let (tally, stop, request) = (tally.clone(), stop.clone(), request.clone());
            async move {
                for number in (first..).step_by(clients).take_while(|_| !stop.is_cancelled()) {
                    match request(number).await {
                        Ok(answer) => tally.send_modify(|tally| tally.answers.push(answer)),
                        Err(error) => tally.send_modify(|it| it.failures.push(error.to_string())),
                    }
                }
            }
        };
        let clients = (0..clients).map(client).collect();
        Self { tally, stop, clients }
    }

    /// Waits until one more request has ended.
    pub async fn progress(&self) {
        soon("a request", self.tally.subscribe().changed()).await.unwrap();
    }

    pub async fn stop(self) -> Tally<T> {
        self.stop.cancel();
        soon("the clients", self.clients.join_all()).await;
        self.tally.send_replace(Tally { answers: Vec::new(), failures: Vec::new() })
    }
}
