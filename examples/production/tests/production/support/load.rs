use std::sync::{Arc, Mutex};

use serde_json::Value;
use tokio::task::JoinSet;

use super::process::post;
use super::{PATIENCE, Replica, eventually};

const CLIENTS: usize = 16;

/// Keep-alive clients that create notes as fast as they can, each until a request gets no answer.
pub struct Load {
    clients: JoinSet<()>,
    accepted: Arc<Mutex<Vec<(i64, String)>>>,
}

impl Load {
    /// Returns once the load is well under way.
    pub async fn on(replica: &Replica) -> Self {
        let mut load = Self { clients: JoinSet::new(), accepted: Arc::default() };
        for client in 0..CLIENTS {
            let (address, accepted) = (replica.address(), load.accepted.clone());
            load.clients.spawn(async move {
                let http = reqwest::Client::builder().no_proxy().timeout(PATIENCE).build().unwrap();
                for number in 0.. {
                    let text = format!("note {number} of client {client} at {address}");
                    let Ok(response) = post(&http, address, &text).await else { return };
                    assert_eq!(response.status(), 201);
                    let Ok(body) = response.bytes().await else { return };
                    let id =
                        serde_json::from_slice::<Value>(&body).unwrap()["id"].as_i64().unwrap();
                    accepted.lock().unwrap().push((id, text));
                }
            });
        }
        eventually(true, async || load.accepted.lock().unwrap().len() >= 300).await;
        load
    }

    /// The notes that were answered with 201, in the order of their ids.
    pub async fn accepted(self) -> Vec<(i64, String)> {
        self.clients.join_all().await;
        let mut accepted = self.accepted.lock().unwrap().clone();
        accepted.sort();
        accepted
    }
}
