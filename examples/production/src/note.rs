//! The one kind of record.

use serde::{Deserialize, Serialize};

/// As the API, the cache and the stream all write it. It never changes once it is created.
#[derive(Serialize, Deserialize)]
pub struct Note {
    pub id: i64,
    pub text: String,
}

impl From<(i64, String)> for Note {
    fn from((id, text): (i64, String)) -> Self {
        Self { id, text }
    }
}
