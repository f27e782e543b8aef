//! The JetStream stream that notes are published to.

use std::time::Duration;

use async_nats::jetstream::message::PublishMessage;
use async_nats::jetstream::{self, stream};

use crate::note::Note;

const SUBJECT: &str = "notes.created";

/// Short enough for a batch in progress and a last pass to fit in Docker's ten seconds.
const ACK_TIMEOUT: Duration = Duration::from_secs(2);

/// A note that is published again within this time is stored once.
const DUPLICATE_WINDOW: Duration = Duration::from_secs(60 * 60);

pub struct Broker(jetstream::Context);

impl Broker {
    pub async fn open(client: &async_nats::Client) -> anyhow::Result<Self> {
        let mut jetstream = jetstream::new(client.clone());
        let stream = stream::Config {
            name: "NOTES".into(),
            subjects: vec![SUBJECT.into()],
            duplicate_window: DUPLICATE_WINDOW,
            ..Default::default()
        };
        jetstream.get_or_create_stream(stream).await?;
        jetstream.set_timeout(ACK_TIMEOUT);
        Ok(Self(jetstream))
    }

    /// Returns once the stream has stored them all.
    // A trace of its own: the task's span, which would be its parent, lasts as long as the process.
    #[tracing::instrument(parent = None, skip_all, fields(notes = notes.len()))]
    pub async fn publish(&self, notes: &[Note]) -> anyhow::Result<()> {
        let mut acks = Vec::new();
        for note in notes {
            let json = serde_json::to_vec(note)?;
            let message = PublishMessage::build().message_id(note.id.to_string());
            acks.push(self.0.send_publish(SUBJECT, message.payload(json.into())).await?);
        }
        for ack in acks {
            ack.await?;
        }
        Ok(())
    }
}
