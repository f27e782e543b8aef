//! A TCP server that answers each line with a line.

use std::io;
use std::time::Duration;

use futures_util::StreamExt;
use lifespan::server::{ServerContext, ServerSet, Socket};
use lifespan::{Address, Lifespan, Link, Servers};
use tokio::io::AsyncWriteExt;
use tokio::time::sleep;
use tokio_util::codec::{FramedRead, LinesCodec};

/// How long the stop waits for a line that may already be on its way.
const LAST_CALL: Duration = Duration::from_secs(1);
const LONGEST_LINE: usize = 8 * 1024;

pub struct LineServer<F> {
    pub address: Address,
    pub answer: F,
}

impl<A, F, Answer> Servers<A> for LineServer<F>
where
    A: Lifespan,
    F: Fn(Link<A>, String) -> Answer + Copy + Send + 'static,
    Answer: Future<Output = String> + Send + 'static,
{
    fn add_to(self, set: &mut ServerSet<A>) {
        let Self { address, answer } = self;
        set.add(async move |link, context| {
            Ok(address.bind().await?.serve(context.clone(), move |socket, _peer| {
                let talking = talk(socket, context.clone(), move |line| answer(link, line));
                context.spawn(async { drop(talking.await) });
            }))
        });
    }
}

async fn talk<Answer: Future<Output = String>>(
    socket: Box<dyn Socket>,
    context: ServerContext,
    answer: impl Fn(String) -> Answer,
) -> io::Result<()> {
    let mut lines = FramedRead::new(socket, LinesCodec::new_with_max_length(LONGEST_LINE));
    let mut last_call = std::pin::pin!(async {
        context.closing().await;
        sleep(LAST_CALL).await;
    });
    loop {
        // Only the wait for a line is cut short. A line that has arrived gets its answer.
        let line = tokio::select! {
            line = lines.next() => line,
            () = &mut last_call => None,
        };
        let Some(Ok(line)) = line else { return Ok(()) };
        // The log names a dropped request by its first word, since the rest may be secret.
        let command = line.split(' ').next().unwrap_or_default().to_owned();
        let (answering, socket) = (answer(line), lines.get_mut());
        let reply = async { socket.write_all((answering.await + "\n").as_bytes()).await };
        context.request("LINE", &command, reply).await?;
    }
}
